"""Put a measured table into its page of the docs."""

import os
import platform
from pathlib import Path

import duckdb

DOCS = Path(__file__).parents[1] / "docs"
START, END = "<!-- python -m benchmarks writes from here -->", "<!-- to here -->"


def write_table(page: Path, lines: list[str]) -> None:
    before, rest = page.read_text(encoding="utf-8").split(START)
    machine = (
        f"Measured on {os.cpu_count()} cores ({platform.system()}, {platform.machine()}) with "
        f"Python {platform.python_version()} and DuckDB {duckdb.__version__}."
    )
    block = "\n".join([START, "", machine, "", *lines, "", END])
    page.write_text(before + block + rest.split(END)[1], encoding="utf-8")
