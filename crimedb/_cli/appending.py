"""Add rows to a table without changing a value: DuckDB's own INSERT would round 2.5 to fit."""

from collections.abc import Callable

import click
import duckdb
from duckdb.sqltypes import DuckDBPyType

from crimedb._sql import identifier, literal

WIDER = {("BIGINT", "DOUBLE"), ("INTEGER", "DOUBLE"), ("INTEGER", "BIGINT"), ("DATE", "TIMESTAMP")}


def append_rows(
    con: duckdb.DuckDBPyConnection, table: str, read: Callable[..., str], reader: str
) -> int:
    """Insert what `read(**options)` selects, and count it."""
    target = identifier(table)
    old = _types(con, f"FROM {target}")
    query = read()
    new = _types(con, query)
    if differing := old.keys() ^ new.keys():
        raise click.ClickException(
            f"only one of {table} and the files has the column {min(differing)!r}; load all the "
            "files together with --replace, or these into another table"
        )
    # Where the table holds codes, 12.10 must not pass through a number.
    counts = con.execute(f"SELECT count(COLUMNS(*)) FROM {target}").fetchall()[0]
    filled = [name for name, count in zip(old, counts, strict=True) if count]
    codes = [name for name in filled if str(old[name]) == "VARCHAR"]
    if reader == "read_table" and any(str(new[name]) != "VARCHAR" for name in codes):
        query = read(text=codes)
        new = _types(con, query)
    values = [_fitted(con, target, name, old[name], new[name], name in filled) for name in old]
    insert = f"INSERT INTO {target} SELECT {', '.join(values)} FROM ({query})"
    return int(con.execute(insert).fetchall()[0][0])


def _types(con: duckdb.DuckDBPyConnection, query: str) -> dict[str, DuckDBPyType]:
    relation = con.sql(query)
    return dict(zip(map(str.lower, relation.columns), relation.types, strict=True))


def _fitted(
    con: duckdb.DuckDBPyConnection,
    target: str,
    name: str,
    old: DuckDBPyType,
    new: DuckDBPyType,
    has_values: bool,
) -> str:
    """SQL for a new value in its column's type, which is widened if that loses nothing."""
    column = identifier(name)
    if str(old) == str(new):
        return column
    if old.id == new.id == "struct":
        known = {field.lower() for field, _ in old.children}
        for field, kind in new.children:
            if field.lower() not in known:
                con.execute(f"ALTER TABLE {target} ADD COLUMN {column}.{identifier(field)} {kind}")
        return column
    if str(old).startswith("GEOMETRY"):
        raise click.ClickException(
            f"{name} is {old} in the table and {new} in the files; give their CRS with --crs, or "
            "load all the files together with --replace"
        )
    if not has_values or (str(old), str(new)) in WIDER:
        con.execute(
            f"ALTER TABLE {target} ALTER {column} TYPE {new} USING {_exactly(name, old, new)}"
        )
        return column
    return _exactly(name, new, old)


def _exactly(name: str, source: DuckDBPyType, target: DuckDBPyType) -> str:
    column = identifier(name)
    cast = f"TRY_CAST({column} AS {target})"
    message = (
        f"the column {name} would have to change from {source} to {target}; load all the files "
        "together with --replace, since it holds "
    )
    return f"""CASE WHEN TRY_CAST({cast} AS {source}) IS NOT DISTINCT FROM {column} THEN {cast}
        ELSE error({literal(message)} || CAST({column} AS VARCHAR)) END"""
