"""SQL that packs a table into one row of lists, under the names that `inputs` looks for."""

from collections.abc import Mapping

from crimedb._bridge import macros
from crimedb._declare.function import Function
from crimedb._declare.kinds import ID, KEY, NUMBER, POINT, SHAPE, TEXT, VALUE, ColumnOf
from crimedb._declare.parameters import ColumnParameter, TableParameter
from crimedb._declare.query import GROUP, PREFIX, ROW, Column
from crimedb._formula.formula import Formula
from crimedb._sql import identifier, literal

COLUMN_NAMES = f"{PREFIX}names"
BLANK = f"{PREFIX}blank"
ORDER = f"{PREFIX}order"
STORED_GROUP = f"{PREFIX}stored_group"
# Lists under this prefix stay in SQL, so that the result can take values from them in their type.
KEPT = f"{PREFIX}kept_"
POINT_BYTES = 21
# What DuckDB knows of a stored column that needs no test row by row. Only speed rests on it.
ONLY_POINTS = "Types: [point], Flags: [Has Empty Geom: false"
# Every value of these types is fit for its kind.
SURE_TYPES = {NUMBER: "DOUBLE"} | dict.fromkeys((POINT, SHAPE), r"GEOMETRY(\(.*\))?")
USER_COLUMNS = f"COLUMNS(lambda c: NOT starts_with(c, '{PREFIX}'))"


def field(column: ColumnParameter, part: str = "values") -> str:
    return f"{PREFIX}{part}_{column.name}"


def kept(table: str, column: str) -> str:
    return identifier(f"{KEPT}{table}.{column}")


def pack_table(
    function: Function, table: TableParameter, by: bool, options: Mapping[str, object]
) -> str:
    source = macros.table_sql(table.name)
    columns = function.columns_of(table)
    returned = [function.column_named(each.values_of or "") for each in function.columns_out]
    names = f"(SELECT list(column_name) FROM (DESCRIBE {source}))"
    fields: dict[str, str] = {}
    order_by, own = [], {}
    for column in columns:
        value = _value_sql(column)
        fields |= _column_fields(column, value)
        order_by.append(column.kind.conversion.format(value))
        if column.kind is VALUE and not column.is_fixed:
            fields[field(column, "name")] = f"any_value({macros.name_sql(column)})"
            fields[COLUMN_NAMES] = names
        if column in returned:
            own[kept(table.name, column.name)] = value
    if table.fixed_columns or table.is_frame:
        fields[COLUMN_NAMES] = names
    frame = _frame_columns(options) if table.is_frame else None
    if frame:
        source = f"(SELECT *, false AS {BLANK} FROM {source})"
    if table.fixed_columns:
        fields[STORED_GROUP] = "list(_crimedb_key(grp)) FILTER (typeof(grp) <> '\"NULL\"')"
        # An absent column becomes NULL here, so that Python can name it in an error of our own.
        wanted = [*(column.name for column in table.fixed_columns), "grp"]
        blanks = [f"NULL AS {identifier(name)}" for name in wanted]
        source = f"(FROM {source} UNION ALL BY NAME SELECT {', '.join(blanks)} WHERE false)"
    for column in columns:
        if column.kind is POINT:
            source = _with_centre(source, column)
    if table.is_numbered:
        fields[ROW] = f"list({ROW})"
        order_by += [f"*{frame}"] * bool(frame)
        if order_by and not any(column.kind is ID and column.required for column in columns):
            fields[ORDER] = f"list(hash({', '.join(order_by)}))"
    if by and table.name == function.grouped:
        fields[GROUP] = f"list(_crimedb_key({GROUP}))"
        own[kept(table.name, GROUP)] = GROUP
    return _pack(source, table.name, fields, own, frame)


def _value_sql(column: ColumnParameter) -> str:
    if column.is_fixed:
        return identifier(column.name)
    owner = column.hint.marker(ColumnOf)
    if owner and owner.otherwise:
        return f"_crimedb_given_or({macros.column_sql(column)}, {identifier(owner.otherwise)})"
    return macros.column_sql(column)


