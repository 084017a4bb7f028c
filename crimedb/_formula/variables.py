"""A table's columns as a formula sees them: numbers with NaN, or levels with -1 for missing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crimedb import _ids

Floats = NDArray[np.float64]
MANY_LEVELS = 10


@dataclass(frozen=True)
class Levels:
    """A categorical value.

    Attributes:
        doubt: Why it can't serve as one unless the formula says `C()`.
    """

    codes: NDArray[np.integer[Any]]
    names: list[str]
    doubt: str | None = None

    def take(self, rows: NDArray[np.integer[Any]]) -> "Levels":
        return Levels(self.codes.take(rows), self.names, self.doubt)


Value = Floats | Levels


def is_missing(value: Value) -> NDArray[np.bool_]:
    return value.codes < 0 if isinstance(value, Levels) else np.isnan(value)


def level_name(number: float) -> str:
    """The same name for 2 and 2.0, so that a stored model outlives a change of type."""
    return str(int(number)) if float(number).is_integer() else repr(float(number))


def as_levels(value: Value) -> Levels:
    if isinstance(value, Levels):
        return Levels(value.codes, value.names)
    numbers, codes = np.unique(value, return_inverse=True)
    names = [level_name(number) for number in numbers[~np.isnan(numbers)]]
    return Levels(np.where(np.isnan(value), -1, codes), names)


def decode(column: Any) -> Value | None:
    """None for what no model can use, such as geometry or a list."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):  # An ENUM keeps the order of its levels.
        return Levels(
            np.asarray(column.indices.cast(pa.int32()).fill_null(-1)), column.dictionary.to_pylist()
        )
    numeric = (
        types.is_integer,
        types.is_floating,
        types.is_decimal,
        types.is_boolean,
        types.is_null,
    )
    if any(test(kind) for test in numeric):
        return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    if not (types.is_string(kind) or types.is_large_string(kind) or types.is_temporal(kind)):
        return None
    distinct = _ids.distinct(column).drop_null()
    names = [str(each) for each in distinct.to_pylist()]
    doubt = "is a date or time" if types.is_temporal(kind) else _numbers_as_text(names)
    return Levels(_ids.locate(column, distinct), names, doubt)


def _numbers_as_text(names: list[str]) -> str | None:
    """One stray '.' makes a column of numbers read as text, and a factor of it is nonsense."""
    others = [
        name for name in names if not name.strip("-+ ").replace(".", "").replace(",", "").isdigit()
    ]
    if len(names) <= MANY_LEVELS or len(others) > len(names) / 4:
        return None
    return "is text that holds numbers" + (f" and {others[0]!r}" if others else "")
