"""`crimedb demo`: run a study on bundled data."""

import contextlib
import hashlib
import itertools
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import duckdb

from crimedb._cli.options import database_option, output_option, scheduler_option
from crimedb._cli.report import render
from crimedb._cli.shell import Shell
from crimedb._cli.startup import opened
from crimedb._files import write_whole
from crimedb._sessions import session_of
from crimedb._sql import identifier, literal

DEMO_COMMENT = "made by crimedb demo"


@click.command()
@click.argument("name", required=False)
@database_option
@scheduler_option
@click.option("--list", "lists", is_flag=True, help="Name the studies.")
@click.option("--sql", "prints_sql", is_flag=True, help="Print the script instead of running it.")
@output_option(".html", required=False)
@click.option("--report/--no-report", default=True, help="Whether to write the report.")
def demo(
    name: str | None, db: str, lists: bool, prints_sql: bool, path: Path | None, report: bool
) -> None:
    """Run a study on bundled data, and write its report. With --db its tables are kept."""
    with opened(":memory:" if lists or prints_sql else db) as con:
        demos = session_of(con).contributions("crimedb_demos")
        if lists:
            for each in demos:
                click.echo(f"{each.name}: {each.summary}")
            return
        chosen = next((d for d in demos if (d.name == name if name else d.default)), None)
        if chosen is None:
            raise click.ClickException(f"there is no demo {name or 'to run'}; see demo --list")
        if prints_sql:
            click.echo(chosen.script, nl=False)
            return
        with _replacing_earlier_demo(con):
            if not report:
                Shell(con, "table").run(chosen.script, f"{chosen.name}.sql")
                return
            page = render(con, chosen.script, f"{chosen.name}.sql", prints=True).encode()
    path = path or _free_path(chosen.name)
    with write_whole(path) as draft:
        draft.write_bytes(page + _seal(page))
    click.echo(f"\nThe report is {path.resolve()}")


def _free_path(name: str) -> Path:
    """A name that no file has, or only the unchanged report of an earlier demo."""
    folder = Path() if os.access(".", os.W_OK) else Path(tempfile.mkdtemp())
    endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (folder / f"crimedb-demo-{name}{ending}.html" for ending in endings)
    return next(path for path in paths if not os.path.lexists(path) or _is_sealed(path))


def _seal(page: bytes) -> bytes:
    return f"<!-- {DEMO_COMMENT}: {hashlib.sha256(page).hexdigest()} -->\n".encode()


def _is_sealed(path: Path) -> bool:
    content = path.read_bytes() if path.is_file() and os.access(path, os.R_OK) else b""
    return content.endswith(_seal(content[: -len(_seal(b""))]))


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
