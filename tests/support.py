"""Helpers that many tests share."""

import contextlib
import subprocess
import sys
import textwrap
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pytest

ROOT = Path(__file__).resolve().parents[1]


def rows(con, sql):
    return con.execute(sql).to_arrow_table().to_pylist()


def one(con, sql):
    [row] = rows(con, sql)
    return row


def column(con, sql):
    return [value for (value,) in con.execute(sql).fetchall()]


def create(con, table, **columns):
    con.register("given", pa.table(columns))
    con.execute(f"CREATE OR REPLACE TABLE {table} AS FROM given")
    con.unregister("given")


def create_lattice(con, side, values):
    """The tables `t` (id, v) and `w`, with rook neighbours on a square."""
    create(con, "t", id=np.arange(side * side), v=values)
    con.execute(f"""
        CREATE OR REPLACE TABLE w AS
        SELECT id AS focal, id + dx + dy * {side} AS neighbor, 1.0 AS weight
        FROM t, (VALUES (1, 0), (-1, 0), (0, 1), (0, -1)) steps(dx, dy)
        WHERE id % {side} + dx BETWEEN 0 AND {side - 1}
          AND id // {side} + dy BETWEEN 0 AND {side - 1}
    """)


@contextlib.contextmanager
def refused(pattern):
    """The statement fails with a message of ours, and no traceback."""
    with pytest.raises(duckdb.Error, match=pattern) as caught:
        yield
    assert "Traceback" not in str(caught.value)
    assert "Python exception" not in str(caught.value)


def run_python(code, **options):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def install_plugin(folder, name, source):
    """Make `folder`, once it is on the path, hold an installed plugin."""
    (folder / f"{name}.py").write_text(textwrap.dedent(source))
    info = folder / f"{name}-1.2.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text(f"[crimedb]\n{name} = {name}\n")
