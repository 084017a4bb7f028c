"""Write the body of a table function's SQL when a query is bound."""

import json
from typing import Any

from crimedb._bridge import geometry_sql, macros, packing
from crimedb._declare import options
from crimedb._declare.function import CRS_OPTION, Function
from crimedb._declare.parameters import TableParameter
from crimedb._declare.query import GROUP, LOOKUP, PREFIX, ROW, Column, Query, Relation
from crimedb._errors import PluginError
from crimedb._sql import identifier, literal

# What `_crimedb_result` holds in every form: the result's columns, GROUP and, per row, ROW.
RESULT = f"{PREFIX}result"
REDUCED = "reduced"


def read_options(function: Function, as_json: str) -> dict[str, Any]:
    given = json.loads(as_json)
    return {
        each.name: options.convert(each.name, each.hint, given[each.name])
        for each in function.options
    }


def given_tables(function: Function, as_json: str) -> list[TableParameter]:
    given = json.loads(as_json)
    return [table for table in function.tables if not given.get(macros.absent_key(table))]


def write_query(function: Function, chosen: dict[str, Any], by: bool = False) -> Query[Any]:
    """Call a function that is written as SQL."""
    tables = {table.name: Relation(macros.table_sql(table.name)) for table in function.tables}
    if by and function.grouped:
        tables[function.grouped].is_grouped = True
    columns = {column.name: Column(macros.column_sql(column)) for column in function.columns}
    columns |= geometry_sql.arguments(function, chosen)
    for name, column in columns.items():
        column.name = name
    own = {each.name: chosen[each.name] for each in function.options if each is not CRS_OPTION}
    query = function.python(**tables, **columns, **own)
    if not isinstance(query, Query):
        raise PluginError(f"returned a {type(query).__name__}; return a crimedb.Query")
    if query.then and (function.result is None or function.rows_of):
        raise PluginError("has a `then` but no summary; annotate it as Query[YourSummary]")
    return query


def plan(function: Function, token: str, as_json: str, by: bool) -> str:
    chosen = read_options(function, as_json)
    call = [literal(token), literal(function.name), literal(as_json), "current_setting('threads')"]
    crs = geometry_sql.result_crs(function, chosen)
    if not function.is_query:
        packed = {
            table.name: packing.pack_table(function, table, by, chosen)
            for table in given_tables(function, as_json)
        }
        return _shape(function, _through_python(function, call, packed, by, crs), by)
    query = write_query(function, chosen, by)
    # The line break ends any comment that the query closes with.
    rows = f"({query.sql}\n)"
    if query.lookup:
        small = packing.pack_query(f"({query.lookup.rows}\n)", REDUCED, by=False)
        handle = f"{macros.PREPARE_UDF}({', '.join(call)}, {by}, current_query_id(), {REDUCED})"
        rows = f"""(
            WITH {LOOKUP} AS MATERIALIZED (SELECT _crimedb_answer({handle}) FROM {small})
            FROM {rows})"""
    if function.grouped:
        rows = f"(SELECT * RENAME (grp AS {GROUP}) FROM {rows})"
    if query.then:
        packed = {REDUCED: packing.pack_query(rows, REDUCED, by)}
        return _shape(function, _through_python(function, call, packed, by, crs), by)
    return _unless_empty(function, _shape(function, _in_sql(function, rows, crs), by))


