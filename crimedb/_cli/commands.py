"""The `crimedb` command."""

import contextlib
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import duckdb

from crimedb._cli import output, script
from crimedb._cli.execution import Runner, explain
from crimedb._connection import connect
from crimedb._errors import Error
from crimedb._files import read_text
from crimedb._sessions import session_of
from crimedb._sql import identifier, literal

INTERRUPTED = 130
DEMO_COMMENT = "made by crimedb demo"

database_option = click.option(
    "--db",
    metavar="FILE",
    default=":memory:",
    help="The database file, created if need be. Without it nothing is kept.",
)
format_option = click.option(
    "--format", "style", type=click.Choice(output.FORMATS), default="table", show_default=True
)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except (Error, duckdb.Error) as error:
            raise click.ClickException(explain(error)) from None
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="crimedb")
@click.option("--exclude-plugin", multiple=True, metavar="NAME", help="Leave a plugin out.")
def main(exclude_plugin: tuple[str, ...]) -> None:
    """Spatial crime statistics inside DuckDB."""


@contextlib.contextmanager
def opened(database: str) -> Iterator[duckdb.DuckDBPyConnection]:
    excluded = click.get_current_context().find_root().params["exclude_plugin"]
    with connect(database, exclude=excluded) as con:
        # SQL must not find this program's Python variables as tables.
        con.execute("SET python_enable_replacements = false")
        yield con


@main.command(context_settings={"ignore_unknown_options": True})
@click.argument("query")
@database_option
@format_option
def sql(query: str, db: str, style: str) -> None:
    """Run SQL and print its results."""
    with opened(db) as con:
        Runner(con, style).run_all(script.split(query))


@main.command()
@click.argument(
    "file", type=click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
)
@database_option
@format_option
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="A variable for getvariable('NAME'). A plain number is a number, anything else text.",
)
def run(file: Path, db: str, style: str, settings: tuple[str, ...]) -> None:
    """Run a SQL script, or standard input for -, and print its results."""
    assignments = [_assignment(setting) for setting in settings]
    is_piped = file == Path("-")
    statements = script.split(sys.stdin.read() if is_piped else read_text(file))
    with opened(db) as con:
        for assignment in assignments:
            con.execute(assignment)
        Runner(con, style).run_all(statements, "" if is_piped else file.name)


def _assignment(setting: str) -> str:
    name, equals, value = setting.partition("=")
    if not (name and equals):
        raise click.BadParameter(f"{setting!r} is not NAME=VALUE", param_hint="--set")
    # A code such as 007 stays text.
    is_number = re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?", value)
    return f"SET VARIABLE {identifier(name)} = {value if is_number else literal(value)}"


@main.command()
@click.argument("name", required=False)
@database_option
@click.option("--list", "lists", is_flag=True, help="Name the studies.")
@click.option("--sql", "prints_sql", is_flag=True, help="Print the script instead of running it.")
def demo(name: str | None, db: str, lists: bool, prints_sql: bool) -> None:
    """Run a study on bundled data. With --db its tables are kept for you to explore."""
    with opened(":memory:" if lists or prints_sql else db) as con:
        demos = [each for plugin in session_of(con).plugins for each in plugin.demos]
        if lists:
            for each in demos:
                click.echo(f"{each.name}: {each.summary}")
            return
        chosen = next((d for d in demos if (d.name == name if name else d.default)), None)
        if chosen is None:
            raise click.ClickException(f"there is no demo {name or 'to run'}; see demo --list")
        if prints_sql:
            click.echo(chosen.script(), nl=False)
            return
        runner = Runner(con, "table")
        with _replacing_earlier_demo(con):
            runner.run_all(script.split(chosen.script()), f"{chosen.name}.sql")


@contextlib.contextmanager
def _replacing_earlier_demo(con: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """A demo replaces its own tables, known by their comment, and never one of the user's."""

    def tables() -> dict[str, str | None]:
        listing = con.execute(
            "SELECT table_name, comment FROM duckdb_tables() "
            "WHERE database_name = current_database() AND schema_name = current_schema()"
        )
        return {identifier(name): comment for name, comment in listing.fetchall()}

    con.begin()
    for table, comment in tables().items():
        if comment == DEMO_COMMENT:
            con.execute(f"DROP TABLE {table}")
    users_tables = tables()
    yield
    for table in tables().keys() - users_tables.keys():
        con.execute(f"COMMENT ON TABLE {table} IS {literal(DEMO_COMMENT)}")
    con.commit()
