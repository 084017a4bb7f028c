"""Open files of any format as relations."""

import contextlib
import glob
import re
import tempfile
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

import duckdb

import crimedb
from crimedb import identifier, literal
from crimedb_readers import copies, delimited, maps

Connection = duckdb.DuckDBPyConnection
Found = TypeVar("Found")

SAMPLE_ROWS = 2000
REMEMBERED_PASSES = 64

_passes: dict[Hashable, Any] = {}


@dataclass(frozen=True)
class Settings:
    """What the user has said about the files."""

    sheet: str | None = None
    layer: str | None = None
    header_row: int | None = None
    encoding: str | None = None
    labels: bool = True
    crs: str | None = None
    separator: str | None = None


@dataclass(frozen=True)
class Source:
    """One file, or several that are written alike.

    Attributes:
        types: Each column's SQL type, by name.
        separator: Set where the file has no types of its own, so that every column is text.
        unnamed: The columns whose header is blank.
        scan: Of text files; SQL for the cells as they stand, which is the quickest to run.
        version: Of text files; it differs once they change or are read in another way.
    """

    name: str
    every_row: str
    types: dict[str, str]
    separator: str | None = None
    unnamed: frozenset[str] = frozenset()
    scan: str | None = None
    version: Hashable = None
    n_files: int = 1

    @property
    def sql(self) -> str:
        """The rows, less the empty ones of a text file. Reading them meets any bad line."""
        has_value = " OR ".join(f"{identifier(name)} IS NOT NULL" for name in self.types)
        return f"(FROM {self.every_row} WHERE {has_value})" if self.separator else self.every_row


@contextlib.contextmanager
def examining(paths: Sequence[Path]) -> Iterator[Connection]:
    """A connection for looking at files, whose errors become ours."""
    try:
        with crimedb.side_connection() as con:
            yield con
    except duckdb.PermissionException:
        raise crimedb.InputError(
            f"{paths[0].name!r} is read through a copy or an archive, which is closed to this "
            f"connection; add {tempfile.gettempdir()!r} to allowed_directories, or unzip it"
        ) from None
    except duckdb.Error as error:
        which = repr(paths[0].name) if len(paths) == 1 else "one of the files"
        # DuckDB goes on to suggest options of its own readers.
        cause = re.split(r"\n\s*(?:Possible|LINE \d)", str(error))[0].split("Error: ", 1)[-1]
        if own := re.match(r"read_\w+: (.*)", cause):  # Our own SQL has raised it.
            raise crimedb.InputError(own[1]) from None
        file = re.search(r"\n\s*file = (.*)", str(error))
        if file and Path(file[1]) in paths:  # And not a copy, whose name means nothing.
            which = repr(Path(file[1]).name)
        raise crimedb.InputError(_unreadable(which, cause)) from None


def _unreadable(file: str, cause: str) -> str:
    if line := re.search(r"CSV Error on Line: (\d+)\nOriginal Line: ?\s*(.{0,60})", cause):
        place = f"line {line[1]} of {file}, which begins {line[2].strip()!r},"
        if cells := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", cause):
            return (
                f"{place} has {'more' if int(cells[2]) > int(cells[1]) else 'fewer'} than the "
                f"{cells[1]} cells of the other rows; mend or remove it, and put quotes around "
                "text that holds the separator"
            )
        if "unterminated quote" in cause:
            return f"{place} has a stray quote; close it, or double one that is part of the text"
        if "Invalid unicode" in cause:
            return f"{place} is not UTF-8 text; give the file's encoding, such as 'cp1252'"
    details = "; ".join(cause.strip().splitlines())
    return f"can't read {file} ({details}); mend the file or export it again"


def once(sources: Sequence[Source], question: Hashable, answer: Callable[[], Found]) -> Found:
    """Remember a pass over text files until they change, since a statement is bound repeatedly."""
    key = (question, *(source.version for source in sources))
    if (found := _passes.get(key)) is None:
        if len(_passes) >= REMEMBERED_PASSES:
            _passes.clear()
        found = _passes[key] = answer()
    return cast(Found, found)


