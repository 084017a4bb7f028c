"""A table that is read on all threads and not sorted."""

from typing import Annotated

import numpy as np
import pytest

import crimedb
from support import one, refused

Unsorted = Annotated[crimedb.Table, crimedb.AnyOrder]


class Matches(crimedb.Summary):
    matches: int
    n_dropped: int


@crimedb.table_function
def matches(source: Unsorted, geom: crimedb.Points, y: crimedb.Numbers) -> Matches:
    """Count the shapes whose centroid is near the date line and at the latitude y.

    Example:
        WITH t AS (SELECT ST_SetCRS(ST_Point(180, i), 'EPSG:4326') AS geom, i FROM range(9) r(i))
        FROM matches(t, geom, i)
    """
    is_there = (abs(geom.y - y) < 1e-6) & (abs(geom.x) > 179)
    return Matches(matches=is_there.sum(), n_dropped=source.n_dropped)


def test_columns_stay_side_by_side_across_threads():
    crimedb.testing.check_conformance(matches)
    with crimedb.connect(plugins=[matches]) as con:
        con.execute("""SET threads = 4; CREATE TABLE t AS SELECT i / 10000 AS y,
            if(i % 1000 = 0, ST_MakeLine(ST_Point(179, y), ST_Point(-179, y)), ST_Point(180, y)) g
            FROM range(400000) r(i)""")
        row = one(con, "FROM matches(t, g, nullif(y, 0), crs := 'EPSG:4326')")
        assert (row["matches"], row["n_dropped"]) == (399_999, 1)
        with refused("y is infinite in 1 row; "):
            one(con, "FROM matches(t, g, 1 / y)")


def test_rows_that_come_back_need_their_numbers():
    class Same(crimedb.PerRow):
        same: crimedb.Numbers

    @crimedb.table_function
    def same(source: Unsorted, value: crimedb.Numbers) -> Same:
        """Repeat a column.

        Example:
            FROM same(t, v)
        """
        return Same(same=value)

    with pytest.raises(crimedb.PluginError, match="remove AnyOrder"):
        crimedb.connect(plugins=[same])


def test_groups_that_share_a_table_each_get_their_own_copy():
    class Amounts(crimedb.Table):
        amount: Annotated[crimedb.Numbers, crimedb.KeepMissing]

    class Total(crimedb.Summary):
        total: float

    @crimedb.table_function
    def spent(
        source: crimedb.Table, value: crimedb.Numbers, budget: Annotated[Amounts, crimedb.AnyOrder]
    ) -> Total:
        """Overwrite the budget.

        Example:
            FROM spent(t, v, b)
        """
        total = np.nansum(budget.amount)
        budget.amount[:] = 0
        return Total(total=total)

    with crimedb.connect(plugins=[spent]) as con:
        tables = "t AS (FROM range(3) r(i)), b(amount) AS (VALUES (2), (NULL))"
        found = con.execute(f"WITH {tables} SELECT total FROM spent(t, i, b, by := i)").fetchall()
    assert found == [(2,)] * 3


def test_only_a_later_listing_may_be_empty():
    @crimedb.table_function
    def unfed(source: Annotated[crimedb.Table, crimedb.MayBeEmpty], y: crimedb.Numbers) -> Matches:
        """Count nothing.

        Example:
            FROM unfed(t, v)
        """

    with pytest.raises(crimedb.PluginError, match="remove MayBeEmpty"):
        crimedb.connect(plugins=[unfed])


def test_rows_with_ids_still_match_their_weights():
    class Lag(crimedb.Summary):
        total: float

    @crimedb.table_function
    def linked(source: Unsorted, id: crimedb.Ids, y: crimedb.Numbers, w: crimedb.Weights) -> Lag:
        """Add up the neighbours' values.

        Example:
            FROM linked(t, id, v, w)
        """
        return Lag(total=(w.matrix @ y).sum())

    with crimedb.connect(plugins=[linked]) as con:
        tables = """t(id, v) AS (VALUES (3, 100), (1, 1), (2, 10)),
            w(focal, neighbor) AS (VALUES (1, 2), (2, 1), (3, 1))"""
        assert one(con, f"WITH {tables} FROM linked(t, id, v, w)")["total"] == 12
