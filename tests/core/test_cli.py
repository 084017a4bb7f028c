import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import crimedb
from crimedb._cli import main
from support import column

ODD = """SELECT 'a,"b"' || chr(10) || '|<é>' AS text, NULL::INT AS nothing, 1 / 3 AS third,
         'nan'::DOUBLE AS nan, 12345678901234567890123::HUGEINT AS big, ST_Point(1, 2) AS geom"""


def invoke(*arguments, **options):
    return CliRunner().invoke(
        main, [str(each) for each in arguments], catch_exceptions=False, **options
    )


def test_csv_is_exact():
    [row] = csv.DictReader(io.StringIO(invoke("sql", ODD, "--format", "csv").stdout))
    assert list(row.values()) == [
        *['a,"b"\n|<é>', "", repr(1 / 3)],
        *["nan", "12345678901234567890123", "POINT (1 2)"],
    ]


def test_json_is_exact_and_valid():
    output = invoke("sql", ODD, "--format", "json").stdout
    [row] = json.loads(output, parse_constant=pytest.fail)
    assert list(row.values()) == [
        *['a,"b"\n|<é>', None, 1 / 3],
        *[None, 12345678901234567890123, "POINT (1 2)"],
    ]
    assert json.loads(invoke("sql", "SELECT 1 a, 2 a", "--format", "json").stdout) == [
        {"a": 1, "a_1": 2}
    ]
    assert json.loads(invoke("sql", "SELECT 1 LIMIT 0", "--format", "json").stdout) == []


def test_markdown_keeps_text_as_text():
    *_, row = invoke("sql", ODD, "--format", "markdown").stdout.splitlines()
    assert row.startswith(r'| a,"b"\\n\|\<é> |')
    assert " 0.333333 " in row


def test_a_table_shortens_geometry_and_shows_every_note():
    output = invoke(
        "sql",
        """SELECT range AS id, ST_Buffer(ST_Point(0, 0), 1) AS geom, chr(27) || '[2J' AS text,
                  if(id = 999, ['Only on the last row.'], []) AS notes FROM range(1000)""",
    ).stdout
    assert max(map(len, output.splitlines())) < 70
    assert "\x1b" not in output
    assert "200 of 1,000 rows" in output
    assert "[1] Only on the last row. (1 row)" in output


def test_db_keeps_tables(tmp_path):
    path = tmp_path / "kept.duckdb"
    assert invoke("sql", "CREATE TABLE t AS SELECT 42 AS x", "--db", path).output == ""
    assert invoke("sql", "FROM t", "--db", path, "--format", "csv").stdout == "x\n42\n"


def test_run_sets_variables_as_numbers_or_text(tmp_path):
    script = tmp_path / "s.sql"
    script.write_text(
        "\ufeffSELECT getvariable('n') + 1 n, getvariable('code') c, getvariable('t') t"
    )
    settings = ["--set", "n=41", "--set", "code=007", "--set", "t='; DROP=x"]
    result = invoke("run", script, "--format", "json", *settings)
    assert json.loads(result.stdout) == [{"n": 42, "c": "007", "t": "'; DROP=x"}]
    assert "NAME=VALUE" in invoke("run", script, "--set", "n").stderr


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("SELEC 2;", "syntax error"),
        ("FROM absent;", "absent does not exist"),
        ("SELECT 'open", "unterminated"),
        ("'open", "unterminated"),
        ("/* open", "unterminated"),
        ("FROM demo_data(\n'x')", "line 5: demo_data: name must be"),
    ],
)
def test_an_error_names_its_line_and_stops_the_script(tmp_path, statement, cause):
    script = tmp_path / "s.sql"
    script.write_text(f"-- é; é\r\nSELECT ';\n' AS a; /* ; */ ;\n-- why\n{statement}")
    result = invoke("run", script, "--format", "json")
    assert (result.exit_code, result.stdout) == (1, '[{"a":";\\n"}]\n')
    assert result.stderr.startswith("Error: s.sql, line 5: ")
    assert cause in result.stderr
    assert "LINE" not in result.stderr


def test_run_reads_standard_input_and_prints_comments_above_results():
    script = (
        "-- Not shown.\nCREATE TABLE t AS SELECT 1 AS a; -- nor this\n-- Shown:\nFROM t; -- end"
    )
    assert invoke("run", "-", input=script).stdout.split() == ["Shown:", "a", "---", "1"]


def test_sql_may_begin_with_a_comment():
    assert invoke("sql", "-- a comment\nSELECT 1 AS a", "--format", "csv").stdout == "a\n1\n"


def test_a_file_that_is_no_database_is_named(tmp_path):
    path = tmp_path / "notes.duckdb"
    path.write_text("not a database")
    result = invoke("sql", "SELECT 1", "--db", path)
    assert result.exit_code == 1
    assert "not a valid DuckDB database" in result.stderr
    assert path.read_text() == "not a database"


def test_demo_lists_prints_and_refuses():
    assert "hot_spots: " in invoke("demo", "--list").stdout
    assert "local_moran" in invoke("demo", "hot_spots", "--sql").stdout
    assert "see demo --list" in invoke("demo", "absent").stderr


def test_demo_replaces_its_own_tables_and_never_the_users(tmp_path):
    path = tmp_path / "demo.duckdb"
    for _ in range(2):
        assert invoke("demo", "hot_spots", "--db", path).exit_code == 0
    invoke("sql", "CREATE OR REPLACE TABLE clusters AS SELECT 'mine'", "--db", path)
    assert "already exists" in invoke("demo", "hot_spots", "--db", path).stderr
    with crimedb.connect(path) as con:
        assert column(con, "FROM clusters") == ["mine"]
        assert column(con, "SELECT count(*) FROM counties") == [100]


def test_output_is_utf8_and_a_full_disk_is_no_traceback():
    command = [sys.executable, "-m", "crimedb", "sql", "SELECT '漢' AS x", "--format", "csv"]
    narrow = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert subprocess.check_output(command, env=narrow).decode().split() == ["x", "漢"]
    if Path("/dev/full").exists():
        with Path("/dev/full").open("w") as full:
            result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
        assert result.returncode != 0
        assert "No space left" in result.stderr
        assert "Traceback" not in result.stderr


def test_a_table_shows_the_first_rows_in_their_order_and_counts_the_rest():
    query = """SELECT n, n, ['Odd.', 'Big.'][2 - n % 2:1 + (n > 5)::INT] AS notes
               FROM range(500_000) t(n) ORDER BY 1 DESC"""
    lines = invoke("sql", query).stdout.splitlines()
    assert [int(line.split()[1]) for line in lines[2:202]] == list(range(499_999, 499_799, -1))
    assert lines[202:] == [
        "(200 of 500,000 rows; --format csv gives them all)",
        "[1] Odd. (250,000 rows)",
        "[2] Big. (499,994 rows)",
    ]


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["sql", "FROM read_csv(getvariable('folder') || '/x.csv')"], "--set NAME=VALUE"),
        (["load", "x.csv", "--incidents", "--table", "t", "--db", "x.db"], "--map FIELD=COLUMN"),
        (["sql", "FROM read_areas('x.dbf')"], "give its .shp file"),
    ],
)
def test_a_newcomers_slip_gets_its_remedy(tmp_path, monkeypatch, arguments, remedy):
    monkeypatch.chdir(tmp_path)
    for name in "x.csv", "x.dbf":
        Path(name).write_text("a,b\n1,2\n")
    assert remedy in CliRunner().invoke(main, arguments).output