def check_every_row(con: Connection, source: Source) -> None:
    """Meet a text file's bad line here. In the user's query, DuckDB would advise skipping it."""
    if source.scan:
        every_cell = f"SELECT count(COLUMNS(*)) FROM {source.scan}"
        once([source], "is sound", lambda: con.execute(every_cell).fetchall())


def open_files(con: Connection, paths: Sequence[Path], settings: Settings) -> list[Source]:
    sources = []
    alike: dict[delimited.Dialect, dict[Path, Path]] = {}
    for path in paths:
        suffix = path.suffix.lower()
        if suffix in maps.SIDE_FILES:
            raise crimedb.InputError(f"{path.name!r} is part of a shapefile; give its .shp file")
        if suffix in maps.DRIVERS:
            sql = maps.scan(con, path, settings.layer, settings.encoding)
            sources.append(_typed(con, path, sql, settings.crs))
        elif suffix in (".parquet", ".geoparquet", *copies.SURVEYS):
            stored = path
            if suffix in copies.SURVEYS:
                stored = copies.survey_as_parquet(path, settings.labels, settings.encoding)
            sql = f"read_parquet({_exactly(stored)}, hive_partitioning = false)"
            sources.append(_typed(con, path, sql, settings.crs))
        else:
            text, dialect = delimited.examine(
                path, settings.sheet, settings.separator, settings.header_row, settings.encoding
            )
            alike.setdefault(dialect, {})[path] = text
    return sources + [_text(dialect, files, settings) for dialect, files in alike.items()]


def keep_sample(con: Connection, query: str) -> str:
    """Store a query's first rows on the side connection, and name their table."""
    con.execute(f"CREATE OR REPLACE TEMP TABLE first_rows AS FROM {query} LIMIT {SAMPLE_ROWS}")
    return "first_rows"


def stacked(queries: Sequence[str]) -> str:
    return "(" + " UNION ALL BY NAME ".join(f"(FROM {query})" for query in queries) + ")"


def column_types(con: Connection, sql: str) -> dict[str, str]:
    return {name: kind for name, kind, *_ in con.execute(f"DESCRIBE FROM {sql}").fetchall()}


def _exactly(path: Path) -> str:
    """DuckDB takes every file name for a pattern."""
    return literal(glob.escape(str(path)))


def _typed(con: Connection, path: Path, sql: str, crs: str | None) -> Source:
    sql = maps.with_crs(con, path, sql, column_types(con, sql), crs)
    return Source(path.name, sql, column_types(con, sql))


def _text(dialect: delimited.Dialect, files: dict[Path, Path], settings: Settings) -> Source:
    types = dict.fromkeys(dialect.names, "VARCHAR")
    scan = f"""read_csv(
        [{", ".join(map(_exactly, files.values()))}], columns = {literal(types)},
        auto_detect = false, hive_partitioning = false, delim = {literal(dialect.separator)},
        quote = '"', escape = '"', skip = {dialect.lines_above}, header = {dialect.has_header},
        compression = {literal("gzip" if dialect.is_gzipped else "none")})"""
    columns = [identifier(name) for name in types]
    sql = f"(SELECT {', '.join(f'{trimmed(c)} AS {c}' for c in columns)} FROM {scan})"
    name = next(iter(files)).name
    version = (settings, *map(copies.version, files))
    return Source(name, sql, types, dialect.separator, dialect.unnamed, scan, version, len(files))


def trimmed(text: str) -> str:
    """SQL for text less the spaces around it, and NULL for none. trim alone is far slower."""
    return (
        f"CASE WHEN prefix({text}, ' ') OR suffix({text}, ' ') "
        f"THEN nullif(trim({text}), '') ELSE {text} END"
    )
