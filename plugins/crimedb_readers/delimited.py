"""Find the separator and the header of a text table, from its first lines."""

import csv
import gzip
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, cast

import crimedb
from crimedb_readers import copies, header

SEPARATORS = ",;\t|"
SAMPLE_CHARACTERS = 2**17
SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Dialect:
    """All that DuckDB must be told. It skips `lines_above`, and then any header row."""

    separator: str
    lines_above: int
    has_header: bool
    is_gzipped: bool
    names: tuple[str, ...]
    unnamed: frozenset[str]


def examine(
    path: Path,
    sheet: str | None,
    separator: str | None,
    header_row: int | None,
    encoding: str | None,
) -> tuple[Path, Dialect]:
    """The file for DuckDB to read in this one's place, and how."""
    is_workbook = path.suffix.lower() in copies.WORKBOOKS
    text = copies.sheet_as_csv(path, sheet) if is_workbook else path
    encoding = None if is_workbook else encoding
    try:
        with _opened(text, encoding, newline="") as file:
            lines = file.readlines(SAMPLE_CHARACTERS)
            is_uneven = isinstance(file.newlines, tuple) or any(map(_is_spaces, lines))
        if encoding or is_uneven:
            with _opened(text, encoding, newline=None) as file:
                text = copies.text_copy("\n" if _is_spaces(line) else line for line in file)
    except UnicodeError:
        raise crimedb.InputError(
            f"{path.name!r} is not {encoding or 'UTF-8'} text; give its encoding, such as "
            "'cp1252' or 'utf-16', or save it as CSV UTF-8"
        ) from None
    except (OSError, EOFError, LookupError) as error:
        raise crimedb.InputError(f"can't read {path.name!r} ({error}); check it") from None

    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise crimedb.InputError("separator must be one character, such as ';' or chr(9)")
    parsed = {
        each: _rows(lines, each) for each in ("," if is_workbook else separator or SEPARATORS)
    }
    separator = max(parsed, key=lambda each: _evenness(parsed[each]))
    starts, rows = list(parsed[separator]), list(parsed[separator].values())
    if not any(map(any, rows)):
        raise crimedb.InputError(f"{path.name!r} is empty; export it again")
    if header_row is None:
        named, last = header.find(rows)
        if header.is_data(rows[named], rows[last + 1 :]):
            found = "only numbers" if all(map(header.NUMERIC.fullmatch, rows[named])) else "data"
            raise crimedb.InputError(
                f"{path.name!r} has {found} where its header should be, in row {named + 1}; "
                "give header_row, or 0 for none"
            )
    elif header_row > len(rows):
        raise crimedb.InputError(f"header_row is past the end of {path.name!r}; count from 1")
    else:
        named = last = max(header_row - 1, 0)
    titles = rows[named] if header_row != 0 else [""] * len(rows[0])
    width = _usual_width(rows[last:])
    if any(any(row[len(titles) :]) for row in rows[last:] if len(row) == width):
        raise crimedb.InputError(
            f"{path.name!r} has {width} cells in its rows but {len(titles)} in its header; name "
            "every column, or give the true separator or header_row"
        )
    # Some programs end each row but the header with a separator.
    titles = titles + [""] * (width - len(titles))
    names = header.distinct_names(titles)
    unnamed = frozenset(name for name, title in zip(names, titles, strict=True) if not title)
    is_gzipped = text.suffix.lower() == ".gz"
    return text, Dialect(separator, starts[last], header_row != 0, is_gzipped, names, unnamed)


def _opened(path: Path, encoding: str | None, newline: str | None) -> TextIO:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return cast(TextIO, opener(path, "rt", encoding=encoding or "utf-8-sig", newline=newline))


def _is_spaces(line: str) -> bool:
    return re.fullmatch(r" +\r?\n?", line) is not None


def _rows(lines: list[str], separator: str) -> dict[int, list[str]]:
    """The first rows, by the number of lines above each."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: dict[int, list[str]] = {}
    start = 0
    try:
        for row in reader:
            rows[start] = [" ".join(cell.split()) for cell in row]
            start = reader.line_num
            if len(rows) == SAMPLE_ROWS:
                break
    except csv.Error:  # A cell too long for Python, such as a polygon's text, suits DuckDB.
        pass
    return rows


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _evenness(rows: dict[int, list[str]]) -> tuple[int, int]:
    """The right separator splits the most rows, the header included, into equally many cells."""
    width = _usual_width(list(rows.values()))
    return (sum(len(row) == width for row in rows.values()) if width > 1 else 0), width
