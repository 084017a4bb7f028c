"""SQL for an incident's location."""

import pyproj

import crimedb
from crimedb import IncidentLayout, literal
from crimedb_readers import column_types, numbers
from crimedb_readers.sources import Connection, Source

DEGREES = r"(-?\d+(?:\.\d+)?)°?"
LATITUDE_LONGITUDE = rf"\(\s*{DEGREES},\s*{DEGREES}\s*\)"


def located(
    con: Connection,
    rows: str,
    sample: str,
    source: Source,
    layout: IncidentLayout,
    mark: numbers.Mark | None,
) -> str:
    """Add `east` and `north` to the rows, and `point` where those are possible."""
    is_degrees = layout.crs != "planar" and pyproj.CRS(layout.crs).is_geographic
    if "geom" in layout.columns:
        east, north = _from_text("ST_X", 2), _from_text("ST_Y", 1)
    elif is_degrees:
        east, north = _degrees("x"), _degrees("y")
    else:
        x, y = column_types.profile(con, sample, ["x", "y"])
        name, examples = str(layout.columns.get("x")), x.examples | y.examples
        mark = mark or numbers.choose_mark(name, examples, set(), [source.separator or ","])
        east, north = (numbers.read_by_own_mark(each, mark) for each in "xy")
    bounds = "abs(east) <= 180 AND abs(north) <= 90" if is_degrees else "isfinite(east + north)"

    def with_point(table: str) -> str:
        return f"""(SELECT *, if({bounds}, ST_Point(east, north), NULL) AS point
            FROM (SELECT *, {east} AS east, {north} AS north FROM {table}))"""

    [(possible, example)] = con.execute(f"""SELECT count(point), min((east, north))
        FROM {with_point(sample)} WHERE east <> 0 AND north <> 0""").fetchall()
    if example is not None and not possible:
        raise crimedb.InputError(
            f"{source.name!r} has coordinates such as {example}, which are no longitude and "
            "latitude; put longitude in x, or give their CRS, as in crs := 'EPSG:2263'"
        )
    return with_point(rows)


def _from_text(axis: str, place: int) -> str:
    """One coordinate of WKT, or of the portals' "(latitude, longitude)"."""
    in_pair = f"regexp_extract(geom, {literal(LATITUDE_LONGITUDE)}, {place})"
    in_wkt = f"{axis}(ST_Centroid(try(ST_GeomFromText(geom))))"
    is_wkt = "regexp_matches(geom, '^[A-Za-z]+ ?[ZM]* ?[(]')"
    return f"if({is_wkt}, {in_wkt}, TRY_CAST({in_pair} AS DOUBLE))"


def _degrees(text: str) -> str:
    """Degrees have no thousands, so a comma is the decimal mark."""
    tidy = f"replace({numbers.plain(text)}, ',', '.')"
    return f"coalesce(TRY_CAST({text} AS DOUBLE), TRY_CAST({tidy} AS DOUBLE))"
