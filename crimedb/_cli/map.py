"""`crimedb map`: `save_map` on the result of a query."""

import contextlib
from pathlib import Path
from typing import Any

import click
import duckdb

from crimedb._cli import output
from crimedb._cli.execution import Runner, stored
from crimedb._cli.options import database_option, output_option, read_only_option, scheduler_option
from crimedb._cli.output import geometry_columns
from crimedb._cli.startup import opened
from crimedb._errors import InputError
from crimedb._sql import identifier, literal

COLUMNS = ("geom", "value", "label", "tooltip", "by", "count")


@click.command("map", context_settings={"ignore_unknown_options": True})
@click.argument("query")
@output_option(".html", ".png", ".svg")
@click.option("--value", metavar="COLUMN", help="The numbers or labels to colour by.")
@click.option("--geom", metavar="COLUMN", help="The geometry, if the result has several.")
@click.option("--label", metavar="COLUMN", help="The name that heads each tooltip.")
@click.option("--tooltip", metavar="COLUMN", help="More for the tooltips.")
@click.option("--by", metavar="COLUMN", help="Draw a small map for each value of this.")
@click.option("--outlines", metavar="QUERY", help="Boundaries to draw over the map.")
@click.option("--title", help="The heading.")
@click.option("--subtitle", help="A line under the heading.")
@click.option("--caption", help="Small print, such as the source.")
@click.option("--legend", help="The legend's heading.")
@click.option("--scheme", help="quantiles, natural_breaks, equal_interval or geometric.")
@click.option("--classes", type=int, help="How many classes there are at most.")
@click.option("--palette", help="A Matplotlib colour map, such as Blues.")
@click.option("--center", type=float, help="The middle of a diverging palette.")
@click.option("--suppress-small", type=int, metavar="N", help="Hide counts from 1 to N - 1.")
@click.option("--count", metavar="COLUMN", help="The count to suppress by, if not the value.")
@click.option("--crs", help="The CRS of geometry that has none.")
@database_option
@read_only_option
@scheduler_option
def map_command(
    query: str, path: Path, outlines: str | None, db: str, read_only: bool, **options: Any
) -> None:
    """Draw the result of a query as a map. A COLUMN can also be a SQL expression."""
    with opened(db, read_only) as con, contextlib.ExitStack() as stack:
        runner = Runner(con, "table")
        stack.enter_context(runner.explaining())
        with runner.showing_progress():
            result = runner.last_result(query)
            options["geom"] = options["geom"] or _only_geometry(result, "name it with --geom")
            arguments = {"value": "NULL", "path": literal(path)} | {
                name: _column(result, given) if name in COLUMNS else literal(given)
                for name, given in options.items()
                if given is not None
            }
            source = stack.enter_context(stored(con, result))
            if outlines:
                borders = runner.last_result(outlines)
                geom = identifier(_only_geometry(borders, "select just one for --outlines"))
                borders = borders.project(f"{geom} AS geom")
                arguments["outlines"] = stack.enter_context(stored(con, borders, "outlines"))
            named = ", ".join(f"{identifier(name)} := {sql}" for name, sql in arguments.items())
            saved = output.preview(con.sql(f"FROM save_map({source}, {named})"))
    click.echo("\n".join([f"Wrote {path}", *saved.notes]))


def _column(result: duckdb.DuckDBPyRelation, given: str) -> str:
    return identifier(given) if given.lower() in map(str.lower, result.columns) else given


def _only_geometry(result: duckdb.DuckDBPyRelation, remedy: str) -> str:
    found = list(geometry_columns(result))
    if not found:
        raise InputError(
            "the query gives no geometry; select some, as in ST_Point(longitude, latitude) AS geom"
        )
    if len(found) > 1:
        raise InputError(f"the query gives the geometry columns {', '.join(found)}; {remedy}")
    return found[0]
