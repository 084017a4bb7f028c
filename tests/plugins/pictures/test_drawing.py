"""What the files of maps and charts hold, read back as XML or as pixels."""

import re
import xml.etree.ElementTree as ET

import IPython
import numpy as np
import pyproj
import pytest
from matplotlib.image import imread

import crimedb
import crimedb.ibis
from support import column, one, refused


@pytest.fixture(scope="module")
def con():
    with crimedb.connect() as con:
        con.execute("""
            CREATE TABLE nc AS SELECT *, 1e5 * murders / population AS rate
            FROM demo_data('nc_counties')
            LEFT JOIN (FROM demo_data('nc_murders') WHERE year = 1996) USING (fips);
            CREATE TABLE panel AS FROM demo_data('nc_murders')""")
        yield con


@pytest.fixture
def draw(con, tmp_path):
    def saved(function, source, arguments, ending="svg"):
        path = tmp_path / f"picture.{ending}"
        call = f"WITH t AS ({source}) FROM save_{function}(t, {arguments}, path := '{path}')"
        return Drawn(path, one(con, call))

    return saved


class Drawn:
    def __init__(self, path, row):
        self.path, self.row = path, row
        if path.suffix == ".svg":
            self.root = ET.parse(path).getroot()
            self.texts = [each.text for each in self.root.iterfind(".//{*}text")]
            self.tips = [each.text for each in self.root.iterfind(".//{*}title")]

    def shape(self, tip):
        [found] = [
            group.find("{*}path")
            for group in self.root.iterfind(".//{*}g[{*}title]")
            if group.find("{*}title").text.startswith(tip)
        ]
        return found

    def place(self, tip):
        return corners(self.shape(tip)).mean(axis=0)

    def metres_per_point(self):
        [bar] = [g for g in self.root.iter() if g.get("id", "").startswith("map-scale-")]
        return float(bar.get("id")[10:]) / np.ptp(corners(bar[0])[:, 0])


def corners(path):
    return np.array(re.findall(r"-?[\d.]+", path.get("d")), float).reshape(-1, 2)


def test_no_data_differs_from_zero_and_only_named_columns_are_there(draw):
    drawn = draw("map", "FROM nc", "geom, murders, label := name")
    assert (drawn.row["n"], len(drawn.tips)) == (100, 100)
    assert {"Jones\nMurders: no data", "Camden\nMurders: 0"} <= set(drawn.tips)
    assert "fill: url(#h" in drawn.shape("Jones").get("style")
    assert "fill: #" in drawn.shape("Camden").get("style")
    assert {"0", "no data", "100 km"} <= set(drawn.texts)
    assert "37183" not in drawn.path.read_text(encoding="utf-8")


@pytest.mark.parametrize("shape", ["geom", "ST_Boundary(geom)", "ST_PointOnSurface(geom)"])
def test_each_tooltip_sits_on_its_own_shape(con, draw, shape):
    source = f"SELECT name, rate, ST_Transform({shape}, 'EPSG:32119') AS geom FROM nc"
    drawn = draw("map", source, "geom, rate, label := name")
    names, wests = zip(
        *con.sql(f"SELECT name, ST_XMin(geom) FROM ({source})").fetchall(), strict=True
    )
    lefts = np.array([corners(drawn.shape(f"{name}\n"))[:, 0].min() for name in names])
    assert np.ptp(lefts * drawn.metres_per_point() - wests) < 200


def test_the_formats_share_their_colours_and_row_order_changes_nothing(draw):
    drawn = draw("map", "FROM nc", "geom, rate")
    svg = drawn.path.read_text(encoding="utf-8")
    assert draw("map", "FROM nc ORDER BY name DESC", "geom, rate").path.read_text("utf-8") == svg
    assert svg in draw("map", "FROM nc", "geom, rate", "html").path.read_text(encoding="utf-8")
    pixels = (imread(draw("map", "FROM nc", "geom, rate", "png").path)[..., :3] * 255).round()
    colors, areas = np.unique(pixels @ [65536, 256, 1], return_counts=True)
    large = {f"#{int(color):06x}" for color in colors[areas > 10_000]} - {"#ffffff"}
    assert len(large) == 6 and all(f"fill: {color}" in svg for color in large)


