"""The shell's language: SQL statements, and commands that begin with a dot."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

import duckdb

from crimedb import _script
from crimedb._cli import help, output
from crimedb._cli.execution import Runner, StatementError
from crimedb._errors import Error, InputError
from crimedb._files import read_text

MAX_DEPTH = 20
_COMMAND = re.compile(r"^[ \t]*\.([A-Za-z]+)(.*)$", re.MULTILINE)


class Quit(Exception):  # noqa: N818 (it is no error)
    """The user asked to leave."""


class Shell:
    def __init__(
        self, con: duckdb.DuckDBPyConnection, style: str, runner: Runner | None = None
    ) -> None:
        self.con = con
        self._runner = runner or Runner(con, style)
        self._times = False
        self._depth = 0
        self.commands: dict[str, tuple[Callable[[str], None], str, str]] = {
            "help": (self._help, "[FUNCTION]", "Show this list, or a function's help"),
            "functions": (self._functions, "", "List crimedb's functions"),
            "tables": (self._tables, "", "List the tables and views"),
            "read": (self._read, "FILE", "Run a script"),
            "timer": (self._timer, "[on|off]", "Show how long each statement takes"),
            "format": (self._format, "|".join(output.FORMATS), "Choose how results are printed"),
            "quit": (self._quit, "", "Leave, as Ctrl-D does"),
        }

    def run(self, text: str, origin: str | None = None) -> None:
        """Stop at the first error. It names the line if the text has an `origin`, even ""."""
        # DuckDB would drop whatever follows a NUL. Surrogates stand for bytes that aren't UTF-8.
        if stray := re.search(r"[\0\ud800-\udfff]", text):
            place = _place(origin, text.count("\n", 0, stray.start()) + 1)
            raise StatementError(place, InputError("this is not UTF-8 text; save it as UTF-8"))
        start = 0
        for command in _COMMAND.finditer(text):
            if not _script.is_complete(text[start : command.start()]):
                continue
            self._run_sql(text, start, command.start(), origin)
            start = command.end()
            try:
                self._run_command(command[1].lower(), _argument(command[2]))
            except Error as error:
                line = text.count("\n", 0, start) + 1
                raise StatementError(_place(origin, line), error) from None
        self._run_sql(text, start, len(text), origin)

    def run_to_end(self, text: str, origin: str) -> None:
        """Run a script in which `.quit` ends only the script."""
        with contextlib.suppress(Quit):
            self.run(text, origin)

    def _run_sql(self, text: str, start: int, end: int, origin: str | None) -> None:
        for statement in _script.split(text[start:end], text.count("\n", 0, start) + 1):
            started = time.perf_counter()
            self._runner.run(statement, _place(origin, statement.line), is_typed=origin is None)
            if self._times:
                print(f"Time: {time.perf_counter() - started:.3f} s")
        self._runner.remark(_script.closing_comments(text[start:end]))

    def _run_command(self, name: str, argument: str) -> None:
        name = "quit" if name == "exit" else name
        if name not in self.commands:
            raise InputError(f"there is no command .{name}; .help lists them")
        self.commands[name][0](argument)

    def _help(self, function: str) -> None:
        if function:
            print(help.function_help(self.con, function))
            return
        for name, (_, argument, purpose) in self.commands.items():
            print(f"{f'.{name} {argument}':34}{purpose}")
        print("\nEnd SQL with a semicolon. Tab completes names, and Ctrl-C cancels a query.")

    def _functions(self, _: str) -> None:
        print(help.function_list(self.con))

    def _tables(self, _: str) -> None:
        listing = """
            SELECT concat_ws('.', nullif(nullif(database, current_database()), 'temp'),
                             nullif(schema, 'main'), name) AS name,
                   array_to_string(column_names, ', ') AS columns
            FROM (SHOW ALL TABLES)"""
        self._runner.run(_script.Statement(listing, 1), is_typed=True)

    def _read(self, name: str) -> None:
        if self._depth == MAX_DEPTH:
            raise InputError(f".read is nested {MAX_DEPTH} deep; does {name} read itself?")
        if not name:
            raise InputError(".read needs a file, as in .read study.sql")
        path = Path(os.path.expanduser(name.strip("'\"")))  # noqa: PTH111 (Path's fails on ~draft)
        self._depth += 1
        try:
            self.run(read_text(path), path.name)
        finally:
            self._depth -= 1

    def _timer(self, state: str) -> None:
        if state.lower() not in ("", "on", "off"):
            raise InputError(".timer takes on or off")
        self._times = state.lower() == "on" if state else not self._times

    def _format(self, style: str) -> None:
        if style.lower() not in output.FORMATS:
            raise InputError(f".format takes one of {', '.join(output.FORMATS)}")
        self._runner.style = style.lower()

    def _quit(self, _: str) -> None:
        raise Quit


def _argument(rest_of_line: str) -> str:
    return re.sub(r"\s--\s.*", "", rest_of_line).strip().removesuffix(";").rstrip()


def _place(origin: str | None, line: int) -> str:
    return "" if origin is None else f"{origin}{', ' * bool(origin)}line {line}"
