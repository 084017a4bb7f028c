"""Open a DuckDB connection, or adopt one, with spatial and every function present."""

import importlib.util
import os
import threading
import warnings
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import duckdb

from crimedb._bridge import install
from crimedb._catalogue import TakenNames, functions_by_name, load_catalogue, refuse_taken_names
from crimedb._errors import Error, PluginWarning
from crimedb._interrupts import watch_for_interrupt
from crimedb._sessions import session_of
from crimedb._sql import identifier, literal

# Older storage formats forget a geometry column's CRS.
STORAGE = {"storage_compatibility_version": "v1.5.0"}
DEFAULT_SETTINGS = {**STORAGE, "autoinstall_known_extensions": False}
# These would shut spatial out, so they are set after it is loaded, in this order.
SANDBOX_SETTINGS = (
    "allowed_directories",
    "allowed_paths",
    "enable_external_access",
    "disabled_filesystems",
    "lock_configuration",
)
_registering = threading.RLock()


def connect(
    path: str | os.PathLike[str] = ":memory:",
    read_only: bool = False,
    config: Mapping[str, Any] | None = None,
    *,
    plugins: Iterable[object] = (),
    exclude: Iterable[str] = (),
    scheduler: Any = None,
) -> duckdb.DuckDBPyConnection:
    """Open a DuckDB database with spatial loaded and every plugin's functions present.

    Args:
        path: The database file, which is created if need be.
        read_only: Whether to refuse changes to it.
        config: DuckDB settings, as for `duckdb.connect`.
        plugins: Plugin modules, or single declared functions, for this connection alone.
        exclude: The names of installed plugins to leave out.
        scheduler: A Dask scheduler's address, or a `distributed.Client`, for independent work.
    """
    path = os.fspath(path)
    settings = {name.lower(): value for name, value in (config or {}).items()}
    sandbox = {name: settings.pop(name) for name in SANDBOX_SETTINGS if name in settings}
    with _registering:
        # DuckDB refuses a second connection to a file unless its config is the same. So our own
        # settings stay out of the config, and a new file gets its format from a first, brief visit.
        is_file = path and not path.startswith(":")
        expanded = Path(os.path.expanduser(path))  # noqa: PTH111 (Path's fails on ~draft)
        if is_file and not read_only and not expanded.exists():
            duckdb.connect(path, config={**STORAGE, **settings}).close()
        con = duckdb.connect(path, read_only=read_only, config=settings)
        try:
            _register(con, plugins, exclude)
            defaults = {
                key: value for key, value in DEFAULT_SETTINGS.items() if key not in settings
            }
            _apply_settings(con, defaults | sandbox)
            if scheduler is not None:
                session_of(con).use_cluster(scheduler)
        except BaseException:
            con.close()
            raise
    return con


def register(
    con: duckdb.DuckDBPyConnection,
    *,
    plugins: Iterable[object] | None = None,
    exclude: Iterable[str] | None = None,
) -> duckdb.DuckDBPyConnection:
    """Add spatial and every plugin's functions to a connection or cursor, and return it.

    It is safe to repeat, and writes nothing into the database. `plugins` and `exclude` are as for
    `connect`; left out, they stay as they were on this connection.
    """
    with _registering:
        _register(con, plugins, exclude)
    return con


def _register(
    con: duckdb.DuckDBPyConnection,
    plugins: Iterable[object] | None,
    exclude: Iterable[str] | None,
) -> None:
    session = session_of(con)
    extra = session.extra_plugins if plugins is None else tuple(plugins)
    excluded = session.excluded_plugins if exclude is None else _names(exclude)
    # DuckDB checks spatial's signature without the GIL, so the plugins import in that time.
    with ThreadPoolExecutor(1) as pool:
        preparing = pool.submit(_prepare, con)
        loaded = load_catalogue(extra, excluded)
        taken, udfs = preparing.result()
    refuse_taken_names(loaded, taken)
    for plugin in loaded:
        if plugin.error:
            warnings.warn(plugin.error, PluginWarning, stacklevel=3)
    install.install(con, session, functions_by_name(loaded), udfs)
    session.plugins = loaded
    session.extra_plugins, session.excluded_plugins = extra, excluded
    watch_for_interrupt()


def _prepare(con: duckdb.DuckDBPyConnection) -> tuple[TakenNames, set[str]]:
    _load_spatial(con)
    # Without this, spatial reads EPSG:4326 as latitude first. A plain SET would miss cursors.
    axis_order = "FROM duckdb_settings() WHERE name = 'geometry_always_xy' AND value = 'true'"
    if not con.execute(axis_order).fetchall():
        con.execute("SET GLOBAL geometry_always_xy = true")
    return install.names_in_use(con)


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _load_spatial(con: duckdb.DuckDBPyConnection) -> None:
    """Load DuckDB's signed binary from its wheel. Where it is loaded already, this does nothing."""
    package = importlib.util.find_spec("duckdb_extension_spatial")
    if package is None or package.origin is None:
        raise Error("the package duckdb-extension-spatial is missing; reinstall crimedb")
    folder = Path(package.origin).parent / "extensions" / f"v{duckdb.__version__}"
    try:
        con.execute(f"LOAD {literal(folder / 'spatial.duckdb_extension')}")
    except duckdb.PermissionException:
        raise Error(
            "spatial can't be loaded with enable_external_access off; register first and turn it "
            "off afterwards, or pass it in the config of crimedb.connect"
        ) from None


def _apply_settings(con: duckdb.DuckDBPyConnection, settings: Mapping[str, Any]) -> None:
    for name, value in settings.items():
        # Setting a value again would fail where another connection has locked the configuration.
        current = f"SELECT current_setting({literal(name)})"
        if con.execute(current).fetchall() != [(value,)]:
            con.execute(f"SET GLOBAL {identifier(name)} = {literal(value)}")
