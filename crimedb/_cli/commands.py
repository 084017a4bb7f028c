"""The `crimedb` command, and its subcommands that run SQL."""

import io
import re
import sys
import warnings
from pathlib import Path
from typing import Any

import click
import duckdb

from crimedb._cli import help
from crimedb._cli.demo import demo
from crimedb._cli.options import database_option, format_option, opened, read_only_option
from crimedb._cli.plugins import plugin
from crimedb._cli.shell import Quit, Shell
from crimedb._errors import Error, explain
from crimedb._files import read_text
from crimedb._sql import identifier, literal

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
    commands=[demo, plugin],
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
def shell(database: str, style: str, read_only: bool) -> None:
    """Open the SQL shell. Piped input runs as a script."""
    with opened(database, read_only) as con:
        if not sys.stdin.isatty():
            Shell(con, style).run(_piped_text(), "")
            return
        from crimedb._cli.prompt import interact

        interact(Shell(con, style), database)


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("query")
@database_option
@format_option
@read_only_option
def sql(query: str, db: str, style: str, read_only: bool) -> None:
    """Run SQL and print its results."""
    with opened(db, read_only) as con:
        Shell(con, style).run(query, "")


@main.command()
@click.argument(
    "file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
)
@database_option
@format_option
@read_only_option
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="A variable for getvariable('NAME'). A plain number is a number, anything else text.",
)
def run(file: Path, db: str, style: str, read_only: bool, settings: tuple[str, ...]) -> None:
    """Run a SQL script, or standard input for -, and print its results."""
    assignments = [_assignment(setting) for setting in settings]
    text, origin = (_piped_text(), "") if file == Path("-") else (read_text(file), file.name)
    with opened(db, read_only) as con:
        for assignment in assignments:
            con.execute(assignment)
        Shell(con, style).run(text, origin)


@main.command("help")
@click.argument("function", required=False)
def help_command(function: str | None) -> None:
    """Show a function's help, or list the functions."""
    with opened() as con:
        click.echo(help.function_help(con, function) if function else help.function_list(con))


def _piped_text() -> str:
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
