from click.testing import CliRunner

import crimedb
from crimedb._cli import main
from support import column, rows


def test_the_study_names_the_hot_spots(tmp_path):
    path = tmp_path / "demo.duckdb"
    output = CliRunner().invoke(main, ["demo", "hot_spots", "--db", str(path)]).stdout
    assert all(str(year) in output for year in range(1980, 1997))
    with crimedb.connect(path) as con:
        hot = column(con, "SELECT name FROM clusters WHERE cluster = 'high-high'")
    assert {"Robeson", "Hoke", "Scotland"} <= set(hot)
    assert all(name in output for name in hot)


def test_the_bundled_panel_is_the_published_one(con, shared):
    source = shared / "data/nc_counties/countymurders_nc.csv"
    published = (
        f"SELECT countyid fips, year, murders, popul population FROM '{source}' ORDER BY ALL"
    )
    bundled = "SELECT fips, year, murders, population FROM demo_data('nc_murders')"
    assert rows(con, bundled) == rows(con, published)
