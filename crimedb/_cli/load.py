"""`crimedb load`: files into a table, all or nothing, through the readers' SQL functions."""

from typing import Any

import click
import duckdb

from crimedb._cli.appending import append_rows
from crimedb._cli.execution import Runner
from crimedb._cli.startup import opened
from crimedb._errors import counted
from crimedb._sessions import session_of
from crimedb._sql import identifier, literal

SHOWN_COLUMNS = 40


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--db", metavar="FILE", required=True, help="The database, created if need be.")
@click.option("--table", metavar="NAME", required=True, help="The table to create.")
@click.option("--replace", is_flag=True, help="Replace the table if it exists.")
@click.option("--append", is_flag=True, help="Add to the table if it exists.")
@click.option("--incidents", is_flag=True, help="Load a police export through read_incidents.")
@click.option("--areas", is_flag=True, help="Load boundaries through read_areas.")
@click.option(
    "--map", "mapping", multiple=True, metavar="FIELD=COLUMN", help="With --incidents: a mapping."
)
@click.option("--date-format", multiple=True, metavar="FORMAT", help="Such as %d/%m/%Y.")
@click.option("--decimal-mark", type=click.Choice([".", ","]), help="Where numbers don't show it.")
@click.option("--text", multiple=True, metavar="COLUMN", help="A column to leave as written.")
@click.option("--separator", help="The character between cells, if it is not found.")
@click.option("--header-row", type=int, help="The row with the names, from 1; 0 for none.")
@click.option("--total-row", type=click.Choice(["drop", "keep"]), help='For a row "Total".')
@click.option("--encoding", help="That of a file that is not UTF-8, such as cp1252.")
@click.option("--sheet", help="The sheet of a workbook.")
@click.option("--layer", help="The layer of a GeoPackage or zip file.")
@click.option("--labels/--no-labels", default=None, help="A survey's value labels, or its codes.")
@click.option("--crs", help="The CRS of coordinates whose file names none, such as EPSG:2263.")
@click.option("--memory-limit", metavar="SIZE", help="Such as 2GB.")
def load(
    files: tuple[str, ...],
    db: str,
    table: str,
    replace: bool,
    append: bool,
    incidents: bool,
    areas: bool,
    memory_limit: str | None,
    **options: Any,
) -> None:
    """Load CSV, Excel, Parquet, SPSS, Stata or map files into a table."""
    for clash, names in (
        (replace and append, "replace or --append"),
        (incidents and areas, "incidents or --areas"),
    ):
        if clash:
            raise click.UsageError(f"give --{names}, not both")
    reader = "read_incidents" if incidents else "read_areas" if areas else "read_table"
    given = {name: value for name, value in options.items() if value not in (None, ())}
    if "mapping" in given:
        given["mapping"] = dict(map(_mapped, given["mapping"]))
    with opened(db) as con:
        _refuse_foreign_options(con, reader, given)
        if memory_limit:
            con.execute(f"SET memory_limit = {literal(memory_limit)}")
        runner = Runner(con, "table")
        con.begin()
        exists = _exists(con, table)
        if exists and not (replace or append):
            raise click.ClickException(f"the table {table} exists; add --replace or --append")
        with runner.explaining(), runner.showing_progress():
            if exists and append:
                rows = append_rows(
                    con, table, lambda **more: _call(reader, files, given | more), reader
                )
                if incidents:
                    _flag_repeated_ids(con, identifier(table))
            else:
                create = (
                    f"CREATE OR REPLACE TABLE {identifier(table)} AS {_call(reader, files, given)}"
                )
                [(rows,)] = con.execute(create).fetchall()
            report = _report(con, table, incidents)
            con.commit()
    source = files[0] if len(files) == 1 else counted(len(files), "file")
    verb = "Added" if exists and append else "Loaded"
    click.echo(f"{verb} {counted(rows, 'row')} from {source} into {table}.\n{report}")


def _mapped(pair: str) -> tuple[str, str | None]:
    field, equals, column = pair.partition("=")
    if not (field and equals):
        raise click.BadParameter(f"{pair!r} is not FIELD=COLUMN", param_hint="--map")
    return field, column or None


def _call(reader: str, files: tuple[str, ...], options: dict[str, Any]) -> str:
    named = (f"{identifier(name)} := {literal(value)}" for name, value in options.items())
    return f"FROM {reader}({', '.join([literal(files), *named])})"


def _refuse_foreign_options(
    con: duckdb.DuckDBPyConnection, reader: str, given: dict[str, Any]
) -> None:
    function = session_of(con).functions.get(reader)
    if function is None:
        raise click.ClickException(f"no plugin provides {reader}; don't exclude the plugin readers")
    foreign = given.keys() - {option.name for option in function.options}
    for parameter in click.get_current_context().command.params:
        if parameter.name in foreign:
            raise click.UsageError(
                f"{parameter.opts[0]} doesn't apply to {reader}; drop it, or choose another "
                "reader with --incidents or --areas"
            )


def _exists(con: duckdb.DuckDBPyConnection, table: str) -> bool:
    found = con.execute(f"""FROM information_schema.tables WHERE table_schema = current_schema()
        AND table_catalog = current_database() AND lower(table_name) = lower({literal(table)})""")
    return bool(found.fetchall())


def _flag_repeated_ids(con: duckdb.DuckDBPyConnection, table: str) -> None:
    """The reader saw only the new rows, and monthly exports often overlap."""
    con.execute(f"""
        UPDATE {table} SET flags = list_prepend('repeated_id', flags)
        WHERE 'repeated_id' NOT IN flags
            AND incident_id IN (SELECT incident_id FROM {table} GROUP BY 1 HAVING count(*) > 1)""")


def _report(con: duckdb.DuckDBPyConnection, table: str, has_flags: bool) -> str:
    described = con.execute(f"DESCRIBE {identifier(table)}").fetchall()
    columns = [
        f"{name} {'STRUCT' if kind.startswith('STRUCT') else kind}" for name, kind, *_ in described
    ]
    shown = ", ".join(columns[:SHOWN_COLUMNS] + ["..."] * (len(columns) > SHOWN_COLUMNS))
    lines = [f"{counted(len(columns), 'column')}: {shown}"]
    if has_flags:
        flags = con.execute(f"""SELECT flag, count(*)
            FROM (SELECT unnest(flags) AS flag FROM {identifier(table)})
            GROUP BY flag ORDER BY 2 DESC, 1""").fetchall()
        counts = ", ".join(f"{flag} {count:,}" for flag, count in flags)
        lines.append(f"Flags in the table: {counts or 'none'}")
    return "\n".join(lines)
