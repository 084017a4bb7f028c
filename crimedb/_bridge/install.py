"""Create the UDFs and temporary macros on a connection."""

from collections.abc import Callable
from typing import Any

import duckdb
from duckdb.func import PythonUDFType

from crimedb._bridge import macros, udfs
from crimedb._catalogue import TakenNames
from crimedb._declare.function import Function
from crimedb._declare.query import FIND_UDF, PREFIX
from crimedb._errors import PluginError
from crimedb._sessions import Session
from crimedb._sql import identifier


def names_in_use(con: duckdb.DuckDBPyConnection) -> tuple[TakenNames, set[str]]:
    """The names that DuckDB keeps, and those of our UDFs that the database has already."""
    functions = con.execute(
        "SELECT DISTINCT function_name, if(function_type LIKE 'table%', 'table', 'scalar') "
        "FROM duckdb_functions() WHERE database_name = 'system'"
    ).fetchall()
    keywords = con.execute(
        "SELECT keyword_name FROM duckdb_keywords() "
        "WHERE keyword_category IN ('reserved', 'column_name')"
    ).fetchall()
    ours = {name for name, _ in functions if name.startswith(PREFIX)}
    return TakenNames(set(functions), {keyword for (keyword,) in keywords}), ours


def install(
    con: duckdb.DuckDBPyConnection,
    session: Session,
    functions: dict[str, Function],
    existing_udfs: set[str],
) -> None:
    def create(name: str, python: Callable[..., Any], returns: str, kind: PythonUDFType) -> None:
        if name in existing_udfs:
            return
        # `python` is always a module's function. DuckDB keeps no reference of its own, and so
        # would crash on anything that dies with the cursor that registered it.
        options: dict[str, Any] = {"type": kind, "null_handling": "special"}
        # DuckDB won't let a later column or a WHERE use the alias of a call with side effects.
        options["side_effects"] = python is not udfs.run_scalar
        try:
            con.create_function(name, python, None, con.sqltype(returns), **options)
        except duckdb.NotImplementedException:
            # This connection remembers the UDF although a rollback has taken it away.
            with con.cursor() as cursor:
                cursor.create_function(name, python, None, con.sqltype(returns), **options)
        existing_udfs.add(name)

    create(macros.PLAN_UDF, udfs.plan, macros.answer_type("VARCHAR"), PythonUDFType.NATIVE)
    create(
        macros.PREPARE_UDF, udfs.prepare_lookup, macros.answer_type("BIGINT"), PythonUDFType.ARROW
    )
    create(FIND_UDF, udfs.run_lookup, macros.answer_type("BIGINT[]"), PythonUDFType.ARROW)
    for function in functions.values():
        if not function.columns_out:
            continue
        name, returns = macros.udf_of(function)
        try:
            python = udfs.run_scalar if function.is_scalar else udfs.run_table
            create(name, python, returns, PythonUDFType.ARROW)
        except (duckdb.ParserException, duckdb.CatalogException, duckdb.InvalidInputException) as e:
            raise PluginError(
                f"plugin {function.plugin!r} declares {function.name} wrongly: DuckDB refuses the "
                f"type of its result ({e}); correct its SqlType"
            ) from None

    gone = [
        f"DROP MACRO {'' if old.is_scalar else 'TABLE'} IF EXISTS temp.{identifier(name)}"
        for name, old in session.functions.items()
        if functions.get(name) is not old
    ]
    definitions = [macros.definition(function, session.token) for function in functions.values()]
    con.execute(";".join([*gone, macros.HELPERS, *definitions]))
    session.functions = functions
