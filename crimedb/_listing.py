"""The core's own plugin: the list of functions."""

from collections.abc import Callable
from typing import Any

from crimedb._declare.documentation import document
from crimedb._declare.function import table_function
from crimedb._declare.query import Query
from crimedb._declare.results import Summary
from crimedb._hooks import hookimpl
from crimedb._jobs import current_job
from crimedb._sessions import session_of
from crimedb._sql import literal


class Listing(Summary, notes=False):
    name: str
    plugin: str
    kind: str
    signature: str
    summary: str
    example: str


@table_function
def crimedb_functions() -> Query[Listing]:
    """List the functions that crimedb and its plugins add to this connection.

    `kind` is `table` or `scalar`. Each `example` runs as it stands.

    Example:
        SELECT signature, summary FROM crimedb_functions() WHERE plugin = 'weights'
    """
    rows = []
    for name, function in sorted(session_of(current_job().connection).functions.items()):
        text = document(function)
        rows.append(
            {
                "name": name,
                "plugin": function.plugin,
                "kind": function.kind,
                "signature": function.signature,
                "summary": text.summary,
                "example": text.example,
            }
        )
    return Query(f"SELECT unnest({literal(rows)}, recursive := true)")


@hookimpl(specname="crimedb_functions")
def declared_functions() -> list[Callable[..., Any]]:
    return [crimedb_functions]
