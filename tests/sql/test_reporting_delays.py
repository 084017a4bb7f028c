import pytest
from click.testing import CliRunner

import crimedb
from crimedb._cli import main
from support import ROOT, column, one


def run(command, script, path, *options):
    arguments = [command, str(ROOT / "sql" / script), "--db", str(path), "--set", "folds=2"]
    result = CliRunner().invoke(main, [*arguments, *options])
    assert result.exit_code == 0, result.output


def test_the_study_finds_what_was_planted(tmp_path):
    path, report = tmp_path / "study.duckdb", tmp_path / "study.html"
    run("report", "reporting_delays.sql", path, "-o", str(report))
    assert "Days since the crime" in report.read_text(encoding="utf-8")
    with crimedb.connect(path) as con:
        month = "grp = 'within 30 days'"
        assert one(con, f"FROM area_model WHERE {month} AND model = 'step 2'")["r2"] > 0.4
        # The bump is centred in precinct 48.
        late = column(con, "SELECT area FROM clusters WHERE cluster = 'low-low'")
        assert {38, 48} <= set(late)
        ranked = column(con, f"SELECT feature FROM importance WHERE {month} LIMIT 3")
        assert set(ranked) == {"victim_age", "geom", "percent_crowded"}
        assert one(con, "FROM calendar ORDER BY within_30_days LIMIT 1")["day"] == "the 1st"
        # 6,000 crimes in 730 days, and 80% of them at homes and workplaces.
        last = one(con, "FROM nowcast ORDER BY month DESC LIMIT 1")
        assert last["reported_so_far"] < 130 < last["expected_total"]
        assert last["expected_total"] == pytest.approx(4800 * 31 / 730, rel=0.25)


@pytest.mark.parametrize(
    ("script", "areas"), [("reporting_delays", 77), ("reporting_delays_la", 169)]
)
def test_the_study_runs_on_the_public_files(shared, tmp_path, script, areas):
    path = tmp_path / "city.duckdb"
    run("run", f"prepare/{script}.sql", path, "--set", f"folder={shared / 'data'}")
    run("run", "reporting_delays.sql", path)
    with crimedb.connect(path) as con:
        assert column(con, "SELECT count(*) FROM area_traits") == [areas]
        assert column(con, "SELECT count(*) FROM calendar WHERE n < 5") == [0]
        # Reports after an extract's last crime are all late ones.
        assert column(con, "SELECT month FROM report_months")[0] in ("April", "May")
        # No blank that the total would give away.
        assert column(con, "SELECT sum(n) FROM calendar") == column(
            con, "SELECT max(n) FROM shares"
        )
        assert column(con, "SELECT max(n_dropped) FROM event_model") == [0]
        assert column(con, "SELECT count(p_adjusted) > 120 FROM clusters") == [True]
        assert column(con, "SELECT count(r2) FROM area_model") == [8]
        assert column(con, "SELECT count(auc) FROM event_model WHERE features = 'all'") == [6]
