"""The text of the temporary macros that users call.

They are kept thin: every connection parses all of them, and a macro's parameters would capture any
column of the same name in its body.
"""

import hashlib

from crimedb._declare.function import Function
from crimedb._declare.kinds import VALUE
from crimedb._declare.parameters import ColumnParameter, TableParameter
from crimedb._declare.query import GROUP, PREFIX, ROW
from crimedb._sql import identifier, literal

PLAN_UDF = f"{PREFIX}plan"
PREPARE_UDF = f"{PREFIX}prepare"
UNUSED = "_unused"
# The table that stands in for an optional one.
ABSENT = f"{PREFIX}absent"

# A UDF's exception would reach the user with a traceback, so errors come back as data. The lambda
# in _crimedb_answer keeps the UDF from being called once for each mention. A date in text must
# begin with its whole year, since DuckDB reads 15/03/24 as a day in the year 15.
# In _crimedb_rows_of, naming the drivers keeps GDAL from following a pointer to another file. And
# DuckDB guesses a CSV file's order of dates from 20,480 rows, so one of those must prove the guess.
# In a JSON file it guesses anew for every 2,048 rows, so no row can. query_table would take
# a.csv for a Python variable named csv.
HELPERS = r"""
CREATE OR REPLACE TEMP MACRO _crimedb_answer(answer) AS list_transform(
    [answer], lambda a: if(a['error'] IS NULL, a['value'], error(a['error'])))[1];
CREATE OR REPLACE TEMP MACRO _crimedb_unquoted(x, message) AS
    if(typeof(x) = 'VARCHAR' AND starts_with(alias(x), chr(39)), error(message), x);
CREATE OR REPLACE TEMP MACRO _crimedb_storable(x, message) AS if(
    regexp_matches(typeof(x), '^(STRUCT|TUPLE)') AND starts_with(x::VARCHAR, '('),
    error(message), x);
CREATE OR REPLACE TEMP MACRO _crimedb_rows_of(x) AS replace(CASE
    WHEN regexp_matches(x, '(?i)\.(shp|gpkg|geojson|fgb)$') THEN $$
        FROM ST_Read(@, allowed_drivers = ['ESRI Shapefile', 'GPKG', 'GeoJSON', 'FlatGeobuf'])$$
    WHEN regexp_matches(x, '(?i)\.[ct]sv(\.gz|\.zst)?$') THEN $$
        FROM read_csv(@) WHERE (
            SELECT if(count(*) = 0, true, error(concat(
                'the order of day, month and year is unclear in ', @, ', as in ', min(example),
                '; read it with read_table, and give date_format if that asks for it')))
            FROM (
                SELECT min(cell) AS example
                FROM (FROM read_csv(@, all_varchar = true) LIMIT 20480)
                    UNPIVOT (cell FOR column_name IN (COLUMNS(*)))
                JOIN (DESCRIBE FROM read_csv(@)) USING (column_name)
                WHERE regexp_matches(column_type, '^(DATE|TIMESTAMP)')
                    AND regexp_matches(cell, '^\s*\d\d?\D')
                GROUP BY column_type
                HAVING NOT bool_or(regexp_matches(cell,
                    '^\s*((1[3-9]|[23]\d)\D\d\d?\D\d{4}|\d\d?\D(1[3-9]|[23]\d)\D)'))))$$
    WHEN regexp_matches(x, '(?i)\.(nd)?jsonl?(\.gz|\.zst)?$') THEN $$
        FROM read_json(@) WHERE (
            SELECT if(count(*) = 0, true, error(concat(
                'the order of day, month and year is unclear in ', @, ', as in ', min(cell),
                '; in a WITH clause, read it with read_json and its dateformat or ',
                'timestampformat')))
            FROM (
                SELECT COLUMNS(*)::VARCHAR
                FROM read_json(@, dateformat = 'none', timestampformat = 'none') LIMIT 20480)
                UNPIVOT (cell FOR column_name IN (COLUMNS(*)))
            JOIN (DESCRIBE FROM read_json(@)) USING (column_name)
            WHERE regexp_matches(column_type, '\b(DATE|TIMESTAMP)\b')
                AND regexp_matches(cell, '(^|[^-\d])\d\d?-\d\d?-\d'))$$
    WHEN regexp_matches(x, '(?i)\.parquet$') THEN 'FROM read_parquet(@)'
    ELSE 'FROM query_table(@)' END,
    '@', chr(39) || replace(x, chr(39), repeat(chr(39), 2)) || chr(39));
CREATE OR REPLACE TEMP MACRO _crimedb_missing(x) AS
    x IS NULL OR (typeof(x) IN ('DOUBLE', 'FLOAT') AND isnan(TRY_CAST(x AS DOUBLE)));
CREATE OR REPLACE TEMP MACRO _crimedb_given_or(x "NULL", other) AS other, (x, other) AS x;
CREATE OR REPLACE TEMP MACRO _crimedb_year_first(x) AS
    regexp_matches(typeof(x), '^(DATE|TIMESTAMP)') OR regexp_matches(x::VARCHAR, '^\s*[0-9]{4}');
CREATE OR REPLACE TEMP MACRO _crimedb_dated(x, moment) AS
    if(_crimedb_year_first(x) AND isfinite(moment), moment, NULL);
CREATE OR REPLACE TEMP MACRO _crimedb_key(x BIGINT) AS x::BIGINT, (x) AS CASE
    WHEN _crimedb_missing(x) THEN NULL
    WHEN regexp_matches(typeof(x), '^(DOUBLE|FLOAT|DECIMAL)')
        THEN regexp_replace(x::VARCHAR, '\.0*$', '')
    ELSE x::VARCHAR END;
CREATE OR REPLACE TEMP MACRO _crimedb_geometry
    (x BLOB) AS try(ST_GeomFromWKB(x)),
    (x VARCHAR) AS try(ST_GeomFromText(x)),
    (x DOUBLE) AS NULL::GEOMETRY,
    (x) AS x
"""


