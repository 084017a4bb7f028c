import pytest
from click.testing import CliRunner

import crimedb
from crimedb._cli import main
from support import ROOT, column, one, rows


def run(*arguments):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments])
    assert result.exit_code == 0, result.output


def test_the_study_finds_the_simulated_truth_and_no_placebo(tmp_path):
    run("demo", "underreporting", "--db", tmp_path / "demo.duckdb", "-o", tmp_path / "demo.html")
    assert "truly unreported" in (tmp_path / "demo.html").read_text(encoding="utf-8")
    with crimedb.connect(tmp_path / "demo.duckdb") as con:
        found = "SELECT name, outcome FROM verdicts WHERE verdict = 'identified' ORDER BY place"
        assert con.execute(found).fetchall() == [("RE", "crime"), ("spatial", "crime")]
        for year in rows(con, "FROM yearly"):
            assert year["corrected"] == pytest.approx(year["truth"], rel=0.03)
        assert column(con, "SELECT corr(estimate, truth) FROM area_shares")[0] > 0.9


def test_minas_gerais_is_not_identified(shared, tmp_path):
    database, folder = tmp_path / "minas.duckdb", shared / "data/minas_gerais"
    run(
        "run",
        ROOT / "sql/prepare/underreporting.sql",
        "--db",
        database,
        "--set",
        f"folder={folder}",
    )
    run("run", ROOT / "sql/underreporting.sql", "--db", database)
    with crimedb.connect(database) as con:
        assert column(con, "SELECT count(*) FROM corrected WHERE basis = 'anchored'") == [853 * 7]
        assert column(con, "SELECT identified FROM frontiers") == [False] * 10
        spread = one(con, "SELECT min(if_assumed) AS low, max(if_assumed) AS high FROM verdicts")
        assert spread["low"] < 0.05 < 0.9 < spread["high"]
