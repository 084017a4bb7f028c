import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

import crimedb
from crimedb._cli import main


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options):
        (tmp_path / "in.csv").write_text(text)
        arguments = ["load", "in.csv", "--db", "a.duckdb", "--table", 'my "t"', *options]
        return CliRunner().invoke(main, arguments, catch_exceptions=False).output

    return run


def stored(columns="*"):
    with crimedb.connect("a.duckdb") as con:
        return con.execute(f'SELECT {columns} FROM "my ""t"""').fetchall()


def test_it_says_what_it_loaded_and_replaces_only_when_told(load):
    assert load("beat;calls\n007;1,5\n") == (
        'Loaded 1 row from in.csv into my "t".\n2 columns: beat VARCHAR, calls DOUBLE\n'
    )
    assert "exists; add --replace or --append" in load("a,b\n1,2\n")
    assert "line 4 of 'in.csv'" in load("a,b\n1,2\n3,4\n5\n", "--replace")
    assert stored() == [("007", 1.5)]
    load("a,b\n1,2\n", "--replace")
    assert stored() == [(1, 2)]


def test_appending_changes_no_value(load):
    load("beat,calls,later\n007,1,\n", "--append")
    assert "Added 1 row" in load("calls,later,Beat\n2.5,3,12.10\n", "--append")
    assert "since it holds 04" in load("beat,calls,later\n1,1,04\n", "--append")
    assert "has the column 'later'" in load("beat,calls\n1,1\n", "--append")
    assert stored() == [("007", 1, None), ("12.10", 2.5, 3)]


def test_incidents_of_two_layouts_keep_all_their_columns(load):
    mapping = ["--incidents", "--map", "occurred_at=day", "--date-format", "%d/%m/%Y"]
    assert "Flags in the table: no_location 1" in load("day,beat\n01/02/2024,007\n", *mapping)
    load("CMPLNT_FR_DT,KY_CD\n01/02/2024,104\n", "--incidents", "--append")
    assert stored("month(occurred_at), extra.beat, extra.KY_CD") == [
        (2, "007", None),
        (1, None, "104"),
    ]


def test_an_id_that_the_table_already_has_is_flagged(load):
    for ids in ("1,01/13/2024\n2,01/13/2024", "2,01/13/2024"):
        load(f"DR_NO,DATE OCC\n{ids}\n", "--incidents", "--append")
    assert sorted(stored("'repeated_id' IN flags")) == [(False,), (True,), (True,)]


def test_options_must_fit_together(load):
    assert "--map doesn't apply to read_table" in load("a,b\n", "--map", "x=a")
    assert "not both" in load("a,b\n", "--replace", "--append")


def test_a_load_killed_half_way_changes_nothing(load, tmp_path):
    load("a,b\n1,2\n")
    with crimedb.connect() as con:
        con.execute("COPY (SELECT i, hash(i) AS noise FROM range(3_000_000) t(i)) TO 'big.parquet'")
    database = tmp_path / "a.duckdb"
    size = database.stat().st_size
    command = [sys.executable, "-m", "crimedb", "load", "big.parquet", "--replace"]
    with subprocess.Popen([*command, "--db", database, "--table", 'my "t"']) as process:
        while process.poll() is None and database.stat().st_size < size + 2**21:
            time.sleep(0.001)
        process.kill()
    assert process.returncode != 0
    assert stored() == [(1, 2)]
