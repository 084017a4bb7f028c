"""Run statements for a person at a terminal: progress, results, and errors without a traceback."""

import contextlib
import re
import sys
import threading
from collections.abc import Iterator

import click
import duckdb

from crimedb import _jobs
from crimedb._cli import markers, output
from crimedb._declare.query import PREFIX
from crimedb._errors import Error, InputError, explain
from crimedb._progress import ProgressLine
from crimedb._script import Statement, split

# DuckDB raises these before any function of ours can, and says nothing of the way out.
HINTS = {
    r"Table function cannot contain subqueries": (
        "Name the subquery first, as in WITH t AS (...) FROM moran(t, ...). For an option's value, "
        "use SET VARIABLE and getvariable."
    ),
    r"Macro \w+\(\) (does not support the supplied|has multiple overloads)": (
        "Give the tables and columns in order, and each option by name, as in seed := 1."
    ),
    r"cannot take NULL list": "If the file's name holds a variable, give it with --set NAME=VALUE.",
    r"give a mapping such as": "With crimedb load, give each entry as --map FIELD=COLUMN.",
}


class StatementError(click.ClickException):
    def __init__(self, place: str, error: Exception) -> None:
        cause = explain(error)
        hints = [hint for pattern, hint in HINTS.items() if re.search(pattern, cause)]
        super().__init__("\n".join([f"{place}: {cause}" if place else cause, *hints]))


class Runner:
    def __init__(self, con: duckdb.DuckDBPyConnection, style: str) -> None:
        self.con = con
        self.style = style
        self._has_printed = False
        # DuckDB measures progress only with its bar on. We draw it, on standard error.
        con.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
        # SQL must not find this program's Python variables as tables.
        con.execute("SET python_enable_replacements = false")

    def run(self, statement: Statement, place: str = "", is_typed: bool = False) -> None:
        """Run and print. A script's results are set apart and headed by their comments."""
        with self.explaining(place):
            self.show(statement, is_typed)

    def show(self, statement: Statement, is_typed: bool) -> None:
        with self.showing_progress():
            result = self.con.sql(statement.sql)
            write = None if result is None else output.start(result, self.style)
        if write is not None:
            if not is_typed:
                self.print_heading(statement)
            self._has_printed = True
            write(sys.stdout)
            sys.stdout.flush()

    def remark(self, comments: str) -> None:
        """Take the comments that no statement follows. Only a report shows them."""

    def print_heading(self, statement: Statement) -> None:
        if self.style != "json" and self._has_printed:
            print()
        if self.style in ("table", "markdown") and (prose := markers.prose(statement.comment)):
            print(prose, end="\n\n")
        self._has_printed = True

    def last_result(self, script: str) -> duckdb.DuckDBPyRelation:
        """Run the statements that lead up to a query, and return that query, not yet run."""
        result = None
        for statement in split(script):
            if result is not None:
                result.fetchall()
            result = self.con.sql(statement.sql)
        if result is None:
            raise InputError("the SQL gives no result; end it with a query, as in FROM counties")
        return result

    @contextlib.contextmanager
    def explaining(self, place: str = "") -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, RuntimeError, Error) as error:
            # DuckDB reports Ctrl-C in several ways, depending on the thread that it reached.
            if isinstance(error, duckdb.InterruptException) or re.search(
                r"^Query interrupted|: interrupted$|(^|: )KeyboardInterrupt", explain(error)
            ):
                raise KeyboardInterrupt from None
            raise StatementError(place, error) from None

    @contextlib.contextmanager
    def showing_progress(self) -> Iterator[None]:
        finished = threading.Event()

        def draw() -> None:
            with contextlib.closing(ProgressLine("query")) as line:
                while not finished.wait(_jobs.POLL_SECONDS / 2):
                    if _jobs.running:  # A function draws a line of its own.
                        line.close()
                    else:
                        percent = self.con.query_progress()
                        line.show(percent / 100 if percent > 0 else None)

        drawing = threading.Thread(target=draw, daemon=True)
        drawing.start()
        try:
            yield
        finally:
            finished.set()
            drawing.join()


@contextlib.contextmanager
def stored(
    con: duckdb.DuckDBPyConnection, result: duckdb.DuckDBPyRelation, name: str = "shown"
) -> Iterator[str]:
    """Run a query once, into a temporary table whose name is given to the block."""
    table = PREFIX + name
    con.register(f"{table}_query", result)
    con.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS FROM {table}_query")
    con.unregister(f"{table}_query")
    yield table
    con.execute(f"DROP TABLE {table}")
