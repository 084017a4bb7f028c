"""Split a SQL script into statements that know their line and the comments above them."""

import re
from dataclasses import dataclass

import duckdb


@dataclass(frozen=True)
class Statement:
    sql: str
    line: int
    comment: str


def split(script: str) -> list[Statement]:
    # DuckDB's tokenizer counts bytes, skips comments, and knows a semicolon from one in a string.
    encoded = script.encode()
    statements = []
    previous_end, start = 0, None
    for offset in [*(offset for offset, _ in duckdb.tokenize(script)), len(encoded)]:
        if offset < len(encoded) and encoded[offset] != ord(";"):
            start = offset if start is None else start
            continue
        if start is None:
            # The tokenizer gives up at an open quote or comment, which must still be an error.
            start = previous_end + len(_LEADING_COMMENTS.findall(encoded[previous_end:offset])[0])
        if sql := encoded[start:offset].decode().strip():
            line = encoded.count(b"\n", 0, start) + 1
            above = encoded[previous_end:start].decode()
            statements.append(Statement(sql, line, _prose(above, is_first=previous_end == 0)))
        previous_end, start = offset + 1, None
    return statements


_LEADING_COMMENTS = re.compile(rb"\A(?:\s|--[^\n]*)*")


def _prose(above: str, is_first: bool) -> str:
    """The block of comment lines directly above a statement."""
    lines = above.split("\n")[0 if is_first else 1 : -1]
    block: list[str] = []
    while lines and lines[-1].lstrip().startswith("--"):
        block.insert(0, lines.pop().strip().removeprefix("--").removeprefix(" "))
    return "\n".join(block)
