import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import column, create, refused, rows

table = st.lists(st.integers(0, 500), min_size=1, max_size=6).filter(any)


def create_tables(con, tables):
    cells = [
        (f"v{v}", c, count) for v, counts in enumerate(tables) for c, count in enumerate(counts)
    ]
    variable, category, count = zip(*cells, strict=True)
    create(con, "c", zone=[1] * len(cells), variable=variable, category=category, count=count)


def test_the_reference_sets_the_total_and_the_original_stays(module_con):
    create_tables(module_con, [[10, 20, 30], [40, 26]])
    found = rows(module_con, "FROM harmonize_constraints(c, reference := 'V1')")
    assert [row["count"] for row in found] == [11, 22, 33, 40, 26]
    assert [row["original_count"] for row in found] == [10, 20, 30, 40, 26]
    with refused("reference is 'age', which is not a variable.*'v0', 'v1'"):
        rows(module_con, "FROM harmonize_constraints(c, reference := 'age')")


@given(st.lists(table, min_size=1, max_size=4))
def test_every_table_adds_up_to_the_median_and_no_cell_is_off_by_one(module_con, tables):
    create_tables(module_con, tables)
    module_con.execute("CREATE OR REPLACE TABLE h AS FROM harmonize_constraints(c)")
    total = np.floor(np.median([sum(counts) for counts in tables]) + 0.5)
    for number, counts in enumerate(tables):
        whole = column(module_con, f"SELECT count FROM h WHERE variable = 'v{number}'")
        assert sum(whole) == total
        assert np.abs(whole - np.array(counts) * total / sum(counts)).max() < 1
    assert column(
        module_con, "SELECT bool_and(count = original_count) FROM harmonize_constraints(h)"
    )[0]


def test_a_table_of_zeros_does_not_empty_the_zone(module_con):
    create_tables(module_con, [[0, 0], [0], [3, 4]])
    found = rows(module_con, "FROM harmonize_constraints(c)")
    assert [row["count"] for row in found] == [0, 0, 0, 3, 4]
    assert "v0 counts nobody" in found[0]["notes"][0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("INSERT INTO tables VALUES ('a', 'SEX', 'f', 1)", r"repeats .* 2 rows \(row 1, 5\)"),
        ("INSERT INTO tables VALUES ('b', 'sex', 'f', 1)", "variable age for the zone 'b'"),
        ("UPDATE tables SET count = NULL WHERE category = 'f'", "count is missing in 1 row"),
        ("UPDATE tables SET count = -1 WHERE category = 'f'", "count must be at least 0"),
        ("UPDATE tables SET count = count / 10", "holds shares"),
        ("ALTER TABLE tables RENAME count TO n", "has no column count"),
    ],
)
def test_faulty_constraints_are_named(village, change, message):
    village.execute(change)
    with refused(message):
        rows(village, "FROM harmonize_constraints(tables)")


def test_the_real_tables_that_disagree(module_con, shared):
    module_con.execute(f"""
        CREATE OR REPLACE TABLE c AS
        SELECT *, CASE WHEN category LIKE '%Car' THEN 'car' WHEN category ~ '[mf].*' THEN 'age_sex'
                       ELSE 'class' END AS variable
        FROM (SELECT row_number() OVER () AS zone, * FROM '{shared}/data/cakemap/cons.csv')
        UNPIVOT (count FOR category IN (COLUMNS(* EXCLUDE zone)))""")
    changed = (
        "SELECT DISTINCT zone, variable FROM harmonize_constraints(c) WHERE count <> original_count"
    )
    assert [row["variable"] for row in rows(module_con, changed)] == ["class"] * 72


def test_a_total_among_the_categories_is_refused(con):
    create(
        con,
        "c",
        zone=[1] * 3,
        variable=["sex"] * 3,
        category=["f", "m", "All people"],
        count=[4, 5, 9],
    )
    with refused("the total 'All people'"):
        rows(con, "FROM harmonize_constraints(c)")
