"""The types of column that a function can take or return."""

import datetime
import types
import typing
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from crimedb._errors import InputError

Marker = TypeVar("Marker")
DATE_REMEDY = "read the file with read_table, convert it with strptime, or make it NULL"


@dataclass(frozen=True)
class Kind:
    """How a column crosses between SQL and Python.

    Attributes:
        noun: What its values must be, for messages.
        sql_type: Its type in a result, or None if it can't be in one.
        conversion: SQL that converts `{0}`, giving NULL for a value that doesn't fit.
        remedy: What to do about such a value.
    """

    noun: str
    sql_type: str | None = None
    conversion: str = "{0}"
    remedy: str = "correct it or make it NULL"

    def __reduce__(self) -> str:
        """Kinds are compared by identity, so they are pickled by name."""
        return next(name for name, value in globals().items() if value is self)


NUMBER = Kind("a number", "DOUBLE", "TRY_CAST({0} AS DOUBLE)")
INTEGER = Kind(
    "a whole number",
    "BIGINT",
    "CASE WHEN TRY_CAST({0} AS DOUBLE) = TRY_CAST({0} AS BIGINT) THEN TRY_CAST({0} AS BIGINT) END",
)
BOOLEAN = Kind(
    "true or false",
    "BOOLEAN",
    "CASE WHEN coalesce(TRY_CAST({0} AS DOUBLE) IN (0, 1), true) THEN TRY_CAST({0} AS BOOLEAN) END",
)
TEXT = Kind("text", "VARCHAR", "CASE WHEN NOT _crimedb_missing({0}) THEN CAST({0} AS VARCHAR) END")
DATE = Kind("a date", "DATE", "_crimedb_dated({0}, TRY_CAST({0} AS DATE))", DATE_REMEDY)
TIMESTAMP = Kind(
    "a time", "TIMESTAMP", "_crimedb_dated({0}, TRY_CAST({0} AS TIMESTAMP))", DATE_REMEDY
)
KEY = Kind("a key", conversion="_crimedb_key({0})")
ID = Kind("an id", conversion="_crimedb_key({0})")
POINT = Kind("a location", conversion="_crimedb_geometry({0})")
VALUE = Kind("a value")
SHAPE = Kind("a geometry", conversion="_crimedb_geometry({0})")

Numbers: TypeAlias = Annotated[NDArray[np.float64], NUMBER]
Integers: TypeAlias = Annotated[NDArray[np.int64], INTEGER]
Booleans: TypeAlias = Annotated[NDArray[np.bool_], BOOLEAN]
Texts: TypeAlias = Annotated[NDArray[np.object_], TEXT]
Dates: TypeAlias = Annotated[NDArray[np.datetime64], DATE]
Timestamps: TypeAlias = Annotated[NDArray[np.datetime64], TIMESTAMP]
# Arrow arrays of int64 or of text, whatever the SQL type. Keys can repeat; ids can't.
Keys: TypeAlias = Annotated[Any, KEY]
Ids: TypeAlias = Annotated[Any, ID]

PYTHON_KINDS: dict[object, Kind] = {
    float: NUMBER,
    int: INTEGER,
    bool: BOOLEAN,
    str: TEXT,
    datetime.date: DATE,
    datetime.datetime: TIMESTAMP,
}


@dataclass(frozen=True)
class Values:
    """A column of any SQL type.

    Attributes:
        array: An Arrow array.
        name: The column's name, for a heading; the parameter's if it was given an expression.
    """

    array: Any
    name: str

    def take(self, rows: NDArray[np.integer[Any]]) -> "Values":
        return Values(self.array.take(rows), self.name)

    def as_times(self) -> NDArray[np.float64]:
        """Dates, times or numbers as points on one line. Text is refused: '10' sorts before '9'."""
        from pyarrow import types as arrow

        kinds = (
            arrow.is_date,
            arrow.is_timestamp,
            arrow.is_integer,
            arrow.is_floating,
            arrow.is_decimal,
        )
        if not any(is_kind(self.array.type) for is_kind in kinds):
            raise InputError(
                f"{self.name} must be a date or a number, so that its order is certain; convert "
                "it, as strptime(month, '%Y-%m') does"
            )
        return np.asarray(self.array.to_numpy(zero_copy_only=False), dtype=float)


@dataclass(frozen=True)
class ColumnOf:
    """In `Annotated`: the table that a column is an expression over, if not the one before it.

    Attributes:
        otherwise: The fixed column of that table which stands in when the call gives none.
    """

    table: str
    otherwise: str | None = None


class KeepMissing:
    """In `Annotated`: rows where this column is missing reach the function too."""


class RefuseMissing:
    """In `Annotated`: a row where this column is missing is an error."""


@dataclass(frozen=True, kw_only=True)
class Range:
    """In `Annotated`: the values that a numeric option or column may take."""

    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None

    def excludes(self, values: Any) -> Any:
        outside = np.zeros(np.shape(values), dtype=bool)
        for bound, beyond in (
            (self.at_least, np.less),
            (self.above, np.less_equal),
            (self.at_most, np.greater),
            (self.below, np.greater_equal),
        ):
            if bound is not None:
                outside |= beyond(values, bound)
        return outside

    def __str__(self) -> str:
        bounds = {name: bound for name, bound in vars(self).items() if bound is not None}
        return " and ".join(f"{name.replace('_', ' ')} {bound:,}" for name, bound in bounds.items())


Amounts: TypeAlias = Annotated[Numbers, Range(at_least=0)]


@dataclass(frozen=True)
class Hint:
    """A type hint with `| None` and `Annotated` peeled off."""

    base: Any
    markers: tuple[object, ...] = ()
    optional: bool = False

    @classmethod
    def read(cls, hint: Any) -> "Hint":
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if origin is Annotated:
            inner = cls.read(arguments[0])
            return cls(inner.base, inner.markers + arguments[1:], inner.optional)
        if origin in (typing.Union, types.UnionType) and type(None) in arguments:
            others = [argument for argument in arguments if argument is not type(None)]
            inner = cls.read(others[0]) if len(others) == 1 else cls(hint)
            return cls(inner.base, inner.markers, optional=True)
        return cls(hint)

    def marker(self, wanted: type[Marker]) -> Marker | None:
        return next((marker for marker in self.markers if isinstance(marker, wanted)), None)
