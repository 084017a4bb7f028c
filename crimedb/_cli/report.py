"""`crimedb report`: run a script, and write its comments, results and pictures as one page."""

import tempfile
from pathlib import Path

import click
import duckdb

from crimedb._cli import markers, output, report_html
from crimedb._cli.execution import Runner, stored
from crimedb._cli.options import (
    database_option,
    output_option,
    read_only_option,
    scheduler_option,
    script_argument,
    set_option,
)
from crimedb._cli.shell import Shell
from crimedb._cli.startup import opened, read_script, set_variables
from crimedb._errors import InputError
from crimedb._files import write_whole
from crimedb._script import Statement
from crimedb._sessions import session_of
from crimedb._sql import literal


@click.command()
@script_argument
@output_option(".html")
@database_option
@read_only_option
@scheduler_option
@set_option
def report(file: Path, path: Path, db: str, read_only: bool, settings: tuple[str, ...]) -> None:
    """Run a SQL script and write it as a report: one HTML file that works offline.

    Comments become prose and results tables. A comment such as @map(geom, rate) or
    @chart('histogram', x := rate) above a query draws its result.
    """
    text, origin = read_script(file)
    with opened(db, read_only) as con:
        set_variables(con, settings)
        page = render(con, text, origin, settings)
    with write_whole(path) as draft:
        draft.write_text(page, encoding="utf-8")
    click.echo(f"Wrote {path}")


def render(
    con: duckdb.DuckDBPyConnection,
    script: str,
    origin: str,
    settings: tuple[str, ...] = (),
    prints: bool = False,
) -> str:
    markers.refuse_misplaced(script, _marker_names(con))
    reporter = Reporter(con, prints)
    Shell(con, "table", reporter).run_to_end(script, origin)
    return reporter.page.finish(origin, settings, session_of(con).plugins)


def _marker_names(con: duckdb.DuckDBPyConnection) -> list[str]:
    functions = session_of(con).functions
    savers = [name.removeprefix("save_") for name in functions if name.startswith("save_")]
    return [*savers, markers.TABLE, markers.HIDE]


class Reporter(Runner):
    """Runs statements into a page and, if it `prints`, to the terminal as well."""

    def __init__(self, con: duckdb.DuckDBPyConnection, prints: bool) -> None:
        super().__init__(con, "table")
        self.page = report_html.Page()
        self._prints = prints

    def remark(self, comments: str) -> None:
        if found := markers.find(comments):
            raise InputError(f"@{found[0].name} has no query after it; put it above one")
        self.page.add_prose(comments)

    def show(self, statement: Statement, is_typed: bool) -> None:
        marked = markers.find(statement.preamble)
        names = {marker.name for marker in marked}
        pictures = [each for each in marked if each.name not in (markers.TABLE, markers.HIDE)]
        for marker in pictures:
            self._check(marker)
        self.page.add_prose(markers.prose(statement.preamble))
        shows_table = markers.TABLE in names or not pictures
        with self.showing_progress():
            result = self.con.sql(statement.sql)
            if result is None and pictures:
                raise InputError(
                    f"@{pictures[0].name} stands above a statement with no result; put it above "
                    "a query"
                )
            rows = None
            if result is not None:
                rows = (
                    self._draw(result, pictures, shows_table)
                    if pictures
                    else output.preview(result)
                )
        if rows is not None and markers.HIDE not in names:
            self.page.add_rows(rows, shows_table)
        self.page.add_sql(statement.sql, has_result=rows is not None and markers.HIDE not in names)
        if rows is not None and self._prints:
            self.print_heading(statement)
            drawn = " and a ".join(marker.name for marker in pictures)
            lines = [f"(a {drawn} in the report)", *output.note_lines(rows)]
            print(output.table(rows) if shows_table else "\n".join(lines), flush=True)

    def _check(self, marker: markers.Marker) -> None:
        known = _marker_names(self.con)
        if marker.name not in known:
            choices = ", ".join(f"@{name}" for name in known)
            raise InputError(f"there is no marker @{marker.name}; choose from {choices}")
        if not (marker.call.startswith("(") and marker.call.endswith(")")):
            raise InputError(
                f"@{marker.name} takes its arguments in brackets, as in @map(geom, rate); indent "
                "any further lines of it"
            )

    def _draw(
        self, result: duckdb.DuckDBPyRelation, pictures: list[markers.Marker], shows_table: bool
    ) -> output.Preview:
        with stored(self.con, result) as table, tempfile.TemporaryDirectory() as folder:
            needed = "*" if shows_table else "notes" if "notes" in result.columns else "1"
            rows = output.preview(self.con.table(table).project(needed))
            if not rows.total:
                self.page.add_aside("The query gave no rows, so there is nothing to draw.")
                return rows
            path = Path(folder, "picture.svg")
            for marker in pictures:
                arguments = [table, marker.call[1:-1].strip(), f"path := {literal(path)}"]
                call = f"save_{marker.name}({', '.join(filter(None, arguments))})"
                saved = output.preview(self.con.sql(f"FROM {call}"))
                self.page.add_picture(path.read_text(encoding="utf-8"), list(saved.notes))
            return rows
