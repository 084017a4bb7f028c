import pytest

from support import refused, rows

CLEAN = """
    SELECT i::VARCHAR AS incident_id, ['theft', 'rape'][1 + (i % 20 = 0)::INTEGER] AS offence,
        TIMESTAMP '2023-01-01' + to_minutes(15 * (hash(i, {seed}) % 35040)::BIGINT) AS occurred_at,
        occurred_at::DATE + (i % 3)::INTEGER AS reported_at, i % 7 AS area,
        ST_Point(1 + hash(i, 1, {seed}) % 999, 1 + hash(i, 2, {seed}) % 999) AS geom
    FROM range(4000) t(i)"""
SOME = "WHERE incident_id::INTEGER BETWEEN 100 AND 399"


def audit(con, table="t"):
    return {row["finding"]: row for row in rows(con, f"FROM audit_incidents({table})")}


def test_clean_data_raises_no_alarm(con):
    extracts = " UNION ALL ".join(
        f"SELECT *, {seed} AS seed FROM ({CLEAN.format(seed=seed)})" for seed in range(20)
    )
    assert rows(con, f"WITH t AS ({extracts}) FROM audit_incidents(t, by := seed)") == []


def test_times_to_the_minute_show_no_heap(con):
    minutes = "range(DATE '2023-01-01', DATE '2023-04-01', to_minutes(1))"
    con.execute(f"CREATE TABLE t AS SELECT range AS occurred_at FROM {minutes}")
    assert audit(con) == {}


@pytest.mark.parametrize(
    ("damage", "finding", "count"),
    [
        (f"INSERT INTO t FROM t {SOME}", "duplicate_id", 300),
        (f"UPDATE t SET geom = ST_Point(0, 0) {SOME}", "missing_location", 300),
        ("UPDATE t SET geom = ST_Point(500, 3000 + rowid) WHERE rowid < 3", "far_points", 3),
        (f"UPDATE t SET occurred_at = NULL {SOME}", "missing_date", 300),
        ("UPDATE t SET geom = ST_Point(area, 5) WHERE offence = 'rape'", "placeholder_points", 200),
        (
            "UPDATE t SET geom = ST_Point(5, 5) WHERE area = 3 AND rowid < 1400",
            "crowded_points",
            200,
        ),
        ("DELETE FROM t WHERE month(occurred_at) IN (3, 4)", "missing_months", 2),
        ("DELETE FROM t WHERE month(occurred_at) = 3 AND rowid % 9 > 0", "thin_months", 1),
        (
            f"UPDATE t SET reported_at = occurred_at::DATE - 1 {SOME}",
            "reported_before_occurred",
            300,
        ),
        ("UPDATE t SET occurred_at = '1923-05-05' WHERE rowid = 7", "impossible_delay", 1),
        (
            f"UPDATE t SET occurred_at = date_trunc('month', occurred_at) + to_hours(5) {SOME}",
            "heaped_on_first",
            "day(occurred_at) = 1",
        ),
        (
            f"UPDATE t SET occurred_at = occurred_at::DATE + TIME '12:00' {SOME}",
            "heaped_at_noon",
            "occurred_at::TIME = '12:00'",
        ),
        (
            "INSERT INTO t SELECT * REPLACE ('new' AS incident_id) FROM t WHERE rowid = 7",
            "possible_duplicate",
            1,
        ),
    ],
)
def test_a_planted_fault_is_found_alone(module_con, damage, finding, count):
    module_con.execute(f"CREATE OR REPLACE TABLE t AS {CLEAN.format(seed=0)}; {damage}")
    if isinstance(count, str):
        count = len(module_con.sql(f"FROM t WHERE {count}"))
    found = audit(module_con)
    assert {name: row["count"] for name, row in found.items()} == {finding: count}
    whole = 12 if finding.endswith("months") else len(module_con.table("t"))
    assert found[finding]["share"] == count / whole
    assert found[finding]["examples"]


def test_absent_columns_are_no_finding_but_some_must_be_there(con):
    con.execute(
        f"CREATE TABLE t AS SELECT occurred_at::DATE AS Occurred_At FROM ({CLEAN.format(seed=0)})"
    )
    assert audit(con) == {}
    with refused("source needs some of the columns incident_id"):
        con.execute("WITH u AS (SELECT 1 AS a) FROM audit_incidents(u)")


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("la_incidents/lapd_2020_head10k*", {"heaped_on_first": 510, "heaped_at_noon": 341}),
        ("nyc_incidents/nypd_rape_2017.csv", {"placeholder_points": 1172}),
        ("nyc_incidents/nypd_historic*", {"impossible_delay": 2, "missing_location": 21}),
        ("nyc_incidents/nypd_2010*", {"heaped_on_first": 2444}),
        ("uk_police_leeds/2018*", {"month_only": 31_635, "heaped_on_first": None}),
    ],
)
def test_the_known_quirks_of_public_files(module_con, shared, file, expected):
    module_con.execute(f"CREATE OR REPLACE TABLE t AS FROM read_incidents('{shared}/data/{file}')")
    found = audit(module_con)
    assert {name: found.get(name, {}).get("count") for name in expected} == expected


@pytest.mark.parametrize("name", ["occurred_at", "occurred_until", "reported_at"])
def test_a_date_in_text_must_begin_with_its_year(con, name):
    con.execute(f"CREATE TABLE t AS SELECT 1 AS incident_id, '15/03/24' AS {name}")
    with refused(f"audit_incidents: {name} must be a date, not '15/03/24'"):
        audit(con)


def test_text_that_begins_with_its_year_keeps_its_time(con):
    con.execute("""CREATE TABLE t AS FROM (VALUES ('2024-03-15 10:00', '2024-03-15 09:00'),
        (' ', NULL)) t(occurred_at, reported_at)""")
    found = {name: row["count"] for name, row in audit(con).items()}
    assert found == {"missing_date": 1, "reported_before_occurred": 1}


def test_unreadable_times_are_no_heap_at_midnight(con):
    con.execute("""CREATE TABLE t AS
        SELECT TIMESTAMP '2024-01-02' + to_hours(if(i < 100, 0, i % 24)) AS occurred_at,
            if(i < 100, ['unreadable_time'], []) AS flags FROM range(340) r(i)""")
    assert con.execute("SELECT finding FROM audit_incidents(t)").fetchall() == [
        ("unreadable_value",)
    ]
