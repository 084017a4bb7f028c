import numpy as np
from click.testing import CliRunner

import crimedb
from crimedb._cli import main
from support import ROOT, column, one, rows


def run(*arguments):
    result = CliRunner().invoke(main, [str(each) for each in arguments])
    assert result.exit_code == 0, result.output


def test_the_study_finds_the_simulated_citys_true_rates(tmp_path):
    path = tmp_path / "city.duckdb"
    run("demo", "microsim", "--db", path, "--no-report")
    with crimedb.connect(path) as con:
        estimated, true = np.transpose(
            con.sql("""
                SELECT per_1000, truth FROM ward_rates JOIN (
                    SELECT 'Ward ' || ward AS ward, 1000 * avg(victim_rate) AS truth
                    FROM demo_data('simulated_zones') GROUP BY ALL) USING (ward)""").fetchall()
        )
        # A zone's two tables of tenure may disagree, and then its error can't be under this.
        excess = one(
            con,
            """SELECT avg((tae = least)::INT) AS at_least
            FROM (SELECT zone, sum(tae) AS tae FROM errors GROUP BY zone) JOIN (
                SELECT zone, 2 * abs(sum(if(variable = 'class_tenure', count, -count))) AS least
                FROM harmonized WHERE category LIKE '%owned%' GROUP BY zone) USING (zone)""",
        )
        assert max(column(con, "SELECT change FROM what_if")) < 0
    assert len(true) == 33
    assert np.corrcoef(estimated, true)[0, 1] > 0.95
    assert excess["at_least"] > 0.99


def test_the_study_on_leeds(tmp_path, shared):
    path, report = tmp_path / "leeds.duckdb", tmp_path / "leeds.html"
    run("run", ROOT / "sql/prepare/microsim.sql", "--db", path, "--set", f"folder={shared}/data")
    run("demo", "microsim", "--db", path, "-o", report)
    assert "Headingley" in report.read_text(encoding="utf-8")
    with crimedb.connect(path) as con:
        assert column(con, "SELECT sum(tae) FROM errors") == [0]
        # With one table the estimate is the groups' rates, weighted by the ward's counts.
        wards = rows(
            con,
            """SELECT ward, per_1000, 1000 * weighted_avg(rate, count) AS by_hand
            FROM census JOIN zones USING (zone) JOIN ward_rates USING (ward) JOIN (
                SELECT age_sex AS category, weighted_avg(victim::INT, weight) AS rate
                FROM survey GROUP BY ALL) USING (category)
            GROUP BY ALL ORDER BY per_1000 DESC""",
        )
        published = f"""SELECT m16_24, f65_74 FROM (
            SELECT *, row_number() OVER () AS cons_row FROM '{shared}/data/cakemap/cons.csv')
            JOIN '{shared}/data/cakemap/cons_row_to_ward.csv' USING (cons_row)
            WHERE GEO_LABEL = 'Headingley'"""
        prepared = """SELECT count FROM census JOIN zones USING (zone)
            WHERE ward = 'Headingley' AND category IN ('m16-24', 'f65-74') ORDER BY category DESC"""
        assert column(con, prepared) == list(one(con, published).values())
    assert (len(wards), wards[0]["ward"]) == (33, "Headingley")
    assert max(abs(ward["per_1000"] - ward["by_hand"]) for ward in wards) < 1e-6
