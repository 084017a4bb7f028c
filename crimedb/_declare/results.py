"""How a function declares the columns that it returns."""

import typing
from dataclasses import dataclass
from typing import Any, ClassVar, dataclass_transform

from crimedb._declare.kinds import PYTHON_KINDS, Hint, Kind
from crimedb._errors import PluginError
from crimedb._geometry import Shapes


@dataclass(frozen=True)
class ValuesOf:
    """In `Annotated[Integers, ...]`: positions in a column argument, such as "id".

    The user gets the values at those positions, in their own SQL type.
    """

    argument: str


@dataclass(frozen=True)
class IfLeftOut:
    """In `Annotated`: what a per-row column holds, instead of NULL, on a row that was left out."""

    value: object


@dataclass(frozen=True)
class SqlType:
    """In `Annotated`: any other SQL type. The value is a list or Arrow array, one item a row."""

    name: str


@dataclass_transform(kw_only_default=True)
class Result:
    has_notes: ClassVar[bool] = True
    last_columns: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, notes: bool | None = None) -> None:
        if notes is not None:
            cls.has_notes = notes

    def __init__(self, **columns: Any) -> None:
        vars(self).update(columns)


class PerRow(Result):
    """Subclass this and annotate the columns that the function adds to its input's rows."""


class Summary(Result):
    """Subclass this and annotate the columns of a result that has rows of its own.

    Plain values make one row; arrays make several, with plain values repeated.
    """


@dataclass(frozen=True)
class ResultColumn:
    name: str
    sql_type: str
    kind: Kind | None
    values_of: str | None = None
    if_left_out: object = None
    is_plain: bool = False

    @property
    def is_geometry(self) -> bool:
        return self.sql_type == "GEOMETRY"

    @classmethod
    def read(cls, name: str, annotation: Any) -> "ResultColumn":
        hint = Hint.read(annotation)
        if hint.base is Shapes:
            return cls(name, "GEOMETRY", None)
        kind = hint.marker(Kind) or PYTHON_KINDS.get(hint.base)
        other, source, fill = hint.marker(SqlType), hint.marker(ValuesOf), hint.marker(IfLeftOut)
        sql_type = other.name if other else kind and kind.sql_type
        if not sql_type:
            raise PluginError(
                f"{name} has a type that SQL can't take; use float, int, bool, str, a column type "
                "such as crimedb.Numbers, or Annotated[..., crimedb.SqlType(...)]"
            )
        values_of = source.argument if source else None
        is_plain = hint.base in PYTHON_KINDS and not other and not source
        return cls(
            name, sql_type, None if other else kind, values_of, fill and fill.value, is_plain
        )


def result_columns(result: type[Result]) -> tuple[ResultColumn, ...]:
    hints = typing.get_type_hints(result, include_extras=True)
    del hints["has_notes"], hints["last_columns"]
    hints |= {name: hints.pop(name) for name in result.last_columns}
    if not hints:
        raise PluginError(f"{result.__name__} has no columns; annotate at least one")
    if taken := {"grp", "row", "notes"}.intersection(hints):
        raise PluginError(
            f"the result column {taken.pop()} is the core's; rename it (crimedb.note adds notes)"
        )
    return tuple(ResultColumn.read(name, hint) for name, hint in hints.items())
