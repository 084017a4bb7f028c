import pytest
from click.testing import CliRunner

import crimedb
from crimedb._cli import main
from support import ROOT, one


def study(path, *options):
    result = CliRunner().invoke(main, ["demo", "victim_network", "--db", str(path), *options])
    assert result.exit_code == 0, result.output
    with crimedb.connect(path) as con:
        likelihood = one(con, "FROM validation WHERE measure = 'log_likelihood'")
        assert likelihood["network"] > likelihood["baseline"] + 0.2
        return one(con, "FROM network")


def test_the_study_draws_the_simulated_survey(tmp_path):
    assert study(tmp_path / "demo.duckdb", "-o", str(tmp_path / "report.html"))["n"] == 8000
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ">reported_police</text>" in report
    with crimedb.connect(tmp_path / "demo.duckdb") as con:
        robberies = one(con, "SELECT count(*) AS n FROM survey WHERE crime_type = 'Robbery'")["n"]
    assert f"Robbery (n = {robberies})" in report


@pytest.mark.parametrize(("file", "n"), [("2016", 44_841), ("2021", 8_982), ("schools", 4_947)])
def test_the_study_runs_on_the_public_files(shared, tmp_path, file, n):
    path, script = tmp_path / "ncvs.duckdb", ROOT / "sql/prepare/victim_network.sql"
    settings = ["--set", f"folder={shared / 'data'}", "--set", f"file={file}"]
    assert (
        CliRunner().invoke(main, ["run", str(script), "--db", str(path), *settings]).exit_code == 0
    )
    assert study(path, "--no-report")["n"] == n
