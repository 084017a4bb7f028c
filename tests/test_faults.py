"""Every function, on awkward variations of its example: an answer or a clear error, in time."""

import contextlib
import math
import re
import threading

import duckdb
import pytest

import crimedb
from crimedb import _jobs
from crimedb._errors import explain
from crimedb._sessions import session_of
from crimedb.testing._example import run_example

with crimedb.connect() as connection:
    FUNCTIONS = session_of(connection).functions

HANG_SECONDS = 90
ODD_COLUMNS = """1 AS "select", 'it''s' AS "Mês ""1"" (x)", 2 AS "a.b c" """
BY_KIND = {
    "all NULL": "if(false, {0}, NULL)",
    "constant": "first({0}) OVER ()",
    "text": "'n/a ' || row_number() OVER ()",
    "overflowing": "1e300 * (1 + row_number() OVER ())",
    "huge": "1e50 * (1 + row_number() OVER ())",
    "a list": "[row_number() OVER ()]",
}
OPTION_VALUES = ["-1", "0", "1e15", "'it''s'", "[]"]


def variations(call):
    for name in call.tables:
        yield f"one row of {name}", call.with_table(name, "FROM {} LIMIT 1")
        yield f"three rows of {name}", call.with_table(name, "FROM {} LIMIT 3")
        yield f"odd names in {name}", call.with_table(name, f"SELECT *, {ODD_COLUMNS} FROM {{}}")
    for column in call.function.columns:
        if column.name in call.arguments:
            for label, change in BY_KIND.items():
                changed = change.format(call.arguments[column.name])
                yield f"{column.name} {label}", call.with_argument(column.name, changed)
    for option in call.function.options:
        for value in OPTION_VALUES:
            yield f"{option.name} := {value}", call.with_argument(option.name, value)


@contextlib.contextmanager
def stopped_if_hanging(con):
    def stop():
        for job in _jobs.running.copy():
            job.cancelled = True
        con.interrupt()

    timer = threading.Timer(HANG_SECONDS, stop)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def fault_in(con, call):
    try:
        with stopped_if_hanging(con):
            result = con.execute(call.sql).to_arrow_table()
    except duckdb.Error as error:
        message = explain(error)
        is_unclear = re.search(
            r"(?i)plugin '|traceback|python exception|internal|interrupt", message
        )
        return message[:300] if is_unclear else None
    own = {column.name for column in call.function.columns_out}.intersection(result.column_names)
    for name in own:
        if any(isinstance(each, float) and math.isnan(each) for each in result[name].to_pylist()):
            return f"{name} holds NaN"
    return None


@pytest.mark.parametrize("name", FUNCTIONS)
def test_awkward_input_gets_an_answer_or_a_clear_error(module_con, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with crimedb.register(module_con.cursor()) as con:
        call = run_example(con, FUNCTIONS[name])
        faults = {label: fault_in(con, changed) for label, changed in variations(call)}
    assert {label: fault for label, fault in faults.items() if fault} == {}
