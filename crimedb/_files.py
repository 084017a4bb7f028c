"""Rules for functions that touch files."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb

from crimedb._errors import InputError
from crimedb._jobs import checkpoint, side_connection
from crimedb._sql import literal


def permitted_path(argument: str, text: str) -> Path:
    """Resolve a path, provided that DuckDB's own settings allow access to it."""
    path = Path(os.path.expanduser(text)).resolve()  # noqa: PTH111 (it keeps a name like ~x)
    _glob(argument, text, path)
    return path


def matching_files(argument: str, text: str) -> list[Path]:
    """The permitted file of this name or, failing that, those that it matches as a pattern."""
    path = permitted_path(argument, text)
    if path.is_file():
        return [path]
    if found := sorted(_glob(argument, text, path)):
        return [permitted_path(argument, each) for each in found]
    raise InputError(f"{argument} {text!r} matches no file; check its spelling and folder")


def _glob(argument: str, text: str, pattern: Path) -> list[str]:
    with side_connection() as con:
        try:
            return [name for (name,) in con.execute(f"FROM glob({literal(pattern)})").fetchall()]
        except duckdb.PermissionException:
            raise InputError(
                f"{argument} {text!r} is closed to this connection by enable_external_access; "
                "use a folder listed in allowed_directories"
            ) from None


def read_text(path: Path) -> str:
    """Read a UTF-8 file, with or without a byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{str(path)!r} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"can't read {str(path)!r} ({error.strerror}); check the file") from None


@contextlib.contextmanager
def write_whole(path: Path) -> Iterator[Path]:
    """Give a draft path to write to, which replaces `path` only if the block ends well."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".crimedb-") as folder:
            draft = Path(folder, path.name)
            yield draft
            checkpoint()
            draft.replace(path)
    except OSError as error:
        raise InputError(
            f"can't write {str(path)!r} ({error.strerror}); choose another path"
        ) from None
