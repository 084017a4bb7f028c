"""Check that a function keeps the conventions, on variations of its own example."""

import contextlib
import json
import math
import re
import tempfile
from collections.abc import Callable, Iterable
from typing import Any

import duckdb

from crimedb._connection import connect
from crimedb._declare.kinds import KeepMissing
from crimedb._declare.tables import MayBeEmpty
from crimedb._errors import Error, InputError, PluginError, explain
from crimedb._sessions import session_of
from crimedb._sql import identifier
from crimedb.testing._example import ROWS, Call, run_example

Connection = duckdb.DuckDBPyConnection
Rows = list[dict[str, Any]]

TOLERANCE = 1e-9
GROUPS_COMPARED = 3
GROUP = "_crimedb_test_group"
HOLE = "conformance_hole"


class ConformanceError(Error, AssertionError):
    """A function breaks a convention."""


def check_conformance(
    function: str | Callable[..., Any],
    *,
    plugins: Iterable[object] = (),
    checks: Iterable[str] | None = None,
) -> None:
    """Raise `ConformanceError` unless a function keeps the conventions.

    Args:
        function: A declared function, installed or not, or the name of an installed one.
        plugins: Plugins that are not installed and that its example needs.
        checks: Some of the names in `CHECKS`. By default all run.
    """
    name = function if isinstance(function, str) else function.__name__
    chosen = list(CHECKS if checks is None else [checks] if isinstance(checks, str) else checks)
    if unknown := [check for check in chosen if check not in CHECKS]:
        raise InputError(f"there is no check {unknown[0]!r}; choose from {', '.join(CHECKS)}")
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        connect(plugins=[*plugins, *([] if isinstance(function, str) else [function])]) as con,
    ):
        if name not in session_of(con).functions:
            raise ConformanceError(f"{name} is not installed; pass the function itself")
        check = "example"
        try:
            call = run_example(con, session_of(con).functions[name])
            expected = _fetch(con, call.sql)
            _require(bool(expected), "it gives no rows")
            for check in chosen:
                CHECKS[check](con, call, expected)
        except (duckdb.Error, PluginError, ConformanceError) as error:
            raise ConformanceError(f"{name} fails the check {check!r}: {explain(error)}") from None


def _schema(con: Connection, call: Call, expected: Rows) -> None:
    result = con.sql(call.sql)
    types = dict(zip(result.columns, result.types, strict=True))
    for column in call.function.columns_out:
        found = types.get("value" if call.function.is_scalar else column.name)
        is_open = column.values_of or (column.is_geometry and str(found).startswith("GEOMETRY"))
        fits = found is not None and (is_open or found == con.sqltype(column.sql_type))
        _require(bool(fits), f"{column.name} is {found}, not {column.sql_type}")
    if call.function.rows_of and call.function.rows_of == call.function.grouped:
        given = len(con.sql(call.tables[call.function.rows_of]))
        _require(len(expected) == given, f"{given} rows go in and {len(expected)} come out")


def _row_order(con: Connection, call: Call, expected: Rows) -> None:
    for name in call.tables:
        call = call.with_table(name, "FROM {} ORDER BY hash(row_number() OVER ())")
    con.execute("SET threads = 1")
    _compare(_fetch(con, call.sql), expected, "shuffled rows on one thread give another result")
    con.execute("RESET threads")
    if call.function.is_scalar:
        # DuckDB cuts a long table into batches wherever it likes.
        halves = [
            call.with_table(ROWS, f"FROM {{}} QUALIFY row_number() OVER () % 2 = {half}")
            for half in (0, 1)
        ]
        _compare(
            [row for half in halves for row in _fetch(con, half.sql)],
            expected,
            "a row's result depends on the others in its batch, as only a table function's may",
        )


def _by(con: Connection, call: Call, expected: Rows) -> None:
    function, table = call.function, call.function.grouped
    if table is None or function.groups_share:
        return
    if "by" in call.arguments:
        call = call.with_table(table, f"SELECT *, {call.arguments['by']} AS {GROUP} FROM {{}}")
    else:
        groups = f"SELECT *, unnest(if(hash(row_number() OVER ()) % 5 = 0, [1], [1, 2])) AS {GROUP}"
        call = call.with_table(table, groups + " FROM {}")
    # A per-row result passes this column through, and any other gains it.
    is_passed = function.rows_of == table
    if is_passed:
        others = "columns(lambda name: lower(name) != 'grp')"
        call = call.with_table(table, f"SELECT {others}, {GROUP} AS grp FROM {{}}")
    keys = f"SELECT DISTINCT {GROUP} FROM ({call.tables[table]}) ORDER BY 1"
    separate = {}
    for number in range(min(GROUPS_COMPARED, len(con.sql(keys)))):
        is_in_group = f"IS NOT DISTINCT FROM ({keys} LIMIT 1 OFFSET {number})"
        alone = call.with_table(table, f"FROM {{}} WHERE {GROUP} {is_in_group}")
        for other in call.tables.keys() - {table}:
            if "by" in call.arguments and "grp" in con.sql(call.tables[other]).columns:
                alone = alone.with_table(other, f"FROM {{}} WHERE grp {is_in_group}")
        separate[is_in_group] = _run_unless_refused(con, alone.with_argument("by", None))
    try:
        con.execute(
            f"CREATE OR REPLACE TEMP TABLE together AS {call.with_argument('by', GROUP).sql}"
        )
    except duckdb.Error as error:
        if None in separate.values() and _is_refusal(call, error):
            return
        raise
    for is_in_group, rows in separate.items():
        group = (
            f"SELECT * {'EXCLUDE (grp)' * (not is_passed)} FROM together WHERE grp {is_in_group}"
        )
        if rows is not None:
            _compare(_fetch(con, group), rows, "a group differs from a separate call")


