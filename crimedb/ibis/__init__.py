"""crimedb from Ibis: `connect`, and every declared function under its SQL name."""

from typing import Any

from crimedb.ibis import _functions, _memtables
from crimedb.ibis._backend import Backend as Backend
from crimedb.ibis._backend import connect as connect

_memtables.keep_geometry()


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return __dir__()
    if not name.startswith("_") and (function := _functions.declared().get(name)):
        return _functions.for_ibis(function)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)


def __dir__() -> list[str]:
    return sorted([Backend.__name__, connect.__name__, *_functions.declared()])
