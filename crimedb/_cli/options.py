"""What the commands share."""

import click
import duckdb

from crimedb._cli import output
from crimedb._connection import connect

database_option = click.option(
    "--db",
    metavar="FILE",
    default=":memory:",
    help="The database file, created if need be. Without it nothing is kept.",
)
format_option = click.option(
    "--format", "style", type=click.Choice(output.FORMATS), default="table", show_default=True
)
read_only_option = click.option("--read-only", is_flag=True, help="Refuse changes to the database.")


def opened(database: str = ":memory:", read_only: bool = False) -> duckdb.DuckDBPyConnection:
    excluded = click.get_current_context().find_root().params["exclude_plugin"]
    return connect(database, read_only, exclude=excluded)