def _nulls(con: Connection, call: Call, expected: Rows) -> None:
    function = call.function
    for column in function.columns:
        if column.name not in call.arguments:
            continue
        table = column.table or ROWS
        marked = call.with_table(table, f"SELECT *, row_number() OVER () = 1 AS {HOLE} FROM {{}}")
        holed = marked.with_argument(
            column.name, f"if({HOLE}, NULL, {call.arguments[column.name]})"
        )
        result = _run_unless_refused(con, holed)
        has_own_rule = KeepMissing in column.hint.markers or function.is_scalar
        if result is None or has_own_rule:
            continue
        without = _run_unless_refused(con, marked.with_table(table, f"FROM {{}} WHERE NOT {HOLE}"))
        if without is None:
            continue
        # These may differ, since they tell of what was left out.
        ignored = (
            {"notes", *(name for name in without[0] if name.startswith("n_"))} if without else set()
        )
        _compare(
            [_less(row, ignored) for row in result if not row.get(HOLE)],
            [_less(row, ignored) for row in without],
            f"a row with a NULL {column.name} changes the result; it should be left out",
        )


def _empty(con: Connection, call: Call, expected: Rows) -> None:
    exempt = [table.name for table in call.function.tables if MayBeEmpty in table.hint.markers]
    for name in (name for name in call.tables if name not in exempt):
        result = _run_unless_refused(con, call.with_table(name, "FROM {} LIMIT 0"))
        _require(result == ([] if name == ROWS else None), f"an empty {name} is not an error")


def _ibis(con: Connection, call: Call, expected: Rows) -> None:
    import ibis

    import crimedb.ibis

    backend = crimedb.ibis.Backend.from_connection(con)
    function = call.function
    owners = {column.name: column.table or ROWS for column in function.columns}
    if function.grouped:
        owners["by"] = function.grouped
    arguments: dict[str, Any] = {}
    for name, sql in call.arguments.items():
        if name in owners:
            helper = f"_crimedb_test_{name}"
            call = call.with_table(
                owners[name], f"SELECT *, {sql} AS {identifier(helper)} FROM {{}}"
            )
            arguments[name] = ibis._[helper]
        else:
            arguments[name] = con.sql(f"SELECT {sql}").to_arrow_table()[0][0].as_py()
    for name, sql in call.tables.items():
        con.execute(f"CREATE OR REPLACE TEMP VIEW ibis_{name} AS {sql}")
    tables = {name: backend.table(f"ibis_{name}") for name in call.tables}
    from_ibis = getattr(crimedb.ibis, function.name)
    if function.is_scalar:
        result = tables[ROWS].select(value=from_ibis(**arguments))
    else:
        result = from_ibis(**tables, **arguments)
    _compare(result.to_pyarrow().to_pylist(), expected, "Ibis gives another result")


CHECKS: dict[str, Callable[[Connection, Call, Rows], None]] = {
    "schema": _schema,
    "row_order": _row_order,
    "by": _by,
    "nulls": _nulls,
    "empty": _empty,
    "ibis": _ibis,
}


def _fetch(con: Connection, sql: str) -> Rows:
    return list(con.execute(sql).to_arrow_table().to_pylist())


def _run_unless_refused(con: Connection, call: Call) -> Rows | None:
    try:
        return _fetch(con, call.sql)
    except duckdb.Error as error:
        if _is_refusal(call, error):
            return None
        raise


def _is_refusal(call: Call, error: duckdb.Error) -> bool:
    """Whether the function meant to give this error."""
    return re.match(rf"{call.function.name}: (?!plugin ')", explain(error)) is not None


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ConformanceError(otherwise)


def _less(row: dict[str, Any], names: set[str]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name not in names}


def _compare(found: Rows, expected: Rows, complaint: str) -> None:
    """The same rows in any order, with floats equal but for rounding."""
    _require(len(found) == len(expected), f"{complaint}: {len(found)} rows, not {len(expected)}")

    def order(row: dict[str, Any]) -> tuple[str, list[float]]:
        floats = [value for value in row.values() if isinstance(value, float) and value == value]
        exact = [value for value in row.values() if not isinstance(value, float)]
        return repr(exact), [float(f"{value:.6g}") for value in floats]

    for one, other in zip(sorted(found, key=order), sorted(expected, key=order), strict=True):
        _require(list(one) == list(other), f"{complaint}: columns {list(one)}, not {list(other)}")
        for name, value in one.items():
            _require(
                _same(value, other[name]), f"{complaint}: {name} {value!r}, not {other[name]!r}"
            )


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        both_nan = math.isnan(one) and math.isnan(other)
        return both_nan or math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=1e-12)
    if isinstance(one, str) and isinstance(other, str) and one != other and one.startswith("{"):
        with contextlib.suppress(ValueError):  # A model's JSON holds floats too.
            return _same(json.loads(one), json.loads(other))
    if isinstance(one, dict) and isinstance(other, dict):
        return _same(list(one.values()), list(other.values())) and list(one) == list(other)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other)
