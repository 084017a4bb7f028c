"""Help on functions, for the shell and for `crimedb help`."""

import difflib
import itertools
import shutil
import textwrap

import duckdb

from crimedb._declare.documentation import as_text, document
from crimedb._errors import InputError
from crimedb._sessions import session_of

MAX_WIDTH = 100


def function_help(con: duckdb.DuckDBPyConnection, name: str) -> str:
    functions = session_of(con).functions
    name = name.lower().rstrip("();")
    if name not in functions:
        near = difflib.get_close_matches(name, functions)
        remedy = f"did you mean {' or '.join(near)}?" if near else "`crimedb help` lists them"
        raise InputError(f"there is no crimedb function {name}; {remedy}")
    return as_text(functions[name], _width())


def function_list(con: duckdb.DuckDBPyConnection) -> str:
    functions = session_of(con).functions.values()
    indent = 4 + max(len(function.name) for function in functions)
    lines = []
    for plugin, members in itertools.groupby(functions, lambda function: function.plugin):
        lines.append(plugin)
        for function in members:
            lines += textwrap.wrap(
                document(function).summary.replace("`", ""),
                _width(),
                initial_indent=f"  {function.name}".ljust(indent),
                subsequent_indent=" " * indent,
            )
    return "\n".join(lines)


def _width() -> int:
    return max(60, min(MAX_WIDTH, shutil.get_terminal_size((MAX_WIDTH, 0)).columns))
