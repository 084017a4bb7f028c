"""The decorators, and the `Function` that every interface is derived from."""

import functools
import inspect
import re
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from crimedb._declare.kinds import ID, Hint, Kind
from crimedb._declare.parameters import (
    ANY_COLUMN,
    GEOMETRY_COLUMN,
    GEOMETRY_KINDS,
    ColumnParameter,
    OptionParameter,
    Parameter,
    TableParameter,
    scalar_parameters,
    table_parameters,
    type_hints,
)
from crimedb._declare.query import Query, Relation
from crimedb._declare.results import PerRow, Result, ResultColumn, result_columns
from crimedb._declare.tables import MayBeEmpty
from crimedb._errors import PluginError
from crimedb._sql import literal

Python = TypeVar("Python", bound=Callable[..., Any])
Shortcut = Callable[..., tuple[Any, Any] | None]
_MARK = "__crimedb_declaration__"
CRS_OPTION = OptionParameter("crs", Hint(str, optional=True), None)


@dataclass(frozen=True)
class _Wishes:
    scalar: bool
    by: str | bool = True
    rows_of: str | None = None
    groups_share: bool = False
    shortcut: Shortcut | None = None


@overload
def table_function(python: Python, /) -> Python: ...
@overload
def table_function(
    *,
    by: str | bool = True,
    rows_of: str | None = None,
    groups_share: bool = False,
    shortcut: Shortcut | None = None,
) -> Callable[[Python], Python]: ...
def table_function(
    python: Python | None = None,
    /,
    *,
    by: str | bool = True,
    rows_of: str | None = None,
    groups_share: bool = False,
    shortcut: Shortcut | None = None,
) -> Python | Callable[[Python], Python]:
    """Declare a SQL table function. The Python function itself is left as it is.

    Args:
        by: The table that `by :=` groups, if not the first; False for no `by`.
        rows_of: The table whose rows a `PerRow` result extends, if not the first.
        groups_share: Whether one group's result can depend on the other groups' rows.
        shortcut: Does many groups in one go, where Python's cost for each would outweigh the work.
    """

    def mark(declared: Python) -> Python:
        setattr(declared, _MARK, _Wishes(False, by, rows_of, groups_share, shortcut))
        return declared

    return mark if python is None else mark(python)


def scalar_function(python: Python, /) -> Python:
    """Declare a SQL scalar function, over plain values or, faster, over column types."""
    setattr(python, _MARK, _Wishes(scalar=True))
    return python


@dataclass(frozen=True, eq=False)
class Function:
    """A declaration, read and checked.

    Attributes:
        result: The class of a table function's result. None where a query decides the columns.
        grouped: The table that `by` groups, if the function takes `by`.
        rows_of: The table whose rows come back, if the result is per row.
    """

    name: str
    plugin: str
    python: Callable[..., Any]
    parameters: tuple[Parameter, ...]
    columns_out: tuple[ResultColumn, ...] = ()
    result: type[Result] | None = None
    is_scalar: bool = False
    is_query: bool = False
    grouped: str | None = None
    rows_of: str | None = None
    groups_share: bool = False
    shortcut: Shortcut | None = None

    @property
    def kind(self) -> str:
        return "scalar" if self.is_scalar else "table"

    @functools.cached_property
    def tables(self) -> list[TableParameter]:
        return [each for each in self.parameters if isinstance(each, TableParameter)]

    @functools.cached_property
    def columns(self) -> list[ColumnParameter]:
        return [each for each in self.parameters if isinstance(each, ColumnParameter)]

    @functools.cached_property
    def options(self) -> list[OptionParameter]:
        return [each for each in self.parameters if isinstance(each, OptionParameter)]

    def columns_of(self, table: TableParameter) -> list[ColumnParameter]:
        return [*table.fixed_columns, *(each for each in self.columns if each.table == table.name)]

    def column_named(self, name: str) -> ColumnParameter | None:
        """A column argument, or a fixed column spelled `table.column`."""
        fixed = {f"{c.table}.{c.name}": c for table in self.tables for c in table.fixed_columns}
        return (fixed | {column.name: column for column in self.columns}).get(name)

    @property
    def has_notes(self) -> bool:
        return self.result is not None and self.result.has_notes

    @property
    def signature(self) -> str:
        def shown(default: object) -> str:
            if isinstance(default, list):
                return f"[{', '.join(map(shown, default))}]"
            return f"{default:g}" if isinstance(default, float) else literal(default)

        required = [each.name for each in self.parameters if each.required]
        named = [f"{p.name} := {shown(p.default)}" for p in self.parameters if not p.required]
        by = ["by := NULL"] if self.grouped else []
        return f"{self.name}({', '.join(required + named + by)})"


