"""The options and arguments that several commands take."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from crimedb._cli import output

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
