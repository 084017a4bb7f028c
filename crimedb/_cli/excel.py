"""Write flat rows as an Excel workbook in which text stays text."""

import datetime
import decimal
import math
from pathlib import Path
from typing import Any

import duckdb

from crimedb._cli import output
from crimedb._errors import InputError, check_limit

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS, MAX_DIGITS, FIRST_YEAR = 1_048_575, 16_384, 32_767, 15, 1901
REMEDY = "export it as .csv or .gpkg"


def write(result: duckdb.DuckDBPyRelation, path: Path) -> int:
    import xlsxwriter

    names, size = result.columns, len(result)
    check_limit(size, MAX_ROWS, "or more rows of Excel", REMEDY)
    check_limit(len(names), MAX_COLUMNS, "columns of Excel", REMEDY)
    cells = (_cell(f"#{n}", kind.id) for n, kind in enumerate(result.types, 1))
    result = result.project(", ".join(cells))
    with xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
        sheet = book.add_worksheet()
        formats = {
            datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }
        sheet.set_row(0, None, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, size, len(names) - 1)
        widths = [len(name) + 2 for name in names]
        for column, name in enumerate(names):
            _write_text(sheet, 0, column, name)
        for row, values in enumerate(output.fetch(result), 1):
            for column, value in enumerate(values):
                if value is None or value != value:
                    continue
                widths[column] = max(widths[column], len(text := str(value)))
                if len(text) > MAX_CHARACTERS:
                    raise InputError(
                        f"{names[column]} is longer in row {row} than an Excel cell's "
                        f"{MAX_CHARACTERS:,} characters; leave it out with EXCLUDE, or {REMEDY}"
                    )
                if isinstance(value, bool):
                    sheet.write_boolean(row, column, value)
                elif _is_excel_number(value):
                    sheet.write_number(row, column, value)
                elif isinstance(value, datetime.date) and value.year >= FIRST_YEAR:
                    sheet.write_datetime(row, column, value, formats[type(value)])
                else:
                    _write_text(sheet, row, column, text)
        for column, width in enumerate(widths):
            sheet.set_column(column, column, min(width, 50) + 2)
    return size


def _cell(column: str, kind: str) -> str:
    """Excel has no time zones, and Python would turn an infinite date into 9999-12-31."""
    if "time zone" in kind:
        return f"{column}::VARCHAR"
    if not kind.startswith(("date", "timestamp")):
        return column
    either = f"UNION(moment {kind}, words VARCHAR)"
    return f"if(isinf({column}), {column}::VARCHAR::{either}, {column}::{either})"


def _is_excel_number(value: Any) -> bool:
    """A long id would lose its last digits."""
    if isinstance(value, int | decimal.Decimal):
        return bool(abs(value) < 10**MAX_DIGITS)
    return isinstance(value, float) and math.isfinite(value)


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy such text into the file as markup, unless it comes in parts.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
