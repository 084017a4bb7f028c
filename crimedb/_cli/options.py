"""What the commands share."""

import logging
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click
import duckdb

from crimedb._cli import output
from crimedb._connection import connect
from crimedb._files import read_text
from crimedb._sql import identifier, literal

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
scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    expose_value=False,
    callback=lambda context, _, address: address and context.meta.update(scheduler=address),
    help="Send groups, zones, folds and replicates to this Dask scheduler.",
)
script_argument = click.argument(
    "file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="A variable for getvariable('NAME'). A plain number is a number, anything else text.",
)


def output_option(*suffixes: str, required: bool = True) -> Callable[[Any], Any]:
    """`-o FILE`, checked before any work is done."""
    endings = " or ".join(filter(None, [", ".join(suffixes[:-1]), suffixes[-1]]))

    def check(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        if path and path.suffix.lower() not in suffixes:
            raise click.BadParameter(f"end the name in {endings}")
        if path and not path.parent.is_dir():
            raise click.BadParameter(f"there is no folder {str(path.parent)!r}")
        return path

    return click.option(
        "-o",
        "--output",
        "path",
        required=required,
        type=click.Path(dir_okay=False, path_type=Path),
        callback=check,
        help=f"The file to write or replace, ending in {endings}.",
    )


def opened(database: str = ":memory:", read_only: bool = False) -> duckdb.DuckDBPyConnection:
    context = click.get_current_context()
    excluded, scheduler = (
        context.find_root().params["exclude_plugin"],
        context.meta.get("scheduler"),
    )
    if scheduler:  # Dask logs a traceback for each failure that we report in one sentence.
        logging.getLogger("distributed.utils").setLevel(logging.CRITICAL)
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    return connect(database, read_only, exclude=excluded, scheduler=scheduler)


def geometry_columns(result: duckdb.DuckDBPyRelation) -> dict[str, str | None]:
    """Each geometry column's name and CRS."""
    found = (re.fullmatch(r"(?s)GEOMETRY(?:\('(.*)'\))?", str(kind)) for kind in result.types)
    return {
        name: match[1] and match[1].replace("''", "'")
        for name, match in zip(result.columns, found, strict=True)
        if match
    }


def read_script(file: Path) -> tuple[str, str]:
    """A script's text, and its name for messages."""
    return (piped_text(), "") if file == Path("-") else (read_text(file), file.name)


def set_variables(con: duckdb.DuckDBPyConnection, settings: Iterable[str]) -> None:
    for setting in settings:
        con.execute(_assignment(setting))


def piped_text() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise click.ClickException("the piped input is not UTF-8 text; save it as UTF-8") from None


def _assignment(setting: str) -> str:
    name, equals, value = setting.partition("=")
    if not (name and equals):
        raise click.BadParameter(f"{setting!r} is not NAME=VALUE", param_hint="--set")
    # A code such as 007 stays text.
    is_number = re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?", value)
    return f"SET VARIABLE {identifier(name)} = {value if is_number else literal(value)}"