def answer_type(value_type: str) -> str:
    return f"STRUCT(error VARCHAR, value {value_type})"


def udf_of(function: Function) -> tuple[str, str]:
    """The name and return type of the UDF that runs a function. Equal types share one UDF."""
    if function.is_scalar:
        returns = answer_type(function.columns_out[0].sql_type)
    else:
        fields = {c.name: "BLOB" if c.is_geometry else c.sql_type for c in function.columns_out}
        if function.has_notes:
            fields["notes"] = "VARCHAR[]"
        if function.rows_of:
            fields[ROW] = "BIGINT"
        lists = ", ".join(f"{identifier(name)} {sql_type}[]" for name, sql_type in fields.items())
        returns = answer_type(f"STRUCT({lists}, {GROUP} BIGINT[])")
    digest = hashlib.sha256(returns.encode()).hexdigest()[:16]
    return f"{PREFIX}{function.kind}_{digest}", returns


def absent_key(table: TableParameter) -> str:
    """The entry among the options that says whether the call left an optional table out."""
    return f"{ABSENT}_{table.name}"


def table_sql(table: str) -> str:
    """The name of the CTE that holds a table argument."""
    return f"{PREFIX}table_{table}"


def column_sql(column: ColumnParameter) -> str:
    """The name of a column argument in its table's CTE."""
    return identifier(f"{PREFIX}column_{column.name}")


def name_sql(column: ColumnParameter) -> str:
    """The column in that CTE which holds the argument as the user wrote it."""
    return identifier(f"{PREFIX}name_{column.name}")


def unfit_sql(column: ColumnParameter, value: str) -> str:
    """SQL for the text of a value that can't be converted to the column's kind, else NULL."""
    converted = column.kind.conversion.format(value)
    return (
        f"CASE WHEN ({converted}) IS NULL AND NOT _crimedb_missing({value}) "
        f"THEN CAST({value} AS VARCHAR) END"
    )


