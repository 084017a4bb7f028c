"""Print a result as a table, Markdown, CSV or JSON."""

import csv
import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TextIO

import duckdb

from crimedb._cli import formulas
from crimedb._errors import counted
from crimedb._sql import identifier

FORMATS = ("table", "csv", "json", "markdown")
TABLE_ROWS = 200
CELL_WIDTH = 60
GEOMETRY_WIDTH = 30
ROWS_PER_FETCH = 10_000
PLAN_COLUMNS = ["explain_key", "explain_value"]
_NUMERIC = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([\d,]+\)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")

Row = tuple[Any, ...]


def start(result: duckdb.DuckDBPyRelation, style: str) -> Callable[[TextIO], None]:
    """Run a query up to its first rows, and return what prints it.

    So a query that fails has printed nothing, and its progress line is gone before output begins.
    """
    if style == "table":
        text = _plan(fetch(result)) if result.columns == PLAN_COLUMNS else table(preview(result))
        return lambda out: print(text, file=out)
    names, types = result.columns, [str(each) for each in result.types]
    if style == "json":
        fields = [f"{identifier(name)} := #{n}" for n, name in enumerate(_distinct(names), 1)]
        rows = fetch(result.project(f"to_json(struct_pack({', '.join(fields)}))::VARCHAR"))
        return lambda out: _write_json(rows, out)
    cells = [_as_text(f"#{n}", sql_type, style == "csv") for n, sql_type in enumerate(types, 1)]
    if style == "csv":
        rows = fetch(result.project(", ".join(map(formulas.guarded_cell, cells, result.types))))
        return lambda out: _write_csv(names, rows, out)
    rows = fetch(result.project(", ".join(cells)))
    return lambda out: _write_markdown(names, types, rows, out)


def _as_text(column: str, sql_type: str, exact: bool) -> str:
    if sql_type in ("DOUBLE", "FLOAT") and not exact:
        # Six digits, but all those before the point.
        return (
            f"CASE WHEN abs({column}) BETWEEN 1e5 AND 1e15 THEN printf('%.0f', {column}) "
            f"ELSE printf('%.6g', {column}) END"
        )
    return f"CAST({column} AS VARCHAR)"


def _distinct(names: Sequence[str]) -> Iterator[str]:
    seen: set[str] = set()
    for name in names:
        while name.lower() in seen:
            name += "_1"
        seen.add(name.lower())
        yield name


def geometry_columns(result: duckdb.DuckDBPyRelation) -> dict[str, str | None]:
    """Each geometry column's name and CRS."""
    found = (re.fullmatch(r"(?s)GEOMETRY(?:\('(.*)'\))?", str(kind)) for kind in result.types)
    return {
        name: match[1] and match[1].replace("''", "'")
        for name, match in zip(result.columns, found, strict=True)
        if match
    }


def fetch(result: duckdb.DuckDBPyRelation) -> Iterator[Row]:
    def rows(batch: list[Row]) -> Iterator[Row]:
        while batch:
            yield from batch
            batch = result.fetchmany(ROWS_PER_FETCH)

    return rows(result.fetchmany(ROWS_PER_FETCH))


def _write_csv(names: list[str], rows: Iterator[Row], out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(formulas.guarded_name, names))
    writer.writerows(rows)


def _write_json(rows: Iterator[Row], out: TextIO) -> None:
    out.write("[")
    for number, (text,) in enumerate(rows):
        # DuckDB writes NaN and Infinity, which JSON lacks.
        if "NaN" in text or "Infinity" in text:
            text = json.dumps(json.loads(text, parse_constant=lambda _: None), ensure_ascii=False)
        out.write(f",\n {text}" if number else text)
    out.write("]\n")


