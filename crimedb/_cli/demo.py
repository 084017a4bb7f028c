"""`crimedb demo`: run a study on bundled data."""

import contextlib
from collections.abc import Iterator

import click
import duckdb

from crimedb._cli.options import database_option, opened
from crimedb._cli.shell import Shell
from crimedb._sessions import session_of
from crimedb._sql import identifier, literal

DEMO_COMMENT = "made by crimedb demo"


@click.command()
@click.argument("name", required=False)
@database_option
@click.option("--list", "lists", is_flag=True, help="Name the studies.")
@click.option("--sql", "prints_sql", is_flag=True, help="Print the script instead of running it.")
def demo(name: str | None, db: str, lists: bool, prints_sql: bool) -> None:
    """Run a study on bundled data. With --db its tables are kept for you to explore."""
    with opened(":memory:" if lists or prints_sql else db) as con:
        demos = session_of(con).contributions("crimedb_demos")
        if lists:
            for each in demos:
                click.echo(f"{each.name}: {each.summary}")
            return
        chosen = next((d for d in demos if (d.name == name if name else d.default)), None)
        if chosen is None:
            raise click.ClickException(f"there is no demo {name or 'to run'}; see demo --list")
        if prints_sql:
            click.echo(chosen.script, nl=False)
            return
        shell = Shell(con, "table")
        with _replacing_earlier_demo(con):
            shell.run(chosen.script, f"{chosen.name}.sql")


@contextlib.contextmanager
def _replacing_earlier_demo(con: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """A demo replaces its own tables, known by their comment, and never one of the user's."""

    def tables() -> dict[str, str | None]:
        listing = con.execute(
            "SELECT table_name, comment FROM duckdb_tables() "
            "WHERE database_name = current_database() AND schema_name = current_schema()"
        )
        return {identifier(name): comment for name, comment in listing.fetchall()}

    con.begin()
    for table, comment in tables().items():
        if comment == DEMO_COMMENT:
            con.execute(f"DROP TABLE {table}")
    users_tables = tables()
    yield
    for table in tables().keys() - users_tables.keys():
        con.execute(f"COMMENT ON TABLE {table} IS {literal(DEMO_COMMENT)}")
    con.commit()
