"""Arrow columns of any type, as numbers to place and as text to read."""

import datetime
import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import crimedb

MISSING = "no data"


def whole(column: Any) -> Any:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column


def is_numeric(column: Any) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return any(check(column.type) for check in checks)


def is_time(column: Any) -> bool:
    return bool(pa.types.is_date(column.type) or pa.types.is_timestamp(column.type))


def numbers(column: Any, argument: str) -> crimedb.Numbers:
    """Floats, with NaN for NULL."""
    if not is_numeric(column):
        raise crimedb.InputError(f"{argument} must hold numbers; cast it, as in {argument}::DOUBLE")
    floats = whole(column).cast(pa.float64(), safe=False)
    return np.array(floats.to_numpy(zero_copy_only=False))


def positions(column: Any, argument: str) -> Any:
    """Numbers or times, for an axis."""
    if is_time(column):
        zoned = getattr(column.type, "tz", None)
        return whole(pc.local_timestamp(column) if zoned else column).to_numpy(zero_copy_only=False)
    if not is_numeric(column):
        raise crimedb.InputError(
            f"{argument} must hold numbers or times; convert it, as in strptime(month, '%Y-%m')"
        )
    return numbers(column, argument)


def number_text(number: float, digits: int = 3) -> str:
    """So many significant digits, but all those before the point."""
    if math.isnan(number):
        return MISSING
    if number and not 1e-6 <= abs(number) < 1e15:
        return f"{number:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(number) or 1)))
    text = f"{number + 0.0:,.{decimals}f}"
    return (text.rstrip("0").rstrip(".") if decimals else text).replace("-", "\N{MINUS SIGN}")


def text(value: Any, is_name: bool = False) -> str:
    """One value. A name, such as a year or a code, gets no thousands separator."""
    match value:
        case None:
            return MISSING
        case bool():
            return str(value).lower()
        case pa.MonthDayNano():
            rest = datetime.timedelta(value.days, microseconds=value.nanoseconds // 1000)
            return f"{value.months} months, " * bool(value.months) + str(rest)
        case dict():
            return ", ".join(text(part, is_name) for part in value.values())
        case list():
            return ", ".join(text(part, is_name) for part in value)
        case datetime.datetime():
            return f"{value:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
        case _ if hasattr(value, "as_integer_ratio"):
            # Four digits need no separator, and may be a year.
            is_plain = value == value and value == int(value) and (is_name or 0 <= value < 10_000)
            return str(int(value)) if is_plain else number_text(float(value), 4)
    return str(value)


def texts(column: Any, is_name: bool = False) -> list[str]:
    return [text(value, is_name) for value in column.to_pylist()]


def heading(name: str) -> str:
    words = name.replace("_", " ")
    return words if name.startswith("p_") else words[:1].upper() + words[1:]


def levels(column: Any, keep_order: bool = False) -> tuple[list[str], crimedb.Integers]:
    """The distinct values as text, and each row's place among them, which is -1 for NULL.

    They ascend, an ENUM in its own order. With `keep_order`, text comes as it first appears.
    """
    column = whole(column)
    if pa.types.is_struct(column.type):
        return _struct_levels(column, keep_order)
    unfit = (pa.types.is_nested, pa.types.is_interval, pa.types.is_binary, pa.types.is_large_binary)
    if any(check(column.type) for check in unfit):
        raise crimedb.InputError(
            "a list, interval or geometry can't name a colour or a panel; make it a number or text"
        )
    if pa.types.is_dictionary(column.type):
        keys, spell = column.indices, column.dictionary.take
    else:
        keys, spell = column, lambda distinct: distinct
    if pa.types.is_null(keys.type):
        return [], np.full(len(column), -1)
    if keep_order and (pa.types.is_string(keys.type) or pa.types.is_large_string(keys.type)):
        distinct = pc.unique(keys).drop_null()
        places = crimedb.locate(keys, distinct).astype(np.int64)
    else:
        distinct, places = crimedb.encode(keys)
    return texts(spell(distinct), is_name=True), places


def groups(column: Any, keep_order: bool = False) -> tuple[list[str], crimedb.Integers]:
    """As `levels`, but NULL is a group like any other."""
    names, places = levels(column, keep_order)
    if (places < 0).any():
        return [*names, "(missing)"], np.where(places < 0, len(names), places)
    return names, places


def _struct_levels(column: Any, keep_order: bool) -> tuple[list[str], crimedb.Integers]:
    names, places = zip(*(groups(part, keep_order) for part in column.flatten()), strict=True)
    distinct, combined = np.unique(np.column_stack(places), axis=0, return_inverse=True)
    return [
        ", ".join(part[place] for part, place in zip(names, row, strict=True)) for row in distinct
    ], combined