def definition(function: Function, token: str) -> str:
    opening = f"CREATE OR REPLACE TEMP MACRO {identifier(function.name)}"
    if function.is_scalar:
        return f"{opening}({_parameters(function, by=False)}) AS {_scalar_body(function, token)}"
    overloads = [
        f"({_parameters(function, by)}) AS TABLE ({_table_body(function, token, by)})"
        for by in ([False, True] if function.grouped else [False])
    ]
    return opening + ", ".join(overloads)


def _parameters(function: Function, by: bool) -> str:
    required = [identifier(each.name) for each in function.parameters if each.required]
    named = [
        f"{identifier(each.name)} := {literal(each.default)}"
        for each in function.parameters
        if not each.required
    ]
    return ", ".join(required + ['"by"'] * by + named) or f"{UNUSED} := NULL"


def _scalar_body(function: Function, token: str) -> str:
    arguments = [literal(token), literal(function.name)]
    for column in function.columns:
        value = identifier(column.name)
        arguments += [column.kind.conversion.format(value), unfit_sql(column, value)]
    return f"_crimedb_answer({udf_of(function)[0]}({', '.join(arguments)}))"


def _table_body(function: Function, token: str, by: bool) -> str:
    inputs = ", ".join(_input(function, table, by) for table in function.tables)
    if not all(table.required for table in function.tables):
        inputs = f"{ABSENT} AS (SELECT NULL AS {ABSENT}), {inputs}"
    entries = [f"'{each.name}': {identifier(each.name)}" for each in function.options] + [
        f"'{absent_key(table)}': {identifier(table.name)} IS NULL"
        for table in function.tables
        if not table.required
    ]
    options = ", ".join(entries)
    as_json = f"to_json({{{options}}})::VARCHAR" if options else "'{}'"
    arguments = [literal(token), literal(function.name), as_json, literal(by)]
    if not options:
        # DuckDB binds the body when it creates the macro, unless it meets a parameter on the way.
        arguments.append(identifier(function.tables[0].name) if function.tables else UNUSED)
    plan = f"{PLAN_UDF}({', '.join(arguments)})"
    return f"{'WITH ' if inputs else ''}{inputs} FROM query(_crimedb_answer({plan}))"


def _input(function: Function, table: TableParameter, by: bool) -> str:
    def unquoted(name: str) -> str:
        message = f"{function.name}: {name} is a column, not a string; drop the quotes around it"
        return f"_crimedb_unquoted({identifier(name)}, {literal(message)})"

    selected = ["*"] + [
        f"{unquoted(column.name)} AS {column_sql(column)}"
        for column in function.columns
        if column.table == table.name
    ]
    selected += [
        f"'' || alias({identifier(column.name)}) AS {name_sql(column)}"
        for column in function.columns
        if column.table == table.name and column.kind is VALUE
    ]
    if table.name == function.grouped:
        message = (
            f"{function.name}: by is a bare tuple, which can't be stored; name its parts, as in "
            "by := struct_pack(offence, year)"
        )
        group = f"_crimedb_storable({unquoted('by')}, {literal(message)})" if by else "NULL"
        selected.append(f"{group} AS {GROUP}")
    is_returned = table.name == function.rows_of
    if is_returned or (table.is_numbered and not function.is_query):
        selected.append(f"row_number() OVER () AS {ROW}")
    # Rows that come back are read twice and must keep their numbers. Others are only streamed.
    storage = "MATERIALIZED" if is_returned else "NOT MATERIALIZED"
    source = identifier(table.name)
    if not table.required:
        source = f"coalesce({source}, {literal(ABSENT)})"
    return (
        f"{table_sql(table.name)} AS {storage} "
        f"(SELECT {', '.join(selected)} FROM query(_crimedb_rows_of({source})))"
    )
