"""Copy what DuckDB can't read into files that it can, in a private folder that goes at exit."""

import codecs
import csv
import functools
import glob
import re
import tempfile
import uuid
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

import crimedb
from crimedb_readers import header
from crimedb_readers.numbers import PATTERNS

Options = ParamSpec("Options")

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
WITH_COMMA = re.compile(r"\W*\d[\d. ]*,\d+\W*")
SURVEYS = {".sav": "read_sav", ".zsav": "read_sav", ".por": "read_por", ".dta": "read_dta"}


@functools.cache
def _folder(parent: Path | None) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="crimedb-", dir=parent)


def _new_path(suffix: str, parent: Path | None = None) -> Path:
    if parent:
        parent.mkdir(parents=True, exist_ok=True)
    folder = Path(_folder(parent).name)
    folder.mkdir(mode=0o700, exist_ok=True)  # DuckDB may have cleared its temp_directory.
    return folder / (uuid.uuid4().hex + suffix)


def version(path: Path) -> Hashable:
    """What differs once a file changes."""
    status = path.stat()
    return path, status.st_mtime_ns, status.st_ctime_ns, status.st_size


def _once_for_each_version(
    copy: Callable[Concatenate[Path, Options], Path],
) -> Callable[Concatenate[Path, Options], Path]:
    """DuckDB binds a statement more than once, and each time asks for the copy."""
    made: dict[object, Path] = {}

    def cached(path: Path, /, *options: Options.args, **named: Options.kwargs) -> Path:
        # A shapefile is several files of one name.
        parts = filter(Path.is_file, path.parent.glob(f"{glob.escape(path.stem)}.*"))
        key = (version(path), frozenset(map(version, parts)), options, *named.items())
        if key not in made or not made[key].exists():
            made[key] = copy(path, *options, **named)
        return made[key]

    return cached


def text_copy(lines: Iterable[str]) -> Path:
    copy = _new_path(".csv")
    with copy.open("w", encoding="utf-8", newline="") as file:
        file.writelines(lines)
    return copy


@_once_for_each_version
def sheet_as_csv(path: Path, sheet: str | None) -> Path:
    import python_calamine

    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            cells = _choose_sheet(path, book, sheet).to_python(skip_empty_area=False)
    except (python_calamine.CalamineError, OSError) as error:
        raise crimedb.InputError(
            f"can't read {path.name!r} ({error}); save it again as a workbook with no password"
        ) from None
    if any(isinstance(cell, str) and WITH_COMMA.fullmatch(cell) for row in cells for cell in row):
        cells = [list(map(_unmistakable, row)) for row in cells]
    copy = _new_path(".csv")
    with copy.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_plain, row) for row in cells)
    return copy


def _choose_sheet(path: Path, book: Any, wanted: str | None) -> Any:
    names = [name for name in book.sheet_names if wanted is None or name.lower() == wanted.lower()]
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    # A sheet of notes has one column.
    tables = [sheet for sheet in sheets if sheet.width > 1] or [s for s in sheets if s.width]
    if len(tables or sheets) != 1:
        cause = f"no sheet {wanted!r}" if wanted else "several sheets"
        raise crimedb.InputError(
            f"{path.name!r} has {cause}; give one of {book.sheet_names} as sheet"
        )
    return (tables or sheets)[0]


def _unmistakable(value: object) -> object:
    """Beside text such as 0,5, the number 1.234 would be taken for thousands."""
    is_doubtful = isinstance(value, float) and re.fullmatch(PATTERNS["either ."], str(value))
    return f"{value}0" if is_doubtful else value


def _plain(value: object) -> object:
    """Workbooks and surveys store the code 7 as 7.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


@_once_for_each_version
def survey_as_parquet(path: Path, labels: bool, encoding: str | None) -> Path:
    import pyarrow as pa
    import pyarrow.parquet
    import pyreadstat

    read = getattr(pyreadstat, SURVEYS[path.suffix.lower()])
    try:
        frame, details = read(path, **({"encoding": encoding} if encoding else {}))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise crimedb.InputError(
            f"can't read {path.name!r} ({error}); check the file and its encoding"
        ) from None
    columns, added = {}, {}
    for name, values in frame.items():
        known = details.variable_value_labels.get(name) if labels else None
        column = pa.array(values, from_pandas=True)
        if known:
            text = pa.array(values.map(known), pa.string(), from_pandas=True)
            if text.null_count == column.null_count:
                column = text
            elif text.null_count < len(text):
                # A scale with labelled ends, or an age with "refused", must stay a number.
                added[f"{name}_label"] = text
        is_whole = pa.types.is_floating(column.type) and (values.dropna() % 1 == 0).all()
        columns[name] = (
            column.cast(pa.int64()) if is_whole and values.abs().max() < 2**53 else column
        )
    names = header.distinct_names([*columns, *added])
    copy = _new_path(".parquet")
    pyarrow.parquet.write_table(pa.table([*columns.values(), *added.values()], names), copy)
    return copy


@_once_for_each_version
def attributes_as_parquet(
    path: Path, location: str, encoding: str | None, folder: Path | None
) -> Path:
    """A shapefile's table, in the encoding that is given, or else that it names, or else UTF-8."""
    import pyarrow as pa
    import pyarrow.parquet
    import pyogrio

    try:
        codec = encoding and codecs.lookup(encoding).name
        _, table = pyogrio.read_arrow(
            location, encoding=codec, read_geometry=False, return_fids=True
        )
        table.validate(full=True)
    except (pa.ArrowInvalid, UnicodeError, LookupError):
        raise crimedb.InputError(
            f"{path.name!r} has text that is not {encoding or 'UTF-8'}; give its encoding, such as "
            "'cp1252'"
        ) from None
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, OSError) as error:
        raise crimedb.InputError(f"can't read {path.name!r} ({error}); fetch it again") from None
    copy = _new_path(".parquet", folder)
    pyarrow.parquet.write_table(table, copy)
    return copy