@pytest.mark.parametrize(
    ("crs", "ends"),
    [
        ("EPSG:4326", [(-1.55, 53.8), (-0.13, 51.5)]),
        ("EPSG:3857", [(-1.55, 53.8), (-0.13, 51.5)]),
        ("EPSG:2263", [(-74.1, 40.8), (-73.8, 40.6)]),
        ("EPSG:4326", [(178.4, -16.1), (-179.1, -18.0)]),
    ],
)
def test_the_scale_bar_is_true_and_north_is_up(draw, crs, ends):
    rows = ", ".join(f"('{name}', {x}, {y})" for name, (x, y) in zip("ab", ends, strict=True))
    point = f"ST_Transform(ST_SetCRS(ST_Point(x, y), 'EPSG:4326'), '{crs}')"
    drawn = draw("map", f"FROM (VALUES {rows}) v(name, x, y)", f"{point}, NULL, label := name")
    step = drawn.place("b") - drawn.place("a")
    assert (step > 0).all()
    truth = pyproj.Geod(ellps="WGS84").inv(*ends[0], *ends[1])[2]
    assert np.hypot(*step) * drawn.metres_per_point() == pytest.approx(truth, rel=0.002)


def test_panels_share_one_scale(draw):
    source = "FROM nc, (VALUES (1, 'A'), (100, 'B'), (1, NULL)) v(factor, part)"
    drawn = draw(
        "map", source, "geom, murders * factor, label := concat(part, '.', name), by := part"
    )
    first, second, third = (drawn.shape(f"{p}.Wake").get("style") for p in ("A", "B", ""))
    assert first == third != second
    assert {"A", "B", "(missing)"} <= set(drawn.texts)


def test_a_suppressed_area_leaves_no_trace(con, draw):
    arguments = (
        "geom, rate, label := name, tooltip := murders, suppress_small := 5, count := murders"
    )
    drawn = draw("map", "FROM nc", arguments)
    small = column(con, "SELECT name FROM nc WHERE murders BETWEEN 1 AND 4")
    assert {tip for tip in drawn.tips if "suppressed" in tip} == {
        f"{name}\nRate: suppressed" for name in small
    }
    assert "Camden\nRate: 0\nMurders: 0" in drawn.tips


@pytest.mark.parametrize("value", ["n", "if(n < 5, 'only ' || n, 'many')"])
def test_the_file_is_the_same_whatever_the_hidden_counts_are(draw, value):
    def file(hidden):
        source = f"SELECT geom, if(murders BETWEEN 1 AND 4, {hidden}, 9) AS n FROM nc LIMIT 20"
        return draw("map", source, f"geom, {value}, suppress_small := 5, count := n").path

    assert file("murders").read_bytes() == file("1").read_bytes()


@pytest.mark.parametrize("combine", ["sum", "mean"])
def test_a_small_count_among_many_points_is_hidden(draw, combine):
    source = """SELECT ST_Point(500000 + i // 20 * 5000, 400000) AS geom,
                (i IN (0, 1) OR i >= 30)::INT AS fatal FROM range(40) r(i)"""
    drawn = draw("map", source, f"geom, fatal, suppress_small := 5, combine := '{combine}'")
    assert sorted("suppressed" in tip for tip in drawn.tips) == [False, True]


def test_suppress_small_hides_one_to_under_the_threshold(con):
    counts = "FROM unnest([0, 1, 4, 5, 10, NULL]) t(n)"
    assert column(con, f"SELECT suppress_small(n) {counts}") == [0, None, None, 5, 10, None]
    assert column(con, f"SELECT suppress_small(n, threshold := 10) {counts}")[3:5] == [None, 10]


def test_a_later_column_can_use_a_suppressed_count(con):
    query = "SELECT suppress_small(n) AS shown, 2 * shown FROM range(4, 7) t(n) WHERE shown < 6"
    assert con.execute(query).fetchall() == [(5, 10)]


CLOUD = """SELECT ST_Point(500000 + hash(i) % 9000, 400000 + hash(-i) % 9000) AS geom,
           'case ' || i AS name, i % 2 * 10 AS loss, if(i % 9 = 0, 'rare', 'usual') AS kind
           FROM range(1, {} + 1) r(i)"""


