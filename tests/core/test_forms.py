"""Each form of declaration, through small functions of its own."""

import datetime
import types
from typing import Annotated, Any, Literal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crimedb
from support import column, one, refused, rows

DECLARED = []


def declared(function):
    function.__doc__ = "A function for tests.\n\nExample:\n    SELECT 1"
    DECLARED.append(function)
    return function


@declared
@crimedb.scalar_function
def per_head(
    count: float, population: Annotated[float, crimedb.Range(above=0)], per: int = 1
) -> float:
    return per * count / population


@declared
@crimedb.scalar_function
def greeting(name: str | None, day: datetime.date) -> str:
    return f"{name or 'nobody'} {day:%A}"


@declared
@crimedb.scalar_function
def days_between(start: crimedb.Dates, end: crimedb.Dates) -> crimedb.Integers:
    return (end - start).astype(int)


class Mean(crimedb.Summary):
    mean: float
    n_dropped: int


@declared
@crimedb.table_function
def mean_of(
    source: crimedb.Table, value: crimedb.Numbers, weight: crimedb.Numbers | None = None
) -> Mean:
    return Mean(mean=np.average(value, weights=weight), n_dropped=source.n_dropped)


class Shift(crimedb.PerRow):
    shifted: crimedb.Integers


@declared
@crimedb.table_function(rows_of="targets")
def shift_by_total(
    source: crimedb.Table, value: crimedb.Integers, targets: crimedb.Table, base: crimedb.Integers
) -> Shift:
    return Shift(shifted=base + value.sum())


class Quotas(crimedb.Table):
    zone: crimedb.Keys
    quota: crimedb.Numbers
    label: crimedb.Texts | None


class Best(crimedb.Summary):
    zone: Annotated[int, crimedb.ValuesOf("quotas.zone")]
    has_label: bool
    parts: Annotated[Any, crimedb.SqlType("STRUCT(name VARCHAR, share DOUBLE)[]")]


@declared
@crimedb.table_function
def best_zone(quotas: Quotas) -> Best:
    parts = [[{"name": "all", "share": 1}]]
    return Best(zone=quotas.quota.argmax(), has_label=quotas.label is not None, parts=parts)


class Echo(crimedb.Summary):
    text: str


@declared
@crimedb.table_function
def shape_of(source: crimedb.Frame) -> Echo:
    return Echo(text=f"{source.columns.column_names} {source.columns.num_rows}")


@declared
@crimedb.table_function
def echo(
    text: str,
    days: list[int] = [1, 30],  # noqa: B006
    since: datetime.date | None = None,
    evidence: dict[str, Any] | None = None,
    unit: Literal["day", "week"] = "week",
) -> Echo:
    return Echo(text=repr((text, days, since, evidence, unit)))


class Total(crimedb.Summary):
    total: float


@declared
@crimedb.table_function
def total_in_sql(source: crimedb.Relation, value: crimedb.Column) -> crimedb.Query[Total]:
    return crimedb.Query(f"SELECT {source.group} grp, sum({value}) total FROM {source} GROUP BY 1")


@declared
@crimedb.table_function
def total_in_two_steps(source: crimedb.Relation, value: crimedb.Column) -> crimedb.Query[Total]:
    def finish(counts):
        if len(counts) == 1:
            raise crimedb.CannotAnalyzeError("value is constant")
        return Total(total=np.nansum(np.array(counts["value"]) * np.array(counts["n"])))

    return crimedb.Query(
        f"SELECT {source.group} grp, {value} AS value, count(*) n FROM {source} GROUP BY ALL",
        finish,
    )


class Matches(crimedb.PerRow):
    matches: int


@declared
@crimedb.table_function(by="events")
def count_matches(
    keys: crimedb.Relation, wanted: crimedb.Column, events: crimedb.Relation, found: crimedb.Column
) -> crimedb.Query[Matches]:
    return crimedb.Query(f"""
        SELECT {events.group} grp, {keys.row} AS row, count_if({wanted} = {found}) AS matches
        FROM {keys}, {events} GROUP BY ALL""")


@declared
@crimedb.table_function
def read_first_column(path: crimedb.InputPath) -> crimedb.Query[Any]:
    reader = f"read_csv({crimedb.literal(path)})"
    with crimedb.side_connection() as con:
        first = con.sql(f"FROM {reader}").columns[0]
    return crimedb.Query(f"SELECT {crimedb.identifier(first)} FROM {reader}")


PLUGIN = types.SimpleNamespace(crimedb_functions=crimedb.hookimpl(lambda: DECLARED))


@pytest.fixture(scope="module")
def con():
    with crimedb.connect(plugins=[PLUGIN]) as con:
        con.execute("""
            CREATE TABLE t AS FROM (VALUES ('a', 1, 1), ('a', 3, 3), ('b', 5, NULL)) v(g, x, size);
            CREATE TABLE nothing AS FROM t LIMIT 0
        """)
        yield con


def test_a_plain_scalar_takes_named_arguments_and_passes_null_through(con):
    assert column(con, "SELECT per_head(x, size * 2, per := 100) FROM t") == [50, 50, None]
    assert column(con, "SELECT sum(per_head(range, 2)) FROM range(5001)") == [5000 * 5001 / 4]
    assert column(con, "SELECT greeting(NULL, '2024-01-01')") == ["nobody Monday"]


