import pytest
from click.testing import CliRunner

import crimedb
from crimedb._cli import main
from support import ROOT, column, one


def invoke(*arguments):
    result = CliRunner().invoke(main, [str(each) for each in arguments])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_it_is_the_default_demo_and_runs_on_north_carolina(tmp_path):
    output = invoke("demo", "--no-report", "--db", tmp_path / "demo.duckdb")
    assert "Robeson" in output
    with crimedb.connect(tmp_path / "demo.duckdb") as con:
        assert column(con, "SELECT kind FROM models ORDER BY aic DESC LIMIT 1") == ["poisson"]
        assert one(con, "SELECT n, n_dropped FROM reduced") == {"n": 94, "n_dropped": 6}
        assert column(con, "SELECT count(estimate) > 2000 FROM surface") == [True]


def test_the_crosswalk_keeps_the_peninsulas_car_thefts(shared, tmp_path):
    folder, database = shared / "data/malaysia", tmp_path / "malaysia.duckdb"
    invoke(
        "run", ROOT / "sql/prepare/vehicle_theft.sql", "--db", database, "--set", f"folder={folder}"
    )
    invoke("run", ROOT / "sql/vehicle_theft.sql", "--db", database)
    with crimedb.connect(database) as con:
        [published] = column(
            con,
            f"""SELECT sum(crimes) FROM '{folder}/crime_district.csv'
                WHERE type = 'theft_vehicle_motorcar' AND district = 'All'
                  AND state NOT IN ('Malaysia', 'Sabah', 'Sarawak')""",
        )
        assert column(con, "SELECT sum(crimes) FROM districts") == [
            pytest.approx(published, rel=0.001)
        ]
        assert column(con, "SELECT lr_p < 1e-6 AND converged FROM reduced") == [True]
        highest = column(con, "SELECT name FROM risk ORDER BY per_100k DESC LIMIT 5")
        assert {"W.P. Kuala Lumpur", "Petaling"} <= set(highest)
