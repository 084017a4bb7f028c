"""What a command does before any SQL: open the database, read the script, and set variables."""

import logging
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import click
import duckdb

from crimedb._connection import connect
from crimedb._files import read_text
from crimedb._sql import identifier, literal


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


def piped_text() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise click.ClickException("the piped input is not UTF-8 text; save it as UTF-8") from None


def read_script(file: Path) -> tuple[str, str]:
    """A script's text, and its name for messages."""
    return (piped_text(), "") if file == Path("-") else (read_text(file), file.name)


def set_variables(con: duckdb.DuckDBPyConnection, settings: Iterable[str]) -> None:
    for setting in settings:
        con.execute(_assignment(setting))


def _assignment(setting: str) -> str:
    name, equals, value = setting.partition("=")
    if not (name and equals):
        raise click.BadParameter(f"{setting!r} is not NAME=VALUE", param_hint="--set")
    # A code such as 007 stays text.
    is_number = re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?", value)
    return f"SET VARIABLE {identifier(name)} = {value if is_number else literal(value)}"