def test_a_scalar_checks_its_arguments(con):
    with refused("per_head: population must be above 0, but is 0"):
        rows(con, "SELECT per_head(1, 0)")
    with refused("per_head: per holds '2.5', which is not a whole number"):
        rows(con, "SELECT per_head(1, 1, per := 2.5)")


def test_a_scalar_over_columns(con):
    days = "SELECT days_between(DATE '2024-01-01', DATE '2024-01-01' + size) FROM t"
    assert column(con, days) == [1, 3, None]
    assert column(con, "SELECT days_between(NULL, NULL)") == [None]


def test_an_optional_column(con):
    assert one(con, "FROM mean_of(t, x)") == {"mean": 3, "n_dropped": 0, "notes": []}
    assert one(con, "FROM mean_of(t, x, weight := size)") == {
        "mean": 2.5,
        "n_dropped": 1,
        "notes": [],
    }


def test_by_groups_the_observations_and_repeats_the_targets(con):
    result = con.execute("SELECT grp, x, shifted FROM shift_by_total(t, x, t, size, by := g)")
    assert result.fetchall() == [
        *[("a", 1, 5), ("a", 3, 7), ("a", 5, None)],
        *[("b", 1, 6), ("b", 3, 8), ("b", 5, None)],
    ]


def test_a_table_of_fixed_columns_and_values_in_their_own_type(con):
    quotas = "WITH q AS (SELECT DATE '2020-01-01' + x AS zone, size AS quota FROM t)"
    assert one(con, f"{quotas} FROM best_zone(q)") == {
        "zone": datetime.date(2020, 1, 4),
        "has_label": False,
        "parts": [{"name": "all", "share": 1.0}],
        "notes": [],
    }
    failed = one(con, f"{quotas} FROM best_zone(q, by := quota) WHERE grp IS NULL")
    assert (failed["zone"], failed["parts"]) == (None, None)


def test_a_frame_brings_every_column(con):
    shapes = column(con, "SELECT text FROM shape_of(t, by := g)")
    assert shapes == ["['g', 'x', 'size'] 2", "['g', 'x', 'size'] 1"]


def test_options_arrive_in_their_declared_types(con):
    assert column(con, "SELECT text FROM echo('a')") == ["('a', [1, 30], None, None, 'week')"]
    call = "echo('a', days := 7, since := DATE '2020-02-03', evidence := {b: ['c']}, unit := 'DAY')"
    expected = ("a", [7], datetime.date(2020, 2, 3), {"b": ["c"]}, "day")
    assert column(con, f"SELECT text FROM {call}") == [repr(expected)]


@given(st.text())
def test_text_stays_text(con, text):
    [echoed] = column(con, f"SELECT text FROM echo({crimedb.literal(text)})")
    assert echoed == repr((text, [1, 30], None, None, "week"))
    assert con.sql(f"SELECT 1 AS {crimedb.identifier(f'{text!r}')}").columns == [f"{text!r}"]


@pytest.mark.parametrize("function", ["total_in_sql", "total_in_two_steps"])
def test_sql_first(con, function):
    assert one(con, f"FROM {function}(t, x)") == {"total": 9, "notes": []}
    first, second = rows(con, f"FROM {function}(t, x * 2, by := g)")
    assert first == {"grp": "a", "total": 8, "notes": []}
    if function == "total_in_sql":
        assert second == {"grp": "b", "total": 10, "notes": []}
    else:
        assert second == {"grp": "b", "total": None, "notes": ["Not analysed: value is constant."]}
    with refused("source has no rows"):
        rows(con, f"FROM {function}(nothing, x)")
    with refused("drop the quotes"):
        rows(con, f"FROM {function}(t, x, by := 'g')")


def test_sql_per_row(con):
    assert column(con, "SELECT matches FROM count_matches(t, g, t, g)") == [2, 2, 1]
    grouped = con.execute("SELECT grp, matches FROM count_matches(t, g, t, g, by := x > 1)")
    assert grouped.fetchall() == [(False, 1), (False, 1), (False, 0), *[(True, 1)] * 3]
    with refused("events has no rows"):
        rows(con, "FROM count_matches(t, g, nothing, g)")


def test_a_reader_decides_its_columns_when_the_query_is_bound(con, tmp_path):
    path = tmp_path / "it's.csv"
    path.write_text('"odd ""name",b\n1,2\n')
    assert rows(con, f"FROM read_first_column({crimedb.literal(path)})") == [{'odd "name': 1}]
    with refused("path 'absent.csv' is not a file"):
        rows(con, "FROM read_first_column('absent.csv')")


def test_a_query_knows_whether_its_table_is_grouped():
    @crimedb.table_function
    def is_grouped(source: crimedb.Relation) -> crimedb.Query[Any]:
        """Say so.

        Example:
            FROM is_grouped(t)
        """
        return crimedb.Query(f"SELECT NULL AS grp, {source.is_grouped} AS answer")

    with crimedb.connect(plugins=[is_grouped]) as con:
        con.execute("CREATE TABLE t AS SELECT 1 AS x")
        assert con.execute("SELECT answer FROM is_grouped(t)").fetchall() == [(False,)]
        assert con.execute("SELECT answer FROM is_grouped(t, by := x)").fetchall() == [(True,)]