def _through_python(
    function: Function, call: list[str], packed: dict[str, str], by: bool, crs: str
) -> str:
    udf = f"{macros.udf_of(function)[0]}({', '.join(call + [identifier(name) for name in packed])})"
    kept, unpacked, selected = set(), [], []

    def unpack(name: str, values_of: str | None = None, may_be_one: bool = False) -> None:
        quoted = identifier(name)
        values = f"answer.value.{quoted}"
        if may_be_one and not by and not function.rows_of:
            unpacked.append(f"{values} AS {quoted}")
            selected.append(f"{quoted}[least({ROW}, len({quoted}))] AS {quoted}")
            return
        unpacked.append(f"unnest({values}) AS {quoted}")
        selected.append(f"{values_of}[{quoted}] AS {quoted}" if values_of else quoted)
        kept.update([values_of] if values_of else [])

    for column in function.columns_out:
        source = function.column_named(column.values_of or "")
        unpack(
            column.name,
            packing.kept(source.table, source.name) if source else None,
            column.is_plain,
        )
        if column.is_geometry:
            selected[-1] = f"ST_SetCRS(ST_GeomFromWKB({selected[-1]}), {crs}) AS {selected[-1]}"
    if function.has_notes:
        unpack("notes", may_be_one=True)
    if function.rows_of:
        unpack(ROW)
    elif not by:
        full = [each for each in function.columns_out if not each.is_plain][:1]
        lengths = ", ".join(
            f"len(answer.value.{identifier(each.name)})" for each in full or function.columns_out
        )
        unpacked.append(f"unnest(generate_series(1, greatest({lengths}))) AS {ROW}")
    if _gains_group(function, by):
        unpack(GROUP, packing.kept(REDUCED if function.is_query else str(function.grouped), GROUP))
    sources = f"FROM {', '.join(packed.values())}" if packed else ""
    called = f"""SELECT {", ".join([f"{udf} AS answer", *sorted(kept)])} {sources}"""
    passed = "if(answer.error IS NULL, true, error(answer.error))"
    ctes, answers = "", f"({called}) WHERE {passed}"
    if function.rows_of:
        # A join with no rows on its other side would skip the call, and so its error.
        ctes = f"""{PREFIX}call AS MATERIALIZED ({called}),
            {PREFIX}checked AS MATERIALIZED (SELECT {passed} FROM {PREFIX}call),"""
        answers = f"{PREFIX}call WHERE (FROM {PREFIX}checked)"
    return f"""{ctes} {RESULT} AS (
        SELECT {", ".join(selected)}
        FROM (SELECT {", ".join(unpacked + sorted(kept))} FROM {answers}))"""


def _in_sql(function: Function, rows: str, crs: str) -> str:
    if function.result is None:
        return f"{RESULT} AS {rows}"
    selected = []
    for column in function.columns_out:
        value = f"CAST({identifier(column.name)} AS {column.sql_type})"
        value = f"ST_SetCRS({value}, {crs})" if column.is_geometry else value
        selected.append(f"{value} AS {identifier(column.name)}")
    if function.has_notes:
        rows = f"(FROM {rows} UNION ALL BY NAME SELECT NULL::VARCHAR[] AS notes WHERE false)"
        selected.append("coalesce(notes, []) AS notes")
    selected += [f'"row" AS {ROW}'] * bool(function.rows_of) + [GROUP] * bool(function.grouped)
    return f"{RESULT} AS (SELECT {', '.join(selected)} FROM {rows})"


def _gains_group(function: Function, by: bool) -> bool:
    return by and function.rows_of != function.grouped


def _shape(function: Function, ctes: str, by: bool) -> str:
    """Give the result the columns and the order that users see."""
    gains_group = _gains_group(function, by)
    group = [f"result.{GROUP} AS grp"] * gains_group
    order = [f"result.{GROUP}"] * gains_group
    own = f"COLUMNS(lambda c: NOT starts_with(c, '{PREFIX}'))"
    if not function.rows_of:
        numbered = f"(SELECT *, row_number() OVER () AS {ROW} FROM {RESULT})"
        rows = f"{numbered} result ORDER BY {order[0]}, {ROW}" if order else f"{RESULT} result"
        return f"WITH {ctes} SELECT {', '.join([*group, own])} FROM {rows}"
    names = [column.name for column in function.columns_out] + ["notes"] * function.has_notes
    replaced = ", ".join(literal(name.lower()) for name in names + ["grp"] * gains_group)
    passed = (
        f"COLUMNS(lambda c: c = '{ROW}' "
        f"OR NOT (starts_with(c, '{PREFIX}') OR lower(c) IN ({replaced})))"
    )
    selected = [f"given.* EXCLUDE ({ROW})", *group, *(f"result.{identifier(n)}" for n in names)]
    return f"""WITH {ctes} SELECT {", ".join(selected)}
        FROM (SELECT {passed} FROM {macros.table_sql(function.rows_of)}) given
        LEFT JOIN {RESULT} result ON given.{ROW} = result.{ROW}
        ORDER BY {", ".join([*order, f"given.{ROW}"])}"""


def _unless_empty(function: Function, sql: str) -> str:
    """Make an empty input an error, where no Python sees the rows."""
    checks = [
        f"if(EXISTS (FROM {macros.table_sql(table.name)}), false, "
        f"error({literal(f'{function.name}: {no_rows(table.name)}')}))"
        for table in function.tables
    ]
    if not checks:
        return sql
    return f"""SELECT * EXCLUDE ({ROW}) FROM (
        ({sql}) UNION ALL BY NAME SELECT NULL AS {ROW} WHERE {" OR ".join(checks)})"""


def no_rows(table: str) -> str:
    return f"{table} has no rows; check the table and any filter on it"
