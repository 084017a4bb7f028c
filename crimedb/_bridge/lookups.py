"""Lookups: Python that is built from a small table, and then called on rows as they stream by."""

import secrets
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from crimedb._bridge import planner
from crimedb._declare.function import Function
from crimedb._declare.query import PREFIX
from crimedb._jobs import current_job
from crimedb._sessions import session_of


@dataclass(eq=False)
class Prepared:
    function: Function
    find: Callable[..., Any]


by_handle: weakref.WeakValueDictionary[int, Prepared] = weakref.WeakValueDictionary()
_keeping = threading.Lock()


def prepare(function: Function, options_json: str, by: bool, statement: int, packed: Any) -> Any:
    """Build a function's lookup, and give the handle that finds it."""
    import pyarrow as pa

    lookup = planner.write_query(function, planner.read_options(function, options_json), by).lookup
    assert lookup is not None
    columns = {
        name: lists.values if lists.is_valid else pa.array([], lists.type.value_type)
        for name, lists in packed[0].items()
        if not name.startswith(PREFIX)
    }
    prepared = Prepared(function, lookup.build(pa.table(columns)))
    # Nothing tells a UDF that its statement has ended, so a lookup lives until another one's.
    session = session_of(current_job().connection)
    with _keeping:
        session.lookups = {statement: [*session.lookups.get(statement, []), prepared]}
    handle = secrets.randbits(63)
    by_handle[handle] = prepared
    return pa.array([handle])
