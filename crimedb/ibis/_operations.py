"""The two Ibis operations that stand for every crimedb call, and their SQL."""

from typing import Any

import ibis.expr.datashape as ds
import ibis.expr.datatypes as dt
import ibis.expr.operations as ops
import sqlglot
import sqlglot.expressions as sge
from ibis.backends.sql.compilers.duckdb import DuckDBCompiler
from ibis.common.collections import FrozenOrderedDict
from ibis.common.typing import VarTuple
from ibis.expr.schema import Schema

from crimedb._declare.query import PREFIX


class CrimedbTable(ops.Relation):
    """A table function's result.

    Attributes:
        call: The call as SQL, with each table under the name that `input_name` gives it.
        anchor: Ties an expression that reads no table of a backend to one of ours.
    """

    call: str
    tables: VarTuple[ops.Relation]
    schema: Schema
    anchor: ops.Relation | None = None
    values = FrozenOrderedDict()


class CrimedbScalar(ops.Value):
    """A scalar function's result. `keywords` names the last of the arguments."""

    function: str
    arguments: VarTuple[ops.Value]
    keywords: VarTuple[str]
    dtype: dt.DataType
    shape: ds.DataShape
    anchor: ops.Relation | None = None

    @property
    def name(self) -> str:
        return f"{self.function}({', '.join(each.name for each in self.arguments)})"


def input_name(position: int) -> str:
    return f"{PREFIX}input_{position}"


def _compile_table(_: Any, op: CrimedbTable, *, call: str, tables: Any, **__: Any) -> Any:
    # The call is already DuckDB's SQL, so it passes through unparsed.
    query = sqlglot.select("*").from_(sge.Table(this=sge.Var(this=call)), copy=False)
    for position, table in enumerate(tables):
        # A table function takes no subquery. Each call has its own scope, so the names can repeat.
        rows = sqlglot.select("*").from_(table)
        query = query.with_(input_name(position), as_=rows, copy=False)
    # Ibis would lift the outermost query's CTEs beside its own.
    return sqlglot.select("*").from_(query.subquery(copy=False), copy=False)


def _compile_scalar(_: Any, op: CrimedbScalar, *, arguments: Any, **__: Any) -> Any:
    positional = len(arguments) - len(op.keywords)
    named = [
        sge.PropertyEQ(this=sqlglot.to_identifier(keyword, quoted=True), expression=argument)
        for keyword, argument in zip(op.keywords, arguments[positional:], strict=True)
    ]
    return sge.Anonymous(this=op.function, expressions=[*arguments[:positional], *named])


# On Ibis's own compiler, so that `ibis.to_sql(expr, dialect="duckdb")` works too.
DuckDBCompiler.visit_CrimedbTable = _compile_table
DuckDBCompiler.visit_CrimedbScalar = _compile_scalar
