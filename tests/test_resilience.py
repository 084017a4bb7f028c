"""Kills, full disks, locks and long use: nothing is lost or leaked, and the cause is named."""

import gc
import resource
import signal
import subprocess
import sys
import threading
import tracemalloc

import pytest
from click.testing import CliRunner

import crimedb
from crimedb import _jobs, _sessions
from crimedb._cli import main
from support import column, create_lattice, refused, rows, run_python

DYING_FIT = '''
    import os, signal
    import crimedb

    @crimedb.scalar_function
    def dying(x: float) -> float:
        """Die half way.

        Example:
            SELECT 1
        """
        if x > 150_000:
            os.kill(os.getpid(), signal.{signal})
        return x

    con = crimedb.connect("mine.duckdb", plugins=[dying])
    con.execute("""CREATE OR REPLACE TABLE m AS
        WITH t AS (SELECT range % 5 AS y, dying(range) AS x FROM range(300000))
        FROM nb_fit(t, 'y ~ x')""")
'''


@pytest.fixture
def database(tmp_path):
    with crimedb.connect(tmp_path / "mine.duckdb") as con:
        con.execute("CREATE TABLE m AS SELECT 'the old model'")
    return tmp_path / "mine.duckdb"


def assert_unchanged(database):
    with crimedb.connect(database) as con:
        assert column(con, "FROM m") == ["the old model"]


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_fit_that_is_stopped_leaves_the_old_table(database, name):
    assert run_python(DYING_FIT.format(signal=name), cwd=database.parent).returncode != 0
    assert_unchanged(database)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_an_export_that_is_stopped_leaves_the_old_file(tmp_path, stop):
    (tmp_path / "out.csv").write_text("old")
    command = [
        sys.executable,
        "-m",
        "crimedb",
        "export",
        "FROM range(20000000)",
        "-o",
        "out.csv",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while not any(path.is_file() and path.stat().st_size for path in tmp_path.glob(".*/*")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.02)
        process.send_signal(stop)
        errors = process.communicate(timeout=60)[1]
    assert (tmp_path / "out.csv").read_text() == "old"
    if stop == signal.SIGINT:
        assert (errors, list(tmp_path.iterdir())) == ("Interrupted.\n", [tmp_path / "out.csv"])


@pytest.mark.parametrize(
    "arguments",
    [
        ["export", "FROM range(2000000)", "-o", "out.csv"],
        [
            "sql",
            "WITH w AS (SELECT range focal, 0 neighbor FROM range(300000)) "
            "FROM write_gal(w, 'out.csv')",
        ],
        [
            "sql",
            "CREATE OR REPLACE TABLE m AS SELECT random() FROM range(2000000)",
            "--db",
            "mine.duckdb",
        ],
    ],
)
def test_a_full_disk_is_named_and_loses_nothing(database, arguments):
    """A limit on the size of files makes a write fail half way, as a full disk does."""
    (database.parent / "out.csv").write_text("old")
    done = subprocess.run(
        [sys.executable, "-m", "crimedb", *arguments],
        cwd=database.parent,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)),
    )
    assert done.returncode == 1
    assert "File too large" in done.stderr
    assert "Traceback" not in done.stderr
    assert (database.parent / "out.csv").read_text() == "old"
    assert_unchanged(database)


def test_a_locked_or_read_only_database_is_named(database):
    replace = ["sql", "CREATE OR REPLACE TABLE m AS SELECT 1", "--db", str(database)]
    with crimedb.connect(database):
        done = subprocess.run(
            [sys.executable, "-m", "crimedb", *replace], capture_output=True, text=True
        )
    assert "Conflicting lock is held" in done.stderr
    assert "Traceback" not in done.stderr
    assert "read-only mode" in CliRunner().invoke(main, [*replace, "--read-only"]).stderr
    assert_unchanged(database)


def collect():
    gc.collect()
    sys._clear_type_cache()  # It keeps up to 4,096 attribute names that C code has looked up.


def python_growth(work, times):
    """Bytes that Python still holds after more of some work that has been warmed up."""
    work()
    tracemalloc.start()
    try:
        work()
        collect()
        before = tracemalloc.get_traced_memory()[0]
        for _ in range(times):
            work()
        collect()
        return tracemalloc.get_traced_memory()[0] - before
    finally:
        tracemalloc.stop()


def test_calls_and_connections_leave_nothing_behind(con):
    """`python -m benchmarks.leaks` does the same at full length, on the whole process."""
    create_lattice(con, 30, range(900))

    def call():
        rows(con, "FROM spatial_lag(t, id, v, w)")
        with refused("constant"):
            rows(con, "FROM moran(t, id, 1, w)")

    collect()
    sessions = len(_sessions._by_token)
    assert python_growth(call, 50) < 50 * 300
    assert python_growth(lambda: crimedb.connect().close(), 5) < 5 * 10_000
    assert len(_sessions._by_token) <= sessions
    assert not _jobs.running
    threads = threading.active_count()
    for _ in range(20):
        call()
    assert threading.active_count() <= threads
