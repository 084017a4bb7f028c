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