def read_declaration(python: Callable[..., Any], plugin: str) -> Function:
    name = getattr(python, "__name__", repr(python))
    try:
        return _read(python, name, plugin)
    except PluginError as error:
        raise PluginError(f"plugin {plugin!r} declares {name} wrongly: {error}") from None


@functools.lru_cache(maxsize=1024)
def _read(python: Callable[..., Any], name: str, plugin: str) -> Function:
    wishes: _Wishes | None = getattr(python, _MARK, None)
    if wishes is None:
        raise PluginError("decorate it with @crimedb.table_function or @crimedb.scalar_function")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise PluginError("SQL ignores case, so name it in lower-case letters, digits and _")
    if not re.search(r"(?s)\A\S.*^Example:\n\s+\S", inspect.getdoc(python) or "", re.MULTILINE):
        raise PluginError("give it a docstring with a summary and an 'Example:' section of SQL")
    returns = type_hints(python).get("return")
    if wishes.scalar:
        output = (ResultColumn.read("the return value", returns),)
        parameters = scalar_parameters(python)
        if len({each.hint.marker(Kind) is None for each in parameters}) > 1:
            raise PluginError("it mixes plain and column types; use one sort for all its arguments")
        return Function(name, plugin, python, tuple(parameters), output, is_scalar=True)
    return _read_table_function(python, name, plugin, wishes, returns)


def _read_table_function(
    python: Callable[..., Any], name: str, plugin: str, wishes: _Wishes, returns: Any
) -> Function:
    is_query = Query in (returns, typing.get_origin(returns))
    result = next(iter(typing.get_args(returns)), Any) if is_query else returns
    if is_query and result is Any:
        result = None
    elif not (isinstance(result, type) and issubclass(result, Result)):
        raise PluginError(
            "annotate its return with a subclass of crimedb.PerRow or crimedb.Summary, or with "
            "crimedb.Query"
        )
    parameters = table_parameters(python)
    tables = [each for each in parameters if isinstance(each, TableParameter)]
    columns = [each for each in parameters if isinstance(each, ColumnParameter)]
    as_sql = [table.hint.base is Relation for table in tables]
    as_sql += [column.kind in (ANY_COLUMN, GEOMETRY_COLUMN) for column in columns]
    if any(each != is_query for each in as_sql):
        raise PluginError(
            "crimedb.Relation and crimedb.Column go with a crimedb.Query, and crimedb.Table and "
            "the column types with Python; use one sort"
        )
    names = {each.name for each in parameters}
    fixed = [column for table in tables for column in table.fixed_columns]
    if any(column.kind in GEOMETRY_KINDS for column in columns + fixed):
        if CRS_OPTION.name in names:
            raise PluginError("the core adds crs to a function with geometry; remove yours")
        parameters.append(CRS_OPTION)

    grouped = None
    if wishes.by and tables and "by" not in names:
        grouped = _choose_table(tables, None if wishes.by is True else str(wishes.by))
    per_row = result is not None and issubclass(result, PerRow)
    function = Function(
        name,
        plugin,
        python,
        tuple(parameters),
        result_columns(result) if result else (),
        result,
        is_query=is_query,
        grouped=grouped,
        rows_of=_choose_table(tables, wishes.rows_of) if per_row else None,
        groups_share=wishes.groups_share,
        shortcut=wishes.shortcut,
    )
    has_ids = any(column.kind is ID for column in columns)
    if wishes.shortcut and (per_row or is_query or has_ids or len(tables) != 1):
        raise PluginError("a shortcut needs a summary of one table without Ids; remove it")
    for table in tables:
        needs_numbers = table.name == function.rows_of or not function.columns_of(table)
        if needs_numbers and not (table.is_numbered or table.is_weights):
            raise PluginError(f"{table.name} has no column, or its rows come back; remove AnyOrder")
        is_listing = table.fixed_columns and table.is_numbered and table is not tables[0]
        if MayBeEmpty in table.hint.markers and not is_listing:
            raise PluginError(
                f"{table.name} must be a later table of fixed columns, without AnyOrder; remove "
                "MayBeEmpty"
            )
    for column in function.columns_out:
        if column.values_of and (is_query or not function.column_named(column.values_of)):
            raise PluginError(
                f"{column.name} takes its values from {column.values_of!r}, which is not a column "
                "that Python receives; name one in ValuesOf"
            )
    return function


def _choose_table(tables: list[TableParameter], wanted: str | None) -> str:
    """The named table, or else the first, with tables of fixed columns coming last."""
    for table in sorted(tables, key=lambda table: bool(table.fixed_columns)):
        if wanted in (None, table.name):
            return table.name
    raise PluginError(f"it has no table {wanted or 'to add columns to'}; add a crimedb.Table")
