"""The bundled data and the studies that run on it: whatever lies in `data/` and `sql/`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import crimedb

DEFAULT_STUDY = "vehicle_theft"
READERS = {
    ".csv": "FROM read_csv({})",
    ".geojson": "SELECT COLUMNS(lambda c: c <> 'OGC_FID') FROM ST_Read({})",
}


def _files(folder: str, *suffixes: str) -> dict[str, Path]:
    # A wheel holds the folders inside this package, and a checkout at its top.
    package = Path(__file__).parent
    root = package if (package / folder).is_dir() else package.parents[1]
    paths = sorted((root / folder).iterdir())
    return {path.stem: path for path in paths if path.suffix in suffixes}


DATA_SETS = _files("data", ".sql", *READERS)
if TYPE_CHECKING:
    DataSet = str
else:
    DataSet = Literal[tuple(DATA_SETS)]


@crimedb.table_function
def demo_data(name: DataSet) -> crimedb.Query[Any]:
    """Read a small data set that comes with crimedb.

    Those whose names begin with `simulated_` are simulated, and the others real. `data/README.md`
    gives their columns and sources.

    Args:
        name: The data set.

    Example:
        FROM demo_data('nc_murders')
    """
    path = DATA_SETS[name]
    if path.suffix == ".sql":
        return crimedb.Query(crimedb.read_text(path))
    return crimedb.Query(READERS[path.suffix].format(crimedb.literal(path)))


@crimedb.hookimpl
def crimedb_functions() -> list[Callable[..., Any]]:
    return [demo_data]


@crimedb.hookimpl
def crimedb_demos() -> list[crimedb.Demo]:
    """A study's first line, a comment, is its summary."""
    scripts = {name: crimedb.read_text(path) for name, path in _files("sql", ".sql").items()}
    return [
        crimedb.Demo(name, text.splitlines()[0].removeprefix("-- "), text, name == DEFAULT_STUDY)
        for name, text in scripts.items()
    ]
