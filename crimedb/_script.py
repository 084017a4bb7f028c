"""Split a SQL script into statements that know their line and the comments above them."""

import inspect
import re
from dataclasses import dataclass

import duckdb

_LEADING_COMMENTS = re.compile(rb"\A(?:\s|--[^\n]*)*")


@dataclass(frozen=True)
class Statement:
    """`comment` is the block directly above it; `preamble` is every comment since the last one."""

    sql: str
    line: int
    comment: str = ""
    has_semicolon: bool = True
    preamble: str = ""


def split(script: str, first_line: int = 1) -> list[Statement]:
    # DuckDB's tokenizer counts bytes, skips comments, and knows a semicolon from one in a string.
    encoded = script.encode()
    statements = []
    previous_end, start = 0, None
    line, counted_to = first_line, 0
    for offset in [*(offset for offset, _ in duckdb.tokenize(script)), len(encoded)]:
        if offset < len(encoded) and encoded[offset] != ord(";"):
            start = offset if start is None else start
            continue
        if start is None:
            # The tokenizer gives up at an open quote or comment, which must still be an error.
            start = previous_end + len(_LEADING_COMMENTS.findall(encoded[previous_end:offset])[0])
        if sql := encoded[start:offset].decode().strip():
            line, counted_to = line + encoded.count(b"\n", counted_to, start), start
            above, is_first = encoded[previous_end:start].decode(), previous_end == 0
            comment, preamble = _prose(above, is_first), _comments(above, is_first)
            statements.append(Statement(sql, line, comment, offset < len(encoded), preamble))
        previous_end, start = offset + 1, None
    return statements


def closing_comments(script: str) -> str:
    """The comments after the last semicolon."""
    offsets = [offset for offset, _ in duckdb.tokenize(script)]
    rest = script.encode()[offsets[-1] if offsets else 0 :].decode()
    return _comments(rest, is_first=not offsets) if not offsets or rest[0] == ";" else ""


def is_complete(script: str) -> bool:
    """Whether no statement is left open at the end."""
    statements = split(script)
    if not statements or statements[-1].has_semicolon:
        return True
    # Only after nothing but closed comments is a new semicolon the first token.
    last = statements[-1].sql
    return [offset for offset, _ in duckdb.tokenize(f"{last}\n;")] == [len(last.encode()) + 1]


def _prose(above: str, is_first: bool) -> str:
    """The block of comment lines directly above a statement."""
    lines = above.split("\n")[0 if is_first else 1 : -1]
    block: list[str] = []
    while lines and lines[-1].lstrip().startswith("--"):
        block.insert(0, lines.pop().strip().removeprefix("--").removeprefix(" "))
    return "\n".join(block)


def _comments(between: str, is_first: bool) -> str:
    """The text of the comments between two statements, with their blank lines."""

    def text(comment: re.Match[str]) -> str:
        if comment[1] is not None:
            return comment[1]
        return inspect.cleandoc(re.sub(r"(?m)^ ?\*( |$)", "", comment[2].strip("*")))

    # A comment on the line of the last semicolon is about the statement before.
    own = between if is_first else re.sub(r"\A;?[ \t]*(--.*)?", "", between)
    pattern = r"[ \t]*(?:--+ ?(.*)|/\*((?s:.*?))\*/)"
    return re.sub(pattern, text, own.replace("\r", "")).strip("\n")
