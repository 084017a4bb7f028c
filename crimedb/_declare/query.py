"""The vocabulary of functions that are written as SQL."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from crimedb._declare.kinds import DATE, DATE_REMEDY, KEY
from crimedb._jobs import current_job
from crimedb._sql import literal

Outcome = TypeVar("Outcome")

PREFIX = "_crimedb_"
ROW = f"{PREFIX}row"
GROUP = f"{PREFIX}by"
LOOKUP = f"{PREFIX}lookup"
FIND_UDF = f"{PREFIX}find"


def refusal(*parts: str) -> str:
    """SQL that ends the statement with these pieces of SQL text, under the function's name."""
    return f"error(concat({literal(f'{current_job().name}: ')}, {', '.join(parts)}))"


class Column(str):
    """A column argument, as SQL that reads it from the relation before it.

    Attributes:
        name: The parameter's name, for messages.
    """

    name: str

    @property
    def as_key(self) -> str:
        """SQL for its value as ids are matched: 7, 7.0 and '7' are one, and NaN is NULL."""
        return KEY.conversion.format(self)

    @property
    def is_given(self) -> str:
        """SQL for whether the call gave this optional column."""
        # DuckDB works out the type of a list when it binds, but that of a bare NULL as it runs.
        return f"""(typeof([{self}]) <> '"NULL"[]')"""

    @property
    def as_date(self) -> str:
        """SQL for its value as a date. Blank text is NULL, and what is not a date is an error."""
        text = f"trim(CAST({self} AS VARCHAR))"
        opening, closing = f"{self.name} must be a date, not '", f"'; {DATE_REMEDY}"
        return f"""CASE
            WHEN regexp_matches(typeof({self}), '^(DATE|TIMESTAMP)') THEN CAST({self} AS DATE)
            WHEN coalesce({text}, '') = '' THEN NULL
            ELSE coalesce({DATE.conversion.format(text)},
                {refusal(literal(opening), text, literal(closing))}) END"""


class GeometryColumn(Column):
    """A geometry argument, as SQL for a bare GEOMETRY in the CRS of the call's first one.

    Attributes:
        crs: SQL for that CRS as text: a definition, 'planar', or NULL where nothing says.
    """

    crs: str


class Relation(str):
    """A table argument, as SQL that names it.

    Attributes:
        group: SQL for each row's `by` value, on the table that `by` groups. It is NULL without
            `by`, so one query serves both.
        row: SQL for each row's number, on the table whose rows a per-row function returns.
        is_grouped: Whether this call groups it, for the SQL alone and not for `then`. Leaving a
            NULL `group` out of a `GROUP BY` can halve its time.
    """

    is_grouped = False
    group = GROUP
    row = ROW


@dataclass(frozen=True)
class Lookup:
    """Python that a query calls on its rows as they stream by, such as a spatial index.

    Attributes:
        rows: A query for the small table to build it from.
        build: It gets those rows once, as an Arrow table in any order, and returns a function.
            That takes a NumPy array for each argument of `call`, on several threads at once, and
            returns an Arrow array with a list of integers for each row.
    """

    rows: str
    build: Callable[[Any], Callable[..., Any]]

    @staticmethod
    def call(*arguments: str) -> str:
        """SQL for the `BIGINT[]` that the lookup gives for these values."""
        return f"_crimedb_answer({FIND_UDF}((FROM {LOOKUP}), {', '.join(arguments)}))"


@dataclass(frozen=True)
class Query(Generic[Outcome]):
    """What a function written as SQL returns. Annotate it as `Query[TheResultClass]`.

    The query selects the result's columns, and `notes` if it has any. Where the function takes
    `by` it also selects the group as `grp`, and in a per-row result the row's number as `row`.

    Attributes:
        then: Python to finish the job. It gets one group's rows of the query as an Arrow table,
            and returns the result.
        lookup: What `Lookup.call` in the query calls.
    """

    sql: str
    then: Callable[[Any], Outcome] | None = None
    lookup: Lookup | None = None
