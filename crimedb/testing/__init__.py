"""For a plugin's tests: the fixture `crimedb_con`, and `check_conformance`.

pytest finds the fixture by itself wherever crimedb is installed.
"""

from collections.abc import Iterator

import duckdb
import pytest

from crimedb._connection import connect
from crimedb.testing._conformance import CHECKS, ConformanceError, check_conformance

__all__ = ["CHECKS", "ConformanceError", "check_conformance", "crimedb_con"]


@pytest.fixture
def crimedb_con() -> Iterator[duckdb.DuckDBPyConnection]:
    """A new in-memory database with every installed plugin."""
    with connect() as con:
        yield con
