"""A column argument over a table other than the nearest."""

from typing import Annotated

import pytest

import crimedb
from crimedb.testing import check_conformance
from support import one, refused


class Census(crimedb.Table):
    zone: crimedb.Keys
    count: crimedb.Numbers


class Largest(crimedb.Summary):
    place: Annotated[crimedb.Integers, crimedb.ValuesOf("area")]
    total: float


@crimedb.table_function
def largest(
    source: crimedb.Table,
    census: Census,
    value: crimedb.Numbers,
    area: Annotated[crimedb.Keys | None, crimedb.ColumnOf("census", otherwise="zone")] = None,
) -> Largest:
    """Name the largest place.

    Example:
        WITH t AS (FROM range(9)), c AS (SELECT range AS zone, range AS count FROM t)
        FROM largest(t, c, range, area := 'ward ' || zone)
    """
    assert len(area) == len(census)
    return Largest(place=census.count.argmax(), total=value.sum())


def test_the_column_keeps_its_type_and_has_a_stand_in():
    check_conformance(largest)
    with crimedb.connect(plugins=[largest]) as con:
        con.execute("""
            CREATE TABLE t AS SELECT 5 AS v, 'wrong' AS ward;
            CREATE TABLE c AS FROM (VALUES ('a', 1, 10), ('b', 2, 20)) c(zone, count, ward);
            CREATE TABLE no_zone AS SELECT count FROM c""")
        assert one(con, "SELECT place, total FROM largest(t, c, v)") == {"place": "b", "total": 5}
        assert one(con, "FROM largest(t, c, v, area := ward + 1)")["place"] == 21
        with refused("census has no column zone"):
            one(con, "FROM largest(t, no_zone, v)")


def test_an_unknown_table_is_a_wrong_declaration():
    @crimedb.table_function
    def wrong(
        source: crimedb.Table, area: Annotated[crimedb.Keys, crimedb.ColumnOf("census")]
    ) -> Largest:
        """Do nothing.

        Example:
            FROM wrong(t, a)
        """

    with pytest.raises(crimedb.PluginError, match="name a table before it"):
        crimedb.connect(plugins=[wrong])
