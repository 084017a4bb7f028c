"""Tell a table's header from the titles above it and the data below."""

import re

from crimedb_readers.numbers import BLANKS

Row = list[str]

NUMERIC = re.compile(r"[-+]?\d[-\d.,/: ]*")
UNIT = re.compile(r"\(.*\)|\[.*\]|[-%$£€]")
DATE = re.compile(r"\d+([-/.])\d\d?\1\d+")
# What stands for a number and is no name or unit: <5, .5, 12%, 1e-04, or a word for none.
STAND_IN = re.compile(
    r"[<>~$£€ ]*[-+]?\.?\d[\d.,]*(e[-+]\d+)? ?[%+*]?|\*+|x|\[[cx]\]"
    r"|\(?(blank|missing|none|suppressed|unknown|not \w+)\)?",
    re.IGNORECASE,
)
MOST_HEADER_ROWS = 6


def find(rows: list[Row]) -> tuple[int, int]:
    """The position of the row that names the columns, and that of the header's last row."""
    filled = [{at for at, cell in enumerate(row) if cell} for row in rows]
    fullest = max(map(len, filled))
    leftmost = min(set().union(*filled))
    # An index column's name is often blank, while a title fills the first cell and little else.
    named = next(
        number
        for number, cells in enumerate(filled)
        if cells and len(cells | {leftmost}) > fullest / 2
    )
    numeric = _numeric_columns(rows[named + 1 :])
    if not numeric:
        return named, named
    for number in range(named + 1, min(named + MOST_HEADER_ROWS, len(rows))):
        if len(filled[number]) > fullest / 2 and _has_number(rows[number]):
            break
        if len(filled[number]) > len(filled[named]) and numeric <= filled[number]:
            if not (numeric - {leftmost} or numeric) & _worded(rows[number]):
                break
            named = number
    below = rows[named + 1] if named + 1 < len(rows) else []
    if not any(below) or _has_number(below) or _has_negative(below):
        return named, named
    is_withheld = not _worded(below) and any(map(STAND_IN.fullmatch, below))
    is_units = not is_withheld and all(UNIT.fullmatch(cell) for cell in below if cell)
    measures = numeric - {leftmost}
    # With text where the others have text, it may well be data.
    texts = set().union(*map(_worded, rows[named + 2 :])) - numeric
    described = {at for at in filled[named + 1] if below[at].lower() not in BLANKS}
    is_descriptions = (
        measures <= described
        and bool(measures & _worded(below))
        and not filled[named + 1] & {leftmost, *texts}
    )
    return named, named + (is_units or is_descriptions)


def is_data(row: Row, below: list[Row]) -> bool:
    """Whether a header is really the first record. Years or days can head columns of counts."""
    if all(map(NUMERIC.fullmatch, row)):
        return True
    numeric = _numeric_columns(below)
    if not numeric or not numeric <= _numeric_columns([row]):
        return False
    return any(
        DATE.match(cell) and DATE.match(other) if at in numeric else cell and cell == other
        for record in below
        if record != row
        for at, (cell, other) in enumerate(zip(row, record, strict=False))
    )


def distinct_names(titles: Row) -> tuple[str, ...]:
    """Blank titles become `column3`, and repeated ones `Persons_2`."""
    names: dict[str, str] = {}
    given = {title.lower() for title in titles}
    for position, title in enumerate(titles, 1):
        name = base = title or f"column{position}"
        copy = 1
        while name.lower() in names or (name != title and name.lower() in given):
            copy += 1
            name = f"{base}_{copy}"
        names[name.lower()] = name
    return tuple(names.values())


def _worded(row: Row) -> set[int]:
    """The cells that could name or describe a column."""
    return {
        at
        for at, cell in enumerate(row)
        if cell and not (cell.lower() in BLANKS or STAND_IN.fullmatch(cell))
    }


def _has_number(row: Row) -> bool:
    return any(NUMERIC.fullmatch(cell) for cell in row)


def _has_negative(row: Row) -> bool:
    """Brackets hold a negative number, unless they number the columns as (1), (2), (3)."""
    inside = [cell[1:-1] for cell in row if cell.startswith("(") and NUMERIC.fullmatch(cell[1:-1])]
    is_numbering = len(inside) > 1 and inside == [str(n + 1) for n in range(len(inside))]
    return bool(inside) and not is_numbering


def _numeric_columns(rows: list[Row]) -> set[int]:
    """The columns that hold numbers or dates in the last rows, which are surely data."""
    last = [row for row in rows if any(row)][-3:]
    found = [{at for at, cell in enumerate(row) if NUMERIC.fullmatch(cell)} for row in last]
    return set().union(*found)
