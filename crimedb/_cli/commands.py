"""The `crimedb` command, and its subcommands that run SQL."""

import io
import sys
import warnings
from pathlib import Path
from typing import Any

import click
import duckdb

from crimedb._cli import help
from crimedb._cli.demo import demo
from crimedb._cli.export import export
from crimedb._cli.load import load
from crimedb._cli.map import map_command
from crimedb._cli.options import (
    database_option,
    format_option,
    read_only_option,
    scheduler_option,
    script_argument,
    set_option,
)
from crimedb._cli.plugins import plugin
from crimedb._cli.report import report
from crimedb._cli.shell import Quit, Shell
from crimedb._cli.startup import opened, piped_text, read_script, set_variables
from crimedb._errors import Error, explain

INTERRUPTED = 130
DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db", ":memory:")


class _Commands(click.Group):
    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        # A mistyped command must not become a new database file.
        is_database = args[0].endswith(DATABASE_SUFFIXES) or Path(args[0]).is_file()
        if args[0] not in self.commands and (is_database or args[0].startswith("-")):
            args = ["shell", *args]
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
            sys.stdout.reconfigure(encoding="utf-8")
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except Quit:
            return None
        except (Error, duckdb.Error) as error:
            raise click.ClickException(explain(error)) from None
        except BrokenPipeError:  # Click ends quietly when the reader has had enough.
            raise
        except OSError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


@click.group(
    cls=_Commands,
    commands=[demo, export, load, map_command, report, plugin],
    invoke_without_command=True,
    subcommand_metavar="[FILE.duckdb | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "ignore_unknown_options": True},
)
@click.version_option(package_name="crimedb")
@click.option("--exclude-plugin", multiple=True, metavar="NAME", help="Leave a plugin out.")
@click.pass_context
def main(ctx: click.Context, exclude_plugin: tuple[str, ...]) -> None:
    """Spatial crime statistics inside DuckDB. Without a command, this opens the SQL shell."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(shell)


@main.command()
@click.argument("database", default=":memory:")
@format_option
@read_only_option
@scheduler_option
def shell(database: str, style: str, read_only: bool) -> None:
    """Open the SQL shell. Piped input runs as a script."""
    with opened(database, read_only) as con:
        if not sys.stdin.isatty():
            Shell(con, style).run(piped_text(), "")
            return
        from crimedb._cli.prompt import interact

        interact(Shell(con, style), database)


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("query")
@database_option
@format_option
@read_only_option
@scheduler_option
def sql(query: str, db: str, style: str, read_only: bool) -> None:
    """Run SQL and print its results."""
    with opened(db, read_only) as con:
        Shell(con, style).run(query, "")


@main.command()
@script_argument
@database_option
@format_option
@read_only_option
@scheduler_option
@set_option
def run(file: Path, db: str, style: str, read_only: bool, settings: tuple[str, ...]) -> None:
    """Run a SQL script, or standard input for -, and print its results."""
    text, origin = read_script(file)
    with opened(db, read_only) as con:
        set_variables(con, settings)
        Shell(con, style).run(text, origin)


@main.command("help")
@click.argument("function", required=False)
def help_command(function: str | None) -> None:
    """Show a function's help, or list the functions."""
    with opened() as con:
        click.echo(help.function_help(con, function) if function else help.function_list(con))