def _write_markdown(names: list[str], types: list[str], rows: Iterator[Row], out: TextIO) -> None:
    def escaped(text: str | None) -> str:
        plain = _one_line(text or "")
        return re.sub(r"[\\|<*`]|(?<=\])\(|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain)

    body = [[escaped(cell) for cell in row] for row in rows]
    print(_layout([escaped(name) for name in names], types, body, "pipe"), file=out)


def _plan(rows: Iterator[Row]) -> str:
    return "\n".join(_one_line(line) for _, plan in rows for line in str(plan).splitlines())


@dataclass(frozen=True)
class Preview:
    """The first rows of a result as text, for people.

    Attributes:
        notes: How many rows have each note, also of the rows that aren't shown. The cells of
            `notes_column` refer to them by number.
    """

    names: list[str]
    types: list[str]
    cells: list[list[str | None]]
    total: int
    notes: Counter[str]
    notes_column: int | None

    def is_numeric(self, column: int) -> bool:
        return _NUMERIC.fullmatch(self.types[column]) is not None


def preview(result: duckdb.DuckDBPyRelation) -> Preview:
    names, types = result.columns, [str(each) for each in result.types]
    has_notes = ("notes", "VARCHAR[]") in zip(names, types, strict=True)
    notes = names.index("notes") if has_notes else None
    texts = [_as_text(f"#{n}", sql_type, exact=False) for n, sql_type in enumerate(types, 1)]
    sentences = "NULL" if notes is None else f"#{notes + 1}"
    # The query runs once. Rows past the first are only counted, by their notes, and stay in DuckDB.
    place = f"#{len(names) + 1}"
    found = (
        result.project("*, row_number() OVER ()")
        .project(
            f"""{place} AS place, {sentences} AS sentences,
            CASE WHEN {place} <= {TABLE_ROWS} THEN [{", ".join(texts)}] END AS texts"""
        )
        .aggregate(
            "min(place) AS place, count(*), sentences, any_value(texts)",
            f"least(place, {TABLE_ROWS + 1}), sentences",
        )
        .order("place")
    )
    counts: Counter[str] = Counter()
    shown: list[list[Any]] = []
    total = 0
    for _, size, said, row in fetch(found):
        total += size
        for sentence in said or []:
            counts[str(sentence)] += size
        if row is not None:
            shown.append([said if column == notes else text for column, text in enumerate(row)])
    marks = {sentence: f"[{number}]" for number, sentence in enumerate(counts, 1)}

    def cell(text: Any, column: int) -> str | None:
        if column == notes:
            return "".join(marks[str(sentence)] for sentence in text or [])
        if text is None:
            return None
        is_geometry = types[column].startswith("GEOMETRY")
        # Text is shown whole, unless it is only there for programs to read.
        is_bulk = is_geometry or types[column] in ("JSON", "BLOB") or text.startswith(("{", "[{"))
        width = GEOMETRY_WIDTH if is_geometry else CELL_WIDTH
        return str(text[: width - 3] + "..." if is_bulk and len(text) > width else text)

    columns = [
        column for column in range(len(names)) if column != notes or counts or len(names) == 1
    ]
    return Preview(
        [names[column] for column in columns],
        [types[column] for column in columns],
        [[cell(row[column], column) for column in columns] for row in shown],
        total,
        counts,
        notes if notes in columns else None,
    )


def table(rows: Preview) -> str:
    """A table for a terminal, with the notes in full below it."""
    body = [[_one_line("NULL" if text is None else text) for text in row] for row in rows.cells]
    lines = [_fitted([_one_line(name) for name in rows.names], rows.types, body)]
    if rows.total > len(body):
        lines.append(f"({len(body)} of {rows.total:,} rows; --format csv gives them all)")
    elif not rows.total:
        lines.append("(no rows)")
    return "\n".join([*lines, *note_lines(rows)])


def note_lines(rows: Preview) -> list[str]:
    return [
        f"[{number}] {_one_line(sentence)} ({counted(count, 'row')})"
        for number, (sentence, count) in enumerate(rows.notes.items(), 1)
    ]


def _fitted(names: list[str], types: list[str], body: list[list[str]]) -> str:
    """Columns that a terminal would wrap go below instead, in blocks with numbered rows."""
    whole = _layout(names, types, body, "simple")
    rule, room = whole.split("\n", 2)[1], shutil.get_terminal_size().columns
    if len(rule) <= room or len(names) == 1 or not sys.stdout.isatty():
        return whole

    def block(start: int, end: int) -> str:
        numbered = [[str(number), *row[start:end]] for number, row in enumerate(body, 1)]
        return _layout(["#", *names[start:end]], ["INTEGER", *types[start:end]], numbered, "simple")

    starts, dashes = [0], rule.split()
    for column in range(1, len(names)):
        if len("  ".join([str(TABLE_ROWS), *dashes[starts[-1] : column + 1]])) > room:
            starts.append(column)
    return "\n\n".join(block(start, end) for start, end in pairwise([*starts, len(names)]))


def _one_line(text: str) -> str:
    """Text that can neither break a row nor send the terminal a command."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def _layout(names: list[str], types: list[str], body: list[list[str]], style: str) -> str:
    from tabulate import tabulate

    align = ["right" if _NUMERIC.fullmatch(sql_type) else "left" for sql_type in types]
    return str(
        tabulate(body, names, style, disable_numparse=True, colalign=align if body else None)
    )
