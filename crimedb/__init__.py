"""Spatial crime statistics inside DuckDB.

`connect` opens a database with every function present. The other names are for plugin authors.
"""

import importlib
from typing import TYPE_CHECKING

from crimedb._connection import connect as connect
from crimedb._connection import register as register

if TYPE_CHECKING:
    from crimedb._public import *  # noqa: F403


def __getattr__(name: str) -> object:
    # Ibis takes a second to import, so it waits until it is used.
    if name in ("ibis", "testing"):
        return importlib.import_module(f"{__name__}.{name}")
    # The rest needs NumPy, which `connect` imports while DuckDB is busy.
    if name == "__all__" or not name.startswith("_"):
        public = importlib.import_module(f"{__name__}._public")
        globals().update({each: getattr(public, each) for each in [*public.__all__, "__all__"]})
    if name not in globals():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
    return globals()[name]


def __dir__() -> list[str]:
    __getattr__("__all__")
    return list(globals())
