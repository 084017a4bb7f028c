"""`crimedb report`, `crimedb map` and the demo's report."""

import re
from pathlib import Path
from typing import Any

import pytest
from click.testing import CliRunner

import crimedb
from crimedb._cli import main
from crimedb._cli.report import render

SCRIPT = """-- Thefts & <b>robberies</b>
--
-- @author Ann
CREATE TABLE t AS SELECT i, '<script>x</script>' AS name, ST_MakeEnvelope(i, 0, i + 1, 1) AS geom,
    if(i = 1, ['Too <few>.'], []) AS notes, 'private' || '-column' AS secret
FROM range(3) r(i); -- beside a statement
CREATE SEQUENCE runs;

-- A block of its own, with **weight**.

/* In a block
 * comment ![x](http://127.0.0.1:9/x.png) */
-- @map(geom, i, label := name,
--      title := 'A (first) map', crs := 'planar')
-- @chart('histogram', x := i)
SELECT *, nextval('runs') FROM t;

-- The table:
SELECT name, NULL AS gap, currval('runs') AS rows_read, notes FROM t;

-- @hide
SELECT 'un' || 'seen', getvariable('year');

-- @chart('histogram', x := i)
FROM t WHERE false;
-- The end.
"""


def invoke(*arguments):
    return CliRunner().invoke(main, arguments)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(script, *more):
    Path("s.sql").write_bytes(script.encode())
    done = invoke("report", "s.sql", "-o", "r.html", *more)
    assert done.exit_code == 0, done.output
    return (
        Path("r.html").read_text(encoding="utf-8").partition("<body>")[2].rpartition("<script>")[0]
    )


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_script_becomes_prose_tables_and_pictures(line_end):
    page = report(SCRIPT.replace("\n", line_end), "--set", "year=1990")
    in_order = [
        "<h1>Thefts &amp; &lt;b&gt;robberies&lt;/b&gt;</h1>",
        "<p>@author Ann</p>",
        "<strong>weight</strong>",
        "In a block\ncomment",
        "<figure><svg",
        "A (first) map",
        "<figure><svg",
        '<div class="notes" role="note"><p>Too &lt;few&gt;. (1 row)</p>',
        "<details><summary>SQL</summary><pre>CREATE TABLE t",
        "<td>&lt;script&gt;x&lt;/script&gt;</td>",
        '<td class="number">3</td>',  # The marked query ran once, for two pictures.
        "<mark>1</mark> Too",
        "nothing to draw",
        "<p>The end.</p>",
        f"Set: year=1990<br>crimedb {crimedb_version()}, DuckDB 1.5.5",
        "Random seed: 0",
    ]
    rest = page
    for part in in_order:
        assert part in rest
        rest = rest.partition(part)[2]
    for absent in ["<script", "<img", "private-column", "unseen", "@map", "@hide", "beside a"]:
        assert absent not in page


def crimedb_version():
    return invoke("--version").output.split()[-1]


def test_the_same_script_runs_without_its_markers_showing():
    Path("s.sql").write_text(SCRIPT)
    done = invoke("run", "s.sql")
    assert done.exit_code == 0
    assert "The table:" in done.output
    assert "@" not in done.output and "title" not in done.output


def test_any_statement_and_included_script_has_its_place():
    Path("part.sql").write_text("-- From the part.\nFROM range(300);")
    page = report("""
        SELECT (1, 2) AS pair, 1 AS a, 2 AS a;
        .read part.sql
        CREATE TABLE t AS FROM demo_data('nc_counties'); DESCRIBE t;
        -- @chart('bars', label := one, x := "1")
        -- @table
        PIVOT (SELECT 'a' AS one, 1 AS two) ON two USING count(*);
        WITH w AS (FROM contiguity_weights(t, fips, geom)) FROM moran(t, fips, fips, w, seed := 7);
        .quit
        SELECT 'never';""")
    assert page.count("<table>") == 5 and page.count("<figure>") == 1
    assert "From the part." in page and "The first 200 of 300 rows." in page
    assert "Random seed: 7 where" in page and "never" not in page


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("SELECT 1;\n-- @mpa(geom, i)\nSELECT 1 i", "line 3: there is no marker @mpa; .*@map"),
        ("-- @map geom, i\nSELECT 1 i", "takes its arguments in brackets"),
        ("-- @chart('bars')\nCREATE TABLE t (a INT)", "a statement with no result"),
        ("SELECT 1;\n-- @chart('bars')", "has no query after it"),
        ("-- @chart('bars', x := i)\nSELECT 1 i", "line 2: save_chart: .* add label :="),
        ("SELECT 1;\nFROM nowhere", "s.sql, line 2: .*nowhere"),
        ("SELECT 1 AS victims; -- @hide", "@hide stands beside SQL"),
    ],
)
def test_a_fault_is_named_and_the_old_report_stays(script, message):
    Path("s.sql").write_text(script)
    Path("r.html").write_text("old")
    done = invoke("report", "s.sql", "-o", "r.html")
    assert done.exit_code == 1 and re.search(message, done.output)
    assert Path("r.html").read_text() == "old"


def test_the_demo_replaces_only_its_own_unchanged_report():
    first = Path("crimedb-demo-hot_spots.html").resolve()
    for _ in range(2):
        assert invoke("demo", "hot_spots").output.endswith(f"The report is {first}\n")
    edited = first.read_bytes().replace(b"The murder rate", b"Our murder rate")
    assert edited.count(b"<figure>") == 4
    first.write_bytes(edited)
    assert invoke("demo", "hot_spots").output.endswith("crimedb-demo-hot_spots-2.html\n")
    assert first.read_bytes() == edited


def test_the_map_command_finds_the_geometry_and_reads_a_closed_database():
    with crimedb.connect("d.duckdb") as con:
        con.execute("""CREATE TABLE t AS SELECT name, fips % 9 AS "all thefts", geom AS shape
                       FROM demo_data('nc_counties')""")
    common = ["--db", "d.duckdb", "--read-only", "-o", "m.svg", "--value", "all thefts"]
    done = invoke("map", "FROM t", *common, "--outlines", "FROM t", "--suppress-small", "5")
    assert done.output == "Wrote m.svg\n"
    drawn = Path("m.svg").read_text(encoding="utf-8")
    assert "All thefts: suppressed" in drawn and "All thefts: 4" not in drawn
    assert "gives no geometry" in invoke("map", "SELECT 1", *common).output
    assert "--geom" in invoke("map", "SELECT *, shape AS two FROM t", *common).output


def test_a_plugins_marker_beside_sql_is_refused():
    @crimedb.table_function
    def save_sketch(source: crimedb.Relation) -> crimedb.Query[Any]:
        """Draw nothing.

        Example:
            FROM save_sketch(t)
        """
        return crimedb.Query(f"FROM {source}")

    with (
        crimedb.connect(plugins=[save_sketch]) as con,
        pytest.raises(crimedb.InputError, match="@sketch stands beside SQL"),
    ):
        render(con, "SELECT 1 AS victims; -- @sketch(victims)", "")
