"""A real Dask scheduler and worker processes, all on loopback."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

import crimedb
from crimedb import _cluster
from crimedb._cli import main
from crimedb._declare.documentation import document
from crimedb._sessions import session_of
from support import column, install_plugin, refused, rows

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
GROUPS = "WITH t AS (FROM range(12)) SELECT {} FROM whose(t, range, by := range{})"


class Processes:
    def __init__(self, folder, workers):
        self.folder, self.workers = folder, []
        self.scheduler = self._start("scheduler", "--port", "0")
        while (
            not (folder / "scheduler.json").exists() or not (folder / "scheduler.json").read_text()
        ):
            assert self.scheduler.poll() is None
            time.sleep(0.05)
        self.address = json.loads((folder / "scheduler.json").read_text())["address"]
        for _ in range(workers):
            self.workers.append(self._start("worker", "--no-nanny", "--nthreads", "1"))

    def _start(self, role, *options):
        command = [sys.executable, "-m", "dask", role, "--scheduler-file", "scheduler.json"]
        return subprocess.Popen(
            [*command, *LOOPBACK, *options], cwd=self.folder, stderr=subprocess.DEVNULL
        )

    @contextlib.contextmanager
    def connect(self, **options):
        with (
            crimedb.connect(scheduler=self.address, **options) as con,
            contextlib.closing(session_of(con).cluster) as cluster,
        ):
            if self.workers:
                cluster._client.wait_for_workers(len(self.workers), timeout=120)
            yield con

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [*self.workers, self.scheduler]:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("dask"), workers=2) as processes:
        yield processes


def notebook_function():
    """Defined in here, so that it travels by value as a notebook's function does."""

    class Whose(crimedb.Summary):
        process: int
        doubled: float

    @crimedb.table_function
    def whose(
        source: crimedb.Table,
        value: crimedb.Numbers,
        kill_at: int = -1,
        victim: int = 0,
        mark: str = "",
        connects: bool = False,
    ) -> Whose:
        """Say which process ran a group.

        Example:
            SELECT 1
        """
        if value[0] == kill_at and not Path(mark).exists():
            Path(mark).touch()
            os.kill(victim or os.getpid(), signal.SIGKILL)
        if connects:
            crimedb.side_connection().close()
        crimedb.note("A note.")
        return Whose(process=os.getpid(), doubled=2 * value[0])

    return whose


def test_groups_run_on_the_workers(cluster):
    with cluster.connect(plugins=[notebook_function()]) as con:
        result = rows(con, GROUPS.format("*", ""))
        assert {row["process"] for row in result} <= {each.pid for each in cluster.workers}
        assert [(row["doubled"], row["notes"]) for row in result] == [
            (2 * n, ["A note."]) for n in range(12)
        ]
        assert set(column(con, GROUPS.format("process", ", connects := true"))) == {os.getpid()}


@pytest.mark.parametrize(
    "name",
    [
        "spatial_lag",
        "moran",
        "count_predict",
        "microsim",
        "small_area_estimates",
        "bbn_bootstrap",
        "feature_importance",
    ],
)
def test_results_equal_the_local_ones(con, cluster, name):
    example = document(session_of(con).functions[name]).example
    with cluster.connect() as remote:
        assert rows(remote, example) == rows(con, example)


def test_errors_are_the_local_ones_and_the_command_line_takes_an_address(cluster):
    sql = "WITH t AS (FROM demo_data('nc_murders')) FROM nb_fit(t, 'density ~ 1', by := year)"
    local = CliRunner().invoke(main, ["sql", sql])
    remote = CliRunner().invoke(main, ["sql", sql, "--scheduler", cluster.address])
    assert "in the group 1980, density is fractional" in remote.stderr
    assert remote.stderr == local.stderr


def test_a_worker_without_the_plugin_is_named(cluster, tmp_path, monkeypatch):
    source = '''
        import crimedb

        class Size(crimedb.Summary):
            size: int

        @crimedb.table_function
        def size_of(source: crimedb.Table) -> Size:
            """Count.

            Example:
                SELECT 1
            """
            return Size(size=len(source))

        @crimedb.hookimpl
        def crimedb_functions():
            return [size_of]
    '''
    install_plugin(tmp_path, "only_here", source)
    monkeypatch.syspath_prepend(tmp_path)
    with cluster.connect() as con, refused("a Dask worker lacks crimedb or the plugin.*only_here"):
        rows(con, "WITH t AS (FROM range(3)) FROM size_of(t, by := range)")


def test_a_killed_worker_loses_nothing_and_a_dead_scheduler_is_named(tmp_path):
    with (
        Processes(tmp_path, workers=2) as processes,
        processes.connect(plugins=[notebook_function()]) as con,
    ):
        dying = GROUPS.format("doubled", f", kill_at := 6, mark := '{tmp_path}/worker'")
        assert column(con, dying) == list(range(0, 24, 2))
        assert (tmp_path / "worker").exists()
        victim = (
            f", kill_at := 6, mark := '{tmp_path}/scheduler', victim := {processes.scheduler.pid}"
        )
        for options in (victim, ""):
            with refused("has stopped answering"):
                rows(con, GROUPS.format("*", options))
        assert column(con, "SELECT 1") == [1]


def test_no_scheduler_and_no_worker_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(_cluster, "PATIENCE_SECONDS", 2.0)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(crimedb.Error, match="there is no Dask scheduler at"):
            crimedb.connect(scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    with (
        Processes(tmp_path, workers=0) as processes,
        processes.connect(plugins=[notebook_function()]) as con,
        refused("has no worker"),
    ):
        rows(con, GROUPS.format("*", ""))
