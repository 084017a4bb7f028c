import pytest
from click.testing import CliRunner

import crimedb
from crimedb._cli import main
from support import ROOT, column, one

SCRIPT = str(ROOT / "sql/weekly_briefing.sql")


def briefing(folder, command, **variables):
    """A connection to the tables that the briefing made."""
    settings = [part for each in variables.items() for part in ("--set", "{}={}".format(*each))]
    result = CliRunner().invoke(main, [*command, "--db", str(folder / "b.duckdb"), *settings])
    assert result.exit_code == 0, result.output
    return crimedb.connect(folder / "b.duckdb")


def test_the_demo_finds_what_was_planted(tmp_path):
    page = tmp_path / "briefing.html"
    with briefing(tmp_path, ["demo", "weekly_briefing", "-o", str(page)]) as con:
        rises = "SELECT area FROM changes WHERE direction = 'up' AND offence = 'Vehicle theft'"
        assert "North-east" in column(con, rises + " AND period = '28 days'")
        assert column(con, "SELECT max_distance FROM repeats WHERE risk = 'raised'")[0] == 100
        last = one(con, "FROM weeks WHERE is_whole ORDER BY period_start DESC LIMIT 1")
        assert last["expected_total"] > 1.1 * last["reported_so_far"]
    assert "Hot spots of the last 12 weeks" in page.read_text()


def test_reporting_rates_weigh_the_map(tmp_path):
    rates = tmp_path / "rates.csv"
    rates.write_text("Offence;Reporting_rate\nassault;0,25\n")
    with briefing(tmp_path, ["run", SCRIPT], rates=rates, as_of="2024-06-30") as con:
        [total] = column(con, "SELECT sum(density * cell_size ** 2) / 1e6 FROM surface")
        counted = """SELECT sum(if(offence = 'Assault', 4, 1)) FROM export
            WHERE occurred_at >= '2024-04-08' AND reported_at < '2024-07-01'"""
        assert total == pytest.approx(column(con, counted)[0], rel=0.02)
    rates.write_text("offence,reporting_rate\nassault,25\n")
    result = CliRunner().invoke(main, ["run", SCRIPT, "--set", f"rates={rates}"])
    assert "at most 1 for ASSAULT" in result.output


def test_slips_in_an_export_change_nothing(tmp_path):
    """A future date, a misplaced point, further victims and offences put at the station house."""
    slips = """UNION ALL (SELECT * REPLACE ('a' AS id, TIMESTAMP '2042-03-01' AS at) FROM t LIMIT 1)
        UNION ALL (SELECT * REPLACE ('b' AS id, 'Fraud' AS kind, x + 90000 AS x) FROM t LIMIT 1)
        UNION ALL SELECT * REPLACE ('c' || id AS id) FROM t
            WHERE kind = 'Burglary' AND "at" BETWEEN '2024-03-01' AND '2024-05-01'
        UNION ALL SELECT * REPLACE ('d' || id AS id, 'Rape' AS kind, avg(x) OVER () AS x,
            avg(y) OVER () AS y) FROM t WHERE kind = 'Robbery'"""
    mapping = "{incident_id: 'id', offence: 'kind', occurred_at: 'at', x: 'x', y: 'y'}"
    script = tmp_path / "mapped.sql"
    script.write_text(
        (ROOT / "sql/weekly_briefing.sql")
        .read_text()
        .replace(
            "read_incidents(getvariable('file'))",
            f"read_incidents(getvariable('file'), mapping := {mapping}, crs := 'EPSG:3857')",
        )
    )
    found = []
    for extra in "", slips.replace("AS at", 'AS "at"'):
        folder = tmp_path / str(len(found))
        folder.mkdir()
        with crimedb.connect() as con:
            con.execute(f"""CREATE TABLE t AS
                SELECT incident_id AS id, offence AS kind, occurred_at AS "at", ST_X(point) AS x,
                    ST_Y(point) AS y
                FROM (SELECT *, ST_Transform(geom, 'EPSG:3857') AS point
                    FROM demo_data('simulated_city'));
                COPY (FROM t {extra}) TO '{folder}/export.csv'""")
        with briefing(folder, ["run", str(script)], file=folder / "export.csv") as con:
            found.append(
                [
                    column(con, "SELECT DISTINCT period_end::VARCHAR FROM changes"),
                    column(con, "SELECT observed FROM repeats"),
                    column(
                        con, "SELECT DISTINCT [n, (SELECT ST_Area(geom) FROM city)] FROM surface"
                    ),
                ]
            )
    assert found[0] == found[1]
    assert found[0][0] == ["2024-12-30"] and sum(found[0][1]) and found[0][2]


@pytest.mark.parametrize(
    "name",
    [
        "la_incidents/lapd_2020_head10k.csv.gz",
        "nyc_incidents/nypd_historic_sample10k.csv.gz",
        "chicago_incidents/chicago_2014_10k.csv.gz",
    ],
)
def test_one_variable_changes_the_city(shared, tmp_path, name):
    with briefing(tmp_path, ["run", SCRIPT], file=shared / "data" / name) as con:
        assert column(con, "SELECT count(*) FROM export") == [10_000]
        for table, value in ("changes", "p_value"), ("surface", "density"), ("repeats", "expected"):
            assert column(con, f"SELECT count({value}) FROM {table}")[0] > 0
