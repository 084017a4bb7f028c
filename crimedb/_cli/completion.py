"""Tab completion of commands, tables, columns, functions, options and their choices."""

import re
import typing
from collections.abc import Iterator
from typing import Literal

import duckdb
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document

from crimedb._cli.shell import Shell
from crimedb._declare.function import Function
from crimedb._sessions import session_of
from crimedb._sql import identifier, literal

# What to match, what to insert, and what it is.
Candidate = tuple[str, str, str]
_TOKENS = re.compile(r"""--[^\n]*|'[^']*'?|"[^"]*"?|(\w*)\s*(\()|(\))""")


class SqlCompleter(Completer):
    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._functions = session_of(shell.con).functions

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        before = document.text_before_cursor
        if path := re.fullmatch(r"\s*\.read\s+(.*)", before):
            yield from PathCompleter(expanduser=True).get_completions(Document(path[1]), event)
            return
        word = re.findall(r"""(?<![\w'"])['"]?\w*\Z|\Z""", before)[0]
        typed = word.lstrip("'\"").lower()
        seen = set()
        for name, text, meaning in self._candidates(
            before[: len(before) - len(word)], document.text
        ):
            fits = name.lower().startswith(typed) and word.startswith("'") <= text.startswith("'")
            if fits and text not in seen:
                seen.add(text)
                yield Completion(text, -len(word), display_meta=meaning)

    def _candidates(self, before: str, whole: str) -> Iterator[Candidate]:
        if before.strip() == ".":
            yield from ((name, name, each[2]) for name, each in self._shell.commands.items())
            return
        if before.lstrip().startswith("."):
            yield from ((name, name, each.plugin) for name, each in self._functions.items())
            return
        function = self._functions.get(_open_call(before))
        option = re.search(r"(\w+)\s*:=\s*\Z", before)
        if function and option and (choices := _choices(function, option[1].lower())):
            yield from ((str(choice), literal(choice), "choice") for choice in choices)
            return
        if function and before.rstrip().endswith(","):
            names = [each.name for each in function.parameters if not each.required]
            for name in names + ["by"] * bool(function.grouped):
                yield name, f"{name} := ", "option"
        is_qualified = before.endswith(".")
        if not is_qualified:
            yield from ((name, f"{name}(", each.plugin) for name, each in self._functions.items())
        for name, each in self._functions.items():
            if not each.is_scalar and re.search(rf"(?i)\b{name}\s*\(", whole):
                yield from ((out.name, out.name, f"column of {name}") for out in each.columns_out)
        try:
            yield from self._from_database(whole, only_names=is_qualified)
        except duckdb.Error:  # A failed transaction answers no query until it is rolled back.
            return

    def _from_database(self, statement: str, only_names: bool) -> Iterator[Candidate]:
        con = self._shell.con
        keywords = dict(con.execute("FROM duckdb_keywords()").fetchall())

        def spelled(name: str) -> str:
            is_plain = (
                re.fullmatch(r"[^\W\d]\w*", name) and keywords.get(name.lower()) != "reserved"
            )
            return name if is_plain else identifier(name)

        tables = con.execute("SELECT name, column_names FROM (SHOW ALL TABLES)").fetchall()
        yield from ((name, spelled(name), "table") for name, _ in tables)
        named = [each for each in tables if re.search(rf"(?i)\b{re.escape(each[0])}\b", statement)]
        for table, columns in named or tables:
            yield from ((name, spelled(name), f"column of {table}") for name in columns)
        if only_names:
            return
        yield from ((word, word.upper(), "") for word in keywords)
        others = con.execute(
            "SELECT DISTINCT function_name FROM duckdb_functions() "
            "WHERE regexp_matches(function_name, '^[a-zA-Z]') "
            "ORDER BY 1"
        ).fetchall()
        yield from ((name, f"{name}(", "DuckDB") for (name,) in others)


def _open_call(before: str) -> str:
    """The function whose brackets the cursor is in."""
    calls: list[str] = []
    for name, opens, closes in _TOKENS.findall(before):
        if opens:
            calls.append(name.lower())
        elif closes and calls:
            calls.pop()
    return calls[-1] if calls else ""


def _choices(function: Function, option: str) -> tuple[object, ...]:
    for each in function.options:
        if each.name == option and typing.get_origin(each.hint.base) is Literal:
            return typing.get_args(each.hint.base)
    return ()
