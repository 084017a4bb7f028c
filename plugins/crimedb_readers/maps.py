"""Files with geometry: their layers and their CRS."""

import contextlib
import glob
import sqlite3
import zipfile
from pathlib import Path, PurePosixPath

import duckdb

import crimedb
from crimedb import identifier, literal
from crimedb_readers import copies, geojson

# Naming the driver keeps GDAL from following a file's pointers to other files or to servers.
DRIVERS = {
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".gpkg": "GPKG",
    ".shp": "ESRI Shapefile",
    ".zip": "ESRI Shapefile",
}
SHAPEFILES = (".shp", ".zip")
SIDE_FILES = (".dbf", ".shx", ".prj", ".cpg")
LON_LAT = "EPSG:4326"


def is_geojson(path: Path) -> bool:
    return DRIVERS.get(path.suffix.lower()) == "GeoJSON"


def scan(
    con: duckdb.DuckDBPyConnection, path: Path, layer: str | None, encoding: str | None
) -> str:
    suffix = path.suffix.lower()
    driver = f"allowed_drivers = [{literal(DRIVERS[suffix])}]"
    if suffix == ".gpkg":
        chosen = _choose_layer(path, _packaged_layers(path), layer)
        return _features(f"ST_Read({literal(path)}, {driver}, layer = {literal(chosen)})")
    if suffix not in SHAPEFILES:
        features = _features(f"ST_Read({literal(path)}, {driver})")
        if is_geojson(path):
            geojson.refuse_skipped_features(con, path, features)
        return features
    # pyogrio would split a bare path at a "!", and leaves one of GDAL's own kinds alone.
    location, whole = str(path), f"/vsisubfile/0,{path}"
    if suffix == ".zip":
        shapefiles = _zipped_shapefiles(path)
        member = shapefiles[_choose_layer(path, list(shapefiles), layer)]
        location = whole = f"/vsizip/{path}/{member}"
    # DuckDB's GDAL decodes Latin-1 alone, so pyogrio reads the attributes. It knows no limits on
    # drivers or folders, so DuckDB must accept the files first.
    shapes = f"(SELECT geom FROM ST_Read({literal(location)}, {driver}))"
    con.execute(f"DESCRIBE {shapes}")
    for table in path.parent.glob(f"{glob.escape(path.stem)}.[dD][bB][fF]"):
        con.execute(f"FROM glob({literal(table.resolve())})")
    attributes = copies.attributes_as_parquet(path, whole, encoding, _folder_for_copies(con))
    return _features(f"read_parquet({literal(attributes)}) POSITIONAL JOIN {shapes}")


def _folder_for_copies(con: duckdb.DuckDBPyConnection) -> Path | None:
    """A connection that is closed to the system's temporary folder is still open to its own."""
    [(own,)] = con.execute("""SELECT if(current_setting('enable_external_access'), '',
        current_setting('temp_directory'))""").fetchall()
    return Path(own).resolve() if own else None


def _features(rows: str) -> str:
    # OGC_FID is GDAL's row number, and no attribute of the file.
    return f"(SELECT COLUMNS(lambda c: c <> 'OGC_FID') FROM {rows})"


def _packaged_layers(path: Path) -> list[str]:
    # ST_Read_Meta would crash the process on a damaged file.
    try:
        with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as package:
            layers = package.execute("SELECT table_name FROM gpkg_contents ORDER BY 1").fetchall()
    except sqlite3.Error as error:
        raise crimedb.InputError(f"can't read {path.name!r} ({error}); fetch it again") from None
    return [name for (name,) in layers]


def _zipped_shapefiles(path: Path) -> dict[str, str]:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [PurePosixPath(name) for name in archive.namelist()]
    except zipfile.BadZipFile:
        raise crimedb.InputError(f"{path.name!r} is not a whole zip file; fetch it again") from None
    # macOS adds a hidden twin of each file.
    found = [each for each in members if each.suffix.lower() == ".shp" and each.name[0] != "."]
    if not found:
        raise crimedb.InputError(f"{path.name!r} holds no shapefile; unzip it and read its files")
    is_clear = len({each.stem for each in found}) == len(found)
    return {each.stem if is_clear else str(each): str(each) for each in found}


def _choose_layer(path: Path, names: list[str], wanted: str | None) -> str:
    found = [name for name in names if wanted is None or name.lower() == wanted.lower()]
    if len(found) != 1:
        cause = f"no layer {wanted!r}" if wanted else "several layers"
        raise crimedb.InputError(f"{path.name!r} has {cause}; give one of {names} as layer")
    return found[0]


def geometry_columns(types: dict[str, str]) -> list[str]:
    return [name for name, kind in types.items() if kind.startswith("GEOMETRY")]


def crs_of(con: duckdb.DuckDBPyConnection, rows: str, column: str) -> str | None:
    no_rows = f"(SELECT {identifier(column)} FROM {rows} LIMIT 0)"
    [(crs,)] = con.execute(f"SELECT ST_CRS({no_rows})").fetchall()
    return str(crs) if crs else None


def with_crs(
    con: duckdb.DuckDBPyConnection, path: Path, sql: str, types: dict[str, str], crs: str | None
) -> str:
    """Label each geometry column with the file's CRS, or with `crs` where the file has none."""
    labelled = []
    for column in map(identifier, geometry_columns(types)):
        [(stored, reach)] = con.execute(f"""
            SELECT any_value(ST_CRS({column})), max(abs(ST_YMax({column})))
            FROM (FROM {sql} LIMIT 100)""").fetchall()
        # x is always longitude here, so the two are one, and under one name they can be joined.
        stored = LON_LAT if stored == "OGC:CRS84" else stored
        if stored == LON_LAT and (reach or 0) > 90:  # GeoJSON that names no CRS claims this one.
            if crs is None:
                raise crimedb.InputError(
                    f"{path.name!r} should hold longitude and latitude, but y reaches {reach:g}; "
                    "give its true CRS as crs"
                )
            stored = None
        chosen = crimedb.choose_crs(repr(path.name), stored, crs)
        labelled.append(f"ST_SetCRS({column}, {literal(chosen or '')}) AS {column}")
    return f"(SELECT * REPLACE ({', '.join(labelled)}) FROM {sql})" if labelled else sql