def test_many_points_are_binned_and_none_is_lost(draw):
    drawn = draw("map", CLOUD.format(200_000), "geom, NULL, label := name")
    assert sum(int(tip.split()[-1]) for tip in drawn.tips) == 200_000
    assert drawn.path.stat().st_size < 3e6 and "case" not in "".join(drawn.tips)
    assert "hexagons 100 m wide" in drawn.row["notes"][0]


def test_hexagons_combine_numbers_and_labels_and_hide_few_points(draw):
    summed = draw("map", CLOUD.format(6000), "geom, loss, combine := 'sum', scheme := 'quantiles'")
    assert sum(int(re.search(r": (\d+)", tip)[1]) for tip in summed.tips) == 30_000
    hidden = draw("map", CLOUD.format(300), "geom, kind, label := name, suppress_small := true")
    shown = [int(tip.split()[-1]) for tip in hidden.tips if "suppressed" not in tip]
    assert 0 < len(shown) < len(hidden.tips) and min(shown) >= 5
    assert "rare" not in "".join(hidden.tips)


def test_holes_lines_collections_and_the_unknown_place(draw):
    ring = "POLYGON ((0 0, 9 0, 9 9, 0 9, 0 0), (1 1, 8 1, 8 8, 1 8, 1 1))"
    pixels = imread(draw("map", "SELECT 1", f"'{ring}'::GEOMETRY, 1, crs := 'planar'", "png").path)
    assert (pixels[len(pixels) // 2, len(pixels) // 2] == 1).all()
    kinds = [
        ring,
        "LINESTRING (0 0, 5 5)",
        "POINT (4 2)",
        f"GEOMETRYCOLLECTION (POINT (2 2), {ring})",
    ]
    drawn = draw("map", f"FROM unnest({kinds}) u(wkt)", "wkt, len(wkt), by := wkt, crs := 'planar'")
    assert len(drawn.tips) == 4
    city = "FROM (VALUES (0, 0), (-118.2, 34), (-118.3, 34.1), (NULL, NULL)) v(x, y)"
    row = draw("map", city, "ST_Point(x, y), NULL, crs := 'EPSG:4326'").row
    assert (row["n"], row["n_dropped"], len(row["notes"])) == (2, 2, 2)


def test_a_fine_grid_is_one_image(draw):
    cells = (
        "SELECT ST_MakeEnvelope(i, j, i + 1, j + 1) geom, i FROM range(170) a(i), range(170) b(j)"
    )
    drawn = draw("map", cells, "geom, i, scheme := 'quantiles', crs := 'planar'")
    assert len(drawn.root.findall(".//{*}image")) == 1 and drawn.path.stat().st_size < 2e5


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("FROM nc, range(2)", "geom, murders", "repeats an area in 100 rows.* by := year"),
        ("FROM (FROM nc LIMIT 1), range(3)", "geom, range", "repeats an area in 2 rows"),
        (
            "FROM nc",
            "if(name = 'Wake', geom, ST_Centroid(geom)), murders, suppress_small := 5",
            "mixes points with other shapes",
        ),
        ("FROM nc", "geom, rate, suppress_small := 5", "add the count behind it"),
        ("FROM nc", "geom, rate, suppress_small := 'yes'", "true or a whole number"),
        ("FROM nc", "geom, rate, count := murders", "add suppress_small"),
        ("FROM nc", "geom, rate, by := name", "100 panels and the limit is 60"),
        ("FROM nc", "geom, rate, palette := 'sunset'", "palette 'sunset' is unknown"),
        ("FROM nc", "geom, name, colors := {Wake: 'url(x)'}", "colors holds"),
        ("FROM nc", "geom, to_days(murders)", "interval or geometry can't name a colour"),
        (
            "SELECT ST_Centroid(geom) geom FROM nc",
            "geom, 1, outlines := t",
            "outlines holds points",
        ),
        ("FROM nc", "geom::GEOMETRY, rate", "has no CRS"),
    ],
)
def test_a_map_that_would_mislead_is_refused(draw, source, arguments, message, tmp_path):
    with refused(message):
        draw("map", source, arguments)
    assert not list(tmp_path.iterdir())


