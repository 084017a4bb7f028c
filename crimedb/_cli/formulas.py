"""Keep a spreadsheet from running a CSV file's text as a formula, by putting a quote before it."""

import re

from duckdb.sqltypes import DuckDBPyType

FORMULA, PLAIN_NUMBER = r"^(\s*[-+=@]|[\t\r])", r"[-+]?\d*\.?\d+"
TEXT_TYPES = ("varchar", "enum", "union", "blob", "variant")


def guarded_cell(sql: str, kind: DuckDBPyType) -> str:
    """SQL for a cell, given the type of the column that it comes from."""
    if kind.id not in TEXT_TYPES:
        return sql
    return (
        f"if(regexp_matches({sql}, '{FORMULA}') AND NOT regexp_full_match({sql}, "
        f"'{PLAIN_NUMBER}'), chr(39) || {sql}, {sql})"
    )


def guarded_name(name: str) -> str:
    is_formula = re.match(FORMULA, name) and not re.fullmatch(PLAIN_NUMBER, name)
    return f"'{name}" if is_formula else name
