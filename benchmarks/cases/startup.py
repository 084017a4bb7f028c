import subprocess
import sys
from collections.abc import Callable
from importlib.resources import files

import duckdb

from benchmarks.harness import Race, case


def in_new_process(code: str) -> Callable[[], bytes]:
    check = "print(con.sql('SELECT ST_Area(ST_MakeEnvelope(0, 0, 2, 3))').fetchall())"
    return lambda: subprocess.check_output([sys.executable, "-c", f"{code}; {check}"])


@case("`connect()` in a new process", "DuckDB with spatial", target=0.5)
def connect(scale: float) -> Race:
    folder = files("duckdb_extension_spatial") / "extensions" / f"v{duckdb.__version__}"
    spatial = str(folder / "spatial.duckdb_extension")
    return Race(
        in_new_process("import crimedb; con = crimedb.connect()"),
        in_new_process(f"import duckdb; con = duckdb.connect(); con.load_extension({spatial!r})"),
        lambda ours, peer: ours == peer,
    )
