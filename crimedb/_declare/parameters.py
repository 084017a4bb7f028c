"""Read a function's signature as tables, columns and options."""

import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from crimedb._declare.kinds import POINT, PYTHON_KINDS, SHAPE, VALUE, ColumnOf, Hint, Kind, Values
from crimedb._declare.options import is_option_type
from crimedb._declare.query import Column, GeometryColumn, Relation
from crimedb._declare.tables import AnyOrder, Frame, Table
from crimedb._errors import PluginError
from crimedb._geometry import Points, Shapes
from crimedb._weights import EdgeTable, Weights

REQUIRED: Any = inspect.Parameter.empty
ANY_COLUMN = Kind("a column")
GEOMETRY_COLUMN = Kind("a geometry column", conversion=SHAPE.conversion)
GEOMETRY_KINDS = (POINT, SHAPE, GEOMETRY_COLUMN)
_CLASS_KINDS: dict[object, Kind] = {
    GeometryColumn: GEOMETRY_COLUMN,
    Points: POINT,
    Shapes: SHAPE,
    Values: VALUE,
    Column: ANY_COLUMN,
}


@dataclass(frozen=True)
class Parameter:
    name: str
    hint: Hint
    default: Any

    @property
    def required(self) -> bool:
        return self.default is REQUIRED


@dataclass(frozen=True)
class OptionParameter(Parameter):
    """A constant."""


@dataclass(frozen=True)
class ColumnParameter(Parameter):
    """An expression over a table, or one of a table's fixed columns."""

    table: str
    kind: Kind
    is_fixed: bool = False


@dataclass(frozen=True)
class TableParameter(Parameter):
    fixed_columns: tuple[ColumnParameter, ...] = ()

    @property
    def is_numbered(self) -> bool:
        return not self.is_weights and AnyOrder not in self.hint.markers

    @property
    def is_weights(self) -> bool:
        return self.hint.base is Weights

    @property
    def is_frame(self) -> bool:
        return self.hint.base is Frame


def table_parameters(python: Callable[..., Any]) -> list[Parameter]:
    parameters: list[Parameter] = []
    open_table = None
    for name, hint, default in _signature(python):
        if isinstance(hint.base, type) and issubclass(hint.base, Table | Weights | Relation):
            table = TableParameter(name, hint, default, _fixed_columns(name, hint.base))
            can_be_absent = table.fixed_columns and not table.is_weights and default is None
            if not (table.required or can_be_absent):
                raise PluginError(f"the table {name} has a default; remove it")
            open_table = open_table if table.fixed_columns else name
            parameters.append(table)
        elif kind := _column_kind(hint):
            owner = _owner(name, hint, parameters) or open_table
            if owner is None:
                raise PluginError(f"the column {name} has no table; put a crimedb.Table before it")
            if default is not REQUIRED and default is not None:
                raise PluginError(f"the column {name} has a default; only None can be one")
            parameters.append(ColumnParameter(name, hint, default, owner, kind))
        elif is_option_type(hint):
            if default is None and not (hint.optional or hint.base is Any):
                raise PluginError(f"{name} has the default None; add `| None` to its type")
            parameters.append(OptionParameter(name, hint, default))
        else:
            raise PluginError(
                f"{name} has a type that SQL can't give; use crimedb.Table, a column type such as "
                "crimedb.Numbers, or int, float, bool, str, Literal or list for an option"
            )
    return parameters


def scalar_parameters(python: Callable[..., Any]) -> list[Parameter]:
    parameters: list[Parameter] = []
    for name, hint, default in _signature(python):
        kind = hint.marker(Kind) or PYTHON_KINDS.get(hint.base)
        if kind is None or kind.sql_type is None:
            raise PluginError(
                f"{name} has a type that a scalar function can't take; use float, int, bool, str, "
                "date or datetime, or a column type such as crimedb.Numbers"
            )
        parameters.append(ColumnParameter(name, hint, default, "", kind))
    if not parameters:
        raise PluginError("it takes no arguments; give it at least one")
    return parameters


def type_hints(annotated: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(annotated, include_extras=True)
    except NameError as error:
        raise PluginError(
            f"a type hint can't be read ({error}); define that type at the top of the module"
        ) from None


def _signature(python: Callable[..., Any]) -> list[tuple[str, Hint, Any]]:
    hints = type_hints(python)
    found = []
    for name, parameter in inspect.signature(python).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise PluginError(f"SQL can't pass {name} by name; make it an ordinary parameter")
        if name not in hints:
            raise PluginError(f"{name} has no type hint; add one, such as crimedb.Numbers or int")
        found.append((name, Hint.read(hints[name]), parameter.default))
    return found


def _owner(name: str, hint: Hint, earlier: list[Parameter]) -> str | None:
    wanted = hint.marker(ColumnOf)
    if wanted is None:
        return None
    for table in earlier:
        if isinstance(table, TableParameter) and table.name == wanted.table:
            stand_ins = [None, *(column.name for column in table.fixed_columns)]
            if wanted.otherwise in stand_ins and not table.is_weights:
                return table.name
    raise PluginError(
        f"the column {name} has {wanted}; name a table before it, and one of that table's fixed "
        "columns if any"
    )


def _column_kind(hint: Hint) -> Kind | None:
    return hint.marker(Kind) or _CLASS_KINDS.get(hint.base)


def _fixed_columns(table: str, declared: type) -> tuple[ColumnParameter, ...]:
    if declared in (Frame, Relation):
        return ()
    columns = []
    for name, annotation in type_hints(EdgeTable if declared is Weights else declared).items():
        hint = Hint.read(annotation)
        kind = _column_kind(hint)
        if name in ("name", "n_dropped", "positions"):
            raise PluginError(f"{table}.{name} would hide a part of crimedb.Table; rename it")
        if kind is None:
            raise PluginError(f"{table}.{name} needs a column type, such as crimedb.Numbers")
        default = None if hint.optional else REQUIRED
        columns.append(ColumnParameter(name, hint, default, table, kind, is_fixed=True))
    return tuple(columns)
