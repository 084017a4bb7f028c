"""Files with geometry: their layers, their CRS, and the repair of polygons."""

import contextlib
import sqlite3
import zipfile
from pathlib import Path, PurePosixPath

import duckdb

import crimedb
from crimedb import identifier, literal
from crimedb_readers import geojson

# Naming the driver keeps GDAL from following a file's pointers to other files or to servers.
DRIVERS = {
    ".geojson": "GeoJSON",
    ".json": "GeoJSON",
    ".gpkg": "GPKG",
    ".shp": "ESRI Shapefile",
    ".zip": "ESRI Shapefile",
}
SHAPEFILES = (".shp", ".zip")
HIGH_BYTES = bytes(range(128, 256))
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
        return _features(str(path), f"{driver}, layer = {literal(chosen)}")
    if suffix not in SHAPEFILES:
        features = _features(str(path), driver)
        if is_geojson(path):
            geojson.refuse_skipped_features(con, path, features)
        return features
    location = str(path)
    code_page: Path | zipfile.Path = path.with_suffix(".cpg")
    if suffix == ".zip":
        shapefiles = _zipped_shapefiles(path)
        member = shapefiles[_choose_layer(path, list(shapefiles), layer)]
        location, code_page = f"/vsizip/{path}/{member}", zipfile.Path(path, member[:-3] + "cpg")
    plain = _features(location, driver)
    described = con.execute(f"DESCRIBE {plain}").fetchall()
    texts = [identifier(name) for name, kind, *_ in described if kind == "VARCHAR"]
    is_broken = f"try(decode(encode(concat_ws(' ', {', '.join(texts)})))) IS NULL"
    if not texts or not con.execute(f"SELECT 1 FROM {plain} WHERE {is_broken} LIMIT 1").fetchall():
        return plain
    # This GDAL decodes Latin-1 alone, and passes other bytes on as if they were UTF-8.
    if encoding is None and code_page.is_file():
        encoding = code_page.read_text(encoding="latin-1").strip().removeprefix("ANSI ")
    meanings = literal(_upper_half(path, encoding))
    decoded = (
        f"translate({each}, {literal(HIGH_BYTES.decode('latin-1'))}, {meanings}) AS {each}"
        for each in texts
    )
    as_latin = _features(location, f"{driver}, open_options = ['ENCODING=ISO-8859-1']")
    return f"(SELECT * REPLACE ({', '.join(decoded)}) FROM {as_latin})"


def _features(location: str, options: str) -> str:
    # OGC_FID is GDAL's row number, and no attribute of the file.
    return (
        f"(SELECT COLUMNS(lambda c: c <> 'OGC_FID') FROM ST_Read({literal(location)}, {options}))"
    )


def _upper_half(path: Path, encoding: str | None) -> str:
    """What the bytes beyond ASCII stand for, in an encoding with one byte for each character."""
    with contextlib.suppress(LookupError):
        meanings = HIGH_BYTES.decode(encoding or "utf-8", errors="replace")
        if len(meanings) == len(HIGH_BYTES) and len(set(meanings)) > len(HIGH_BYTES) / 2:
            return meanings
    raise crimedb.InputError(
        f"{path.name!r} has text that is not UTF-8; give its encoding, such as 'cp1252', or save "
        "it as UTF-8 if that has several bytes to a character"
    )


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


def valid_polygons(geometry: str, feature: str) -> str:
    """SQL for a valid polygon or multipolygon, and NULL where the geometry has no area.

    Args:
        feature: SQL for the words that name this row in a message.
    """
    rings = """[ST_ExteriorRing(part.geom)]
        || [ST_InteriorRingN(part.geom, n) FOR n IN range(1, ST_NInteriorRings(part.geom) + 1)]"""
    # GEOS can't repair a ring that is left open, nor one of too few points.
    points = f"[[point.geom FOR point IN ST_Dump(ST_Points(ring))] FOR ring IN {rings}]"
    closed = f"""[if(len(points) < 3, NULL, ST_MakeLine(
        if(points[1] = points[-1] AND len(points) > 3, points, points || points[:1])))
        FOR points IN {points}]"""
    polygons = f"""[
        ST_MakePolygon(rings[1], [hole FOR hole IN rings[2:] IF hole IS NOT NULL])
        FOR rings IN [{closed} FOR part IN ST_Dump({geometry})
            IF ST_GeometryType(part.geom) = 'POLYGON']
        IF rings[1] IS NOT NULL]"""
    # Parts are mended one by one: together, the place where two overlap would become a hole.
    mended = f"""list_reduce(
        [ST_CollectionExtract(ST_MakeValid(polygon), 3) FOR polygon IN {polygons}],
        lambda whole, part: ST_Union(whole, part), 'POLYGON EMPTY'::GEOMETRY)"""
    return f"""cast_to_type(CASE
        WHEN ST_IsEmpty({geometry}) THEN NULL
        WHEN ST_GeometryType({geometry}) IN ('POLYGON', 'MULTIPOLYGON') AND ST_IsValid({geometry})
            THEN {geometry}::GEOMETRY
        WHEN regexp_matches(ST_AsText({geometry}), 'nan|inf')
            THEN {refusal(feature, "a coordinate that is NaN or infinite")}
        ELSE [whole FOR whole IN [{mended}::GEOMETRY] IF NOT ST_IsEmpty(whole)][1]
    END, {geometry})"""


def refusal(feature: str, cause: str) -> str:
    return f"error('read_areas: ' || {feature} || {literal(f' has {cause}; mend or remove it')})"
