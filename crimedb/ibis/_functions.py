"""Derive an Ibis function from a declaration."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any

import duckdb
import ibis
import ibis.expr.datashape as ds
import ibis.expr.operations as ops
from ibis.common.deferred import deferrable

from crimedb._catalogue import load_catalogue
from crimedb._declare.documentation import as_text
from crimedb._declare.function import Function
from crimedb._declare.parameters import ColumnParameter, TableParameter
from crimedb._declare.query import PREFIX
from crimedb._errors import InputError, explain
from crimedb._sessions import session_of
from crimedb._sql import identifier, literal
from crimedb.ibis._backend import Backend, default_backend, open_backends
from crimedb.ibis._operations import CrimedbScalar, CrimedbTable, input_name

ANCHOR = f"SELECT 1 AS {PREFIX}anchor"


def declared() -> dict[str, Function]:
    """The installed functions, and those that an open backend was given."""
    functions = dict(_installed())
    for backend in open_backends():
        functions |= session_of(backend.con).functions
    return functions


@functools.cache
def _installed() -> dict[str, Function]:
    # A clash of names is left for `connect` to report, where a plugin can be left out.
    return {each.name: each for plugin in load_catalogue() for each in plugin.functions}


@functools.lru_cache(maxsize=1024)
def for_ibis(function: Function) -> Callable[..., Any]:
    def parameter(name: str, default: Any) -> inspect.Parameter:
        is_required = default is inspect.Parameter.empty
        kind = (
            inspect.Parameter.POSITIONAL_OR_KEYWORD
            if is_required
            else inspect.Parameter.KEYWORD_ONLY
        )
        return inspect.Parameter(name, kind, default=default)

    ordered = sorted(function.parameters, key=lambda each: not each.required)
    signature = inspect.Signature(
        [parameter(each.name, each.default) for each in ordered]
        + [parameter("by", None)] * bool(function.grouped)
    )

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{function.signature}: {error}") from None
        if isinstance(given.get("by"), list | tuple) and not given["by"]:
            del given["by"]
        return (_scalar if function.is_scalar else _table)(function, given)

    call.__name__ = call.__qualname__ = function.name
    call.__module__ = "crimedb.ibis"
    call.__doc__ = as_text(function)
    call.__signature__ = signature  # type: ignore[attr-defined]
    return deferrable(call) if function.is_scalar else call


def _table(function: Function, given: dict[str, Any]) -> Any:
    tables = {
        each.name: _as_table(function, each.name, given[each.name])
        for each in function.tables
        if each.required or given.get(each.name) is not None
    }
    backend, anchor = _backend_for(function, [table.op() for table in tables.values()])
    sql = {}
    for name, value in given.items():
        parameter = next((each for each in function.parameters if each.name == name), None)
        if isinstance(parameter, TableParameter):
            if name in tables:
                sql[name] = input_name(list(tables).index(name))
        elif parameter is None or isinstance(parameter, ColumnParameter):
            table = parameter.table if parameter else str(function.grouped)
            if value is not None or (parameter and parameter.required):
                tables[table], sql[name] = _column(function, name, tables[table], value)
        else:
            sql[name] = _option(function, name, value)
    arguments = [sql.pop(each.name) for each in function.parameters if each.required]
    arguments += [f"{identifier(name)} := {text}" for name, text in sql.items()]
    call = f"{function.name}({', '.join(arguments)})"
    inputs = tuple(_on(backend, table.op()) for table in tables.values())
    result = CrimedbTable(call, inputs, _schema(function, backend, call, tables), anchor).to_expr()
    # Like Ibis's own to_parquet, a function that writes a file does so at once.
    writes = any("write" in each.hint.markers for each in function.options)
    return ibis.memtable(result.to_pyarrow()) if writes else result


def _scalar(function: Function, given: dict[str, Any]) -> Any:
    values = tuple(
        (value if isinstance(value, ibis.Value) else ibis.literal(value)).op()
        for value in given.values()
    )
    backend, anchor = _backend_for(function, values)
    keywords = tuple(
        each.name for each in function.parameters if each.name in given and not each.required
    )
    dtype = backend.compiler.type_mapper.from_string(function.columns_out[0].sql_type)
    shape = ds.columnar if any(each.shape.is_columnar() for each in values) else ds.scalar
    return CrimedbScalar(function.name, values, keywords, dtype, shape, anchor).to_expr()


def _as_table(function: Function, name: str, value: Any) -> Any:
    if isinstance(value, ibis.Table):
        return value
    if isinstance(value, str | os.PathLike | int | float | ibis.Expr | ibis.Deferred | None):
        raise InputError(
            f"{function.name}: {name} is a {type(value).__name__}; give an Ibis table, such as "
            "con.table('name'), or a data frame"
        )
    return ibis.memtable(value)


def _column(function: Function, name: str, table: Any, value: Any) -> tuple[Any, str]:
    """The table, with the expression added if need be, and the SQL that names the column."""
    is_list = isinstance(value, list | tuple) and name == "by"
    for part in value if is_list else [value]:
        # Ibis would make one constant of a column of values, and `by` one group.
        if isinstance(part, Sized) and not isinstance(part, str | ibis.Expr | ibis.Deferred):
            raise InputError(
                f"{function.name}: {name} is a {type(part).__name__}, whose values aren't tied to "
                "rows; add it to the table and give the column's name"
            )
    try:
        if is_list:
            parts = table.bind(*value)
            value = ibis.struct({part.get_name(): part for part in parts})
        if isinstance(value, str):
            return table, identifier(table[value].get_name())
        # The core leaves columns with its prefix out of results.
        helper = f"{PREFIX}argument_{name}"
        return table.mutate(**{helper: ibis.null() if value is None else value}), identifier(helper)
    except (ibis.common.exceptions.IbisError, AttributeError) as error:
        raise InputError(
            f"{function.name}: {name} is not a column of its table ({error})"
        ) from None


def _option(function: Function, name: str, value: Any) -> str:
    try:
        return literal(value)
    except TypeError as error:
        raise InputError(f"{function.name}: {name} must be a plain value; {error}") from None


def _schema(function: Function, backend: Backend, call: str, tables: Mapping[str, Any]) -> Any:
    """Bind the call to empty stand-ins for its tables, which checks it and reads no rows."""
    stand_ins = [
        f"{input_name(position)} AS (SELECT {backend.typed_nulls(table.schema())})"
        for position, table in enumerate(tables.values())
    ]
    opening = f"WITH {', '.join(stand_ins)}" if stand_ins else ""
    try:
        described = backend.con.execute(f"DESCRIBE {opening} FROM {call}").fetchall()
    except duckdb.Error as error:
        raise InputError(explain(error)) from None
    own = {column.name for column in function.columns_out} | {"notes", "grp"}
    passed = tables[function.rows_of].schema() if function.rows_of else {}
    to_ibis = backend.compiler.type_mapper.from_string
    return ibis.schema(
        {
            name: passed[name] if name in passed and name not in own else to_ibis(sql_type)
            for name, sql_type, *_ in described
        }
    )


def _backend_for(function: Function, nodes: Iterable[Any]) -> tuple[Backend, Any]:
    """The backend that will run a call, and an anchor if nothing else would lead Ibis to it."""
    sources = [
        table for node in nodes for table in node.find((ops.DatabaseTable, ops.SQLQueryResult))
    ]
    stored = [table.source for table in sources if not _is_anchor(table)]
    backend = next(iter(stored or [table.source for table in sources]), None) or default_backend()
    if not isinstance(backend, Backend):
        raise InputError(
            f"{function.name}: its table belongs to a plain {backend.name} backend; open the "
            "database with crimedb.ibis.connect"
        )
    if function.name not in session_of(backend.con).functions:
        raise InputError(f"{function.name}: this backend lacks the plugin {function.plugin!r}")
    return backend, None if sources else _anchor(backend)


def _anchor(backend: Backend) -> Any:
    return ops.SQLQueryResult(ANCHOR, ibis.schema({f"{PREFIX}anchor": "int32"}), backend)


def _is_anchor(node: Any) -> bool:
    return isinstance(node, ops.SQLQueryResult) and node.query == ANCHOR


def _on(backend: Backend, node: Any) -> Any:
    """Move what was built from data frames alone to the backend that now needs it."""
    strays = [each for each in node.find(_is_anchor) if each.source is not backend]
    return node.replace(dict.fromkeys(strays, _anchor(backend))) if strays else node
