import numpy as np
import pytest

import crimedb
from support import rows

calls = []


class Steps(crimedb.Summary):
    step: crimedb.Integers
    size: int
    # Annotated as plain, yet given a value for each row.
    half: float


@crimedb.table_function
def steps(source: crimedb.Table, x: crimedb.Numbers, count: int = 3) -> Steps:
    """Count.

    Example:
        FROM steps(t, x)
    """
    calls.append(count)
    step = np.arange(count)
    crimedb.note("Always.")
    if count > 2:
        crimedb.note("Odd.", step % 2 == 1)
    return Steps(step=step, size=len(x), half=step / 2)


@pytest.fixture(scope="module")
def con():
    with crimedb.connect(plugins=[steps]) as connection:
        connection.execute("CREATE TABLE t AS SELECT range AS x FROM range(5)")
        yield connection


@pytest.mark.parametrize("count", [0, 1, 2, 5000])
def test_plain_values_and_notes_reach_every_row(con, count):
    assert rows(con, f"FROM steps(t, x, count := {count})") == [
        {
            "step": step,
            "size": 5,
            "half": step / 2,
            "notes": ["Always."] + ["Odd."] * (count > 2 and step % 2),
        }
        for step in range(count)
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("SELECT count(*) FROM steps(t, x)", 3),
        ("SELECT EXISTS (FROM steps(t, x))", True),
        ("SELECT sum(size) FROM steps(t, x) WHERE step > 0 AND half < 1", 5),
        ("WITH s AS (FROM steps(t, x)) SELECT count(*) FROM s one, s other", 9),
        ("SELECT sum((SELECT max(step) FROM steps(t, x))) FROM range(4)", 8),
    ],
)
def test_a_summary_runs_once_whatever_the_query_takes_from_it(con, query, expected):
    calls.clear()
    assert con.execute(query).fetchall() == [(expected,)]
    assert len(calls) == 1