def _frame_columns(options: Mapping[str, object]) -> str:
    """All the columns, or those that the formulas name."""
    formulas = [each.masked for each in options.values() if isinstance(each, Formula)]
    if not formulas or any(each.has_dot for each in formulas):
        return USER_COLUMNS
    names = literal([name.lower() for each in formulas for name in each.columns])
    # DuckDB refuses an empty set of columns, and Python can say which name is wrong.
    return f"COLUMNS(lambda c: list_contains({names}, lower(c)) OR c = '{BLANK}')"


def pack_query(source: str, name: str, by: bool) -> str:
    """Pack the rows that a function's own SQL has reduced its input to."""
    fields = {ROW: "list(0)", ORDER: f"list(hash(*{USER_COLUMNS}))"}
    own = {}
    if by:
        fields[GROUP] = f"list(_crimedb_key({GROUP}))"
        own[kept(name, GROUP)] = GROUP
    return _pack(source, name, fields, own, USER_COLUMNS)


def _pack(
    source: str, name: str, fields: dict[str, str], own: dict[str, str], frame: str | None
) -> str:
    lists = [f"{sql} AS {identifier(alias)}" for alias, sql in fields.items()]
    lists += [f"list({sql}) AS {alias}" for alias, sql in own.items()]
    lists += [f"list({frame})"] * bool(frame)
    packed = f"struct_pack(*COLUMNS(lambda c: NOT starts_with(c, {literal(KEPT)})))"
    selected = ", ".join([f"{packed} AS {identifier(name)}", *own])
    return f"(SELECT {selected} FROM (SELECT {', '.join(lists)} FROM {source}))"


def _column_fields(column: ColumnParameter, value: str) -> dict[str, str]:
    converted = column.kind.conversion.format(value)
    # A condition on a type is settled at bind time, so DuckDB drops the aggregate that it guards.
    sample = f"any_value({value})"
    is_given = Column(sample).is_given if not column.required and not column.is_fixed else "true"
    fields = {}
    if column.kind not in (ID, KEY, TEXT, VALUE):
        may_be_unfit = Column(sample).is_given
        if column.kind in SURE_TYPES:
            may_be_unfit += (
                f" AND typeof({sample}) NOT SIMILAR TO {literal(SURE_TYPES[column.kind])}"
            )
        fields[field(column, "unfit")] = (
            f"if({may_be_unfit}, min({macros.unfit_sql(column, value)}), NULL)"
        )
    lists = {field(column): f"list({converted})"}
    if column.kind in (POINT, SHAPE):
        fields[field(column, "crs")] = f"ST_CRS(any_value({converted}) FILTER (false))"
        lists[field(column)] = shapes = f"list(ST_AsWKB({converted})::BLOB)"
    if column.kind is POINT:
        centre = identifier(field(column, "centre"))
        lists[field(column)] = f"list(ST_X({centre}))"
        lists[field(column, "y")] = f"list(ST_Y({centre}))"
        lists[field(column, "rest")] = f"{shapes} FILTER (ST_X({centre}) IS NULL)"
    # A column that the call left out has no list at all.
    return fields | {name: f"if({is_given}, {sql}, NULL)" for name, sql in lists.items()}


def _with_centre(source: str, column: ColumnParameter) -> str:
    """Add a column of points: NULL for a shape that may cross the date line, which Python does."""
    shape, name = f"{PREFIX}shape", identifier(field(column, "centre"))
    is_wide = (
        f"ST_XMax({shape}) - ST_XMin({shape}) > 180 "
        f"AND ST_XMin({shape}) >= -180 AND ST_XMax({shape}) <= 180.001"
    )
    # The length of a flat point is quicker to test than the type.
    point = f"""CASE
        WHEN strpos(stats({shape}), {literal(ONLY_POINTS)}) > 0 THEN {shape}
        WHEN ST_IsEmpty({shape}) THEN NULL
        WHEN octet_length(ST_AsWKB({shape})) = {POINT_BYTES} THEN {shape}
        WHEN {is_wide} THEN NULL
        ELSE ST_Centroid({shape}) END"""
    # The cast reads both coordinates at once. A row that fails it is left to Python, slowly.
    return f"""(
        SELECT * EXCLUDE ({shape}), try({shape}::GEOMETRY::POINT_2D) AS {name}
        FROM (
            SELECT * REPLACE ({point} AS {shape})
            FROM (SELECT *, {POINT.conversion.format(_value_sql(column))} AS {shape} FROM {source})
        ))"""
