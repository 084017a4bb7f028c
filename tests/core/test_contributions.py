from typing import Any

import crimedb
from support import column, refused


@crimedb.table_function
def contributed(hook: str) -> crimedb.Query[Any]:
    """Name what a hook returned.

    Example:
        FROM contributed('crimedb_demos')
    """
    names = [each.name for each in crimedb.contributions(hook)]
    return crimedb.Query(f"SELECT unnest({crimedb.literal(names)})")


class Tour:
    @crimedb.hookimpl
    def crimedb_demos(self):
        return [crimedb.Demo("tour", "A tour.", "SELECT 1")]


def test_a_function_sees_the_plugins_of_its_own_connection():
    sql = "FROM contributed('crimedb_demos')"
    with (
        crimedb.connect(plugins=[contributed]) as plain,
        crimedb.connect(plugins=[contributed, Tour()]) as extended,
    ):
        assert "hot_spots" in column(plain, sql)
        assert column(extended, sql) == [*column(plain, sql), "tour"]
        with refused("hook 'crimedb_demo', which doesn't exist"):
            plain.execute("FROM contributed('crimedb_demo')")