def test_the_slope_of_the_moran_plot_is_morans_i(con, draw):
    con.execute("CREATE OR REPLACE TABLE w AS FROM contiguity_weights(nc, fips, geom)")
    drawn = draw(
        "chart", "FROM local_moran(nc, fips, rate, w)", "'moran', x := rate, label := name"
    )
    assert f"slope {one(con, 'FROM moran(nc, fips, rate, w)')['statistic']:.2g}" in drawn.texts
    assert (len(drawn.tips), drawn.row["n_dropped"]) == (94, 6)


@pytest.mark.parametrize("x", ["murders", "murders / population", "7", "0.5"])
def test_a_histogram_counts_every_row(draw, x):
    drawn = draw("chart", "FROM panel", f"'histogram', x := {x}")
    assert sum(int(tip.split()[-1].replace(",", "")) for tip in drawn.tips) == 1598


def test_coefficients_keep_their_order_without_the_intercept(draw):
    rows = """FROM (VALUES ('Intercept', 9, 8, 10), ('z', 1.5, 1, 2), ('_a$b$', -1, NULL, NULL))
              v(term, estimate, ci_low, ci_high)"""
    drawn = draw("chart", rows, "'coefficients'")
    assert drawn.tips == ["z\nEstimate: 1.5\n1 to 2", "_a$b$\nEstimate: \N{MINUS SIGN}1"]
    assert drawn.texts.index("z") < drawn.texts.index("_a$b$")


def test_a_time_series_is_sorted_and_broken_at_null(draw):
    rows = """SELECT DATE '2020-01-01' + i::INT AS day, nullif(i, 2) AS n, n - 1 AS ci_low,
              n + 1 AS ci_high FROM range(4, -1, -1) r(i)"""
    drawn = draw("chart", rows, "'time_series', x := day, y := n")
    assert [tip[5:15] for tip in drawn.tips] == [f"2020-01-0{day}" for day in (1, 2, 4, 5)]
    assert drawn.tips[1].endswith("N: 1\n0 to 2")
    with refused("x repeats within one line"):
        draw("chart", "FROM panel", "'time_series', x := year, y := murders")


def test_a_heat_grid_follows_an_enum_and_shows_gaps(draw):
    rows = """SELECT d::ENUM('Sun', 'Mon') AS day, h, n
              FROM (VALUES ('Mon', 10, 0), ('Sun', 9, 3), ('Sun', 10, 5)) v(d, h, n)"""
    drawn = draw("chart", rows, "'heat_grid', x := h, y := day, value := n")
    assert (drawn.place("H: 10\nDay: Mon") > drawn.place("H: 9\nDay: Sun")).all()
    assert "no data" in drawn.texts


def test_a_chart_holds_no_column_that_was_not_asked_for(draw):
    rows = "SELECT 1 AS a, 'Ann' AS label, 'Bea' AS series"
    assert draw("chart", rows, "'scatter', x := a, y := a").tips == ["A: 1\nA: 1"]


def test_nothing_known_still_gives_a_picture(draw):
    assert draw("map", "FROM nc", "geom, NULL").texts == ["100 km"]
    assert "no data" in draw("map", "FROM nc", "ST_Centroid(geom), NULL::DOUBLE").texts
    assert draw("chart", "FROM nc", "'histogram', x := NULL::DOUBLE").row["n"] == 0


@pytest.mark.parametrize(("ending", "mime"), [("html", "text/html"), ("png", "image/png")])
def test_a_data_frame_is_saved_at_once_and_shown_in_a_notebook(
    con, tmp_path, monkeypatch, ending, mime
):
    shell, shown = IPython.InteractiveShell.instance(), []
    monkeypatch.setattr(shell, "kernel", object(), raising=False)
    monkeypatch.setattr(shell.display_pub, "publish", lambda data, **_: shown.append(data))
    try:
        frame = crimedb.ibis.Backend.from_connection(con).table("nc").execute()
        crimedb.ibis.save_map(frame, "geom", "rate", tmp_path / f"m.{ending}", outlines=frame)
    finally:
        shell.clear_instance()
    assert [mime in data for data in shown] == [True]


def test_every_county_of_the_united_states_fits_in_a_small_page(draw, shared):
    counties = f"FROM ST_Read('{shared}/data/ncovr/NAT.shp')"
    page = draw("map", counties, "geom, HR90, label := NAME", "html").path.read_bytes()
    assert page.count(b"<g><title>") == 3085 and len(page) < 5e6
