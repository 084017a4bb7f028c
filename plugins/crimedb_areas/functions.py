"""The declarations."""

from typing import Annotated, Any, Literal

import numpy as np

import crimedb
from crimedb_areas import counting


class Counts(crimedb.PerRow):
    count: int
    n_outside: int
    n_dropped: int


@crimedb.table_function(by="points")
def count_in_areas(
    areas: crimedb.Relation,
    area_geom: crimedb.GeometryColumn,
    points: crimedb.Relation,
    geom: crimedb.GeometryColumn,
    overlapping: Literal["once", "each"] | None = None,
) -> crimedb.Query[Counts]:
    """Count the points in each area.

    An empty area gets 0, also in each group of `by`, and a point on a border counts once.
    `n_outside` is the number of points in no area, and `n_dropped` of those with no location. The
    points stream by, so there can be any number.

    Args:
        areas: The areas.
        area_geom: Their polygons.
        points: The incidents.
        geom: Their locations, in any CRS. Other shapes count at their centroids.
        overlapping: Whether a point inside several areas counts `'once'` or in `'each'`, as buffers
            need. By default it counts once, and it is an error if over 5% of the points do.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
            calls AS (SELECT ST_Point(-81 + i / 50, 35 + i % 7 / 5) AS geom FROM range(200) t(i))
        FROM count_in_areas(counties, geom, calls, geom, crs := 'EPSG:4326')
    """

    def build(rows: Any) -> Any:
        from crimedb_areas import locating

        return locating.build_lookup(rows)

    shapes = counting.numbered_shapes(areas, area_geom)
    return crimedb.Query(
        counting.query(areas, shapes, points, geom, overlapping),
        lookup=crimedb.Lookup(f"SELECT DISTINCT shape, wkb FROM ({shapes})", build),
    )


class Cells(crimedb.Summary, notes=False):
    cell_id: crimedb.Integers
    geom: crimedb.Shapes


@crimedb.table_function
def make_grid(
    source: crimedb.Relation,
    geom: crimedb.GeometryColumn,
    cell_size: crimedb.Metres,
    shape: Literal["hex", "square"] = "hex",
) -> crimedb.Query[Cells]:
    """Cover areas, or the bounding box of points, with cells of equal area.

    The cells are whole, in the CRS of `geom`, and numbered from 1 along rows from the south-west.

    Args:
        source: The areas, streets or incidents to cover.
        geom: Their geometry.
        cell_size: The metres between opposite sides of a cell, and so between neighbours' centres.
        shape: The cells' shape.

    Example:
        WITH counties AS (FROM demo_data('nc_counties'))
        FROM make_grid(counties, geom, 25_000)
    """

    def cover(reduced: Any) -> Cells:
        import shapely

        from crimedb_areas import grids
        from crimedb_areas.shapes import decoded

        shapes = decoded(reduced["wkb"].drop_null())
        if not len(shapes):
            raise crimedb.CannotAnalyzeError(
                "geom is missing in every row of source; check the column"
            )
        x, y = shapely.get_coordinates(shapes).T
        if not np.isfinite([x, y]).all():
            raise crimedb.InputError("geom has infinite coordinates; make them NULL")
        space = crimedb.Space("geom", reduced["crs"][0].as_py(), lambda: (x, y))
        cells = grids.cover(shapes, space, cell_size, shape)
        return Cells(cell_id=np.arange(1, len(cells) + 1), geom=crimedb.Shapes(cells, space))

    return crimedb.Query(
        f"""
        SELECT grp, {geom.crs} AS crs,
            ST_AsWKB(coalesce(outline, ST_Envelope(ST_MakeLine(
                ST_Point(min(ST_XMin(place)), min(ST_YMin(place))),
                ST_Point(max(ST_XMax(place)), max(ST_YMax(place)))))))::BLOB AS wkb
        FROM (
            SELECT *, if(ST_Dimension(place) > 0 AND NOT ST_IsEmpty(place), place, NULL) AS outline
            FROM (SELECT {source.group} AS grp, {geom} AS place FROM {source}))
        GROUP BY grp, outline""",
        then=cover,
    )


class Estimates(crimedb.PerRow):
    value: crimedb.Numbers
    coverage: crimedb.Numbers
    value_outside: float


@crimedb.table_function(rows_of="targets")
def areal_interpolate(
    source: crimedb.Table,
    geom: crimedb.Shapes,
    value: crimedb.Numbers,
    *,
    population: crimedb.Amounts | None = None,
    targets: crimedb.Table,
    target_geom: crimedb.Shapes,
    target_population: crimedb.Amounts | None = None,
    kind: Literal["count", "rate"] = "count",
    tolerance: Annotated[float, crimedb.Range(at_least=0, at_most=1)] = 0.15,
) -> Estimates:
    """Carry a count or a rate from one set of polygons to another.

    A count is shared out, and the results plus `value_outside`, the part beyond the targets, add up
    to the source's total. A rate is averaged. Both go by area unless a population is given.
    `coverage` is the share of a target's area that lies in a source with a value; at 0 the `value`
    is NULL.

    Args:
        source: The areas that have the value, such as census tracts.
        geom: Their polygons.
        value: The count or rate.
        population: The source's people, or whatever else a rate is a rate of.
        targets: The areas that need the value, such as precincts.
        target_geom: Their polygons.
        target_population: The targets' people, for sharing a count among smaller areas.
        kind: `'count'` for what adds up, and `'rate'` for rates, shares and means.
        tolerance: How much of a source the targets may miss, or cover twice, and still share out
            exactly its count. Two maps never draw a shore alike.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
            murders AS (FROM counties JOIN demo_data('nc_murders') USING (fips) WHERE year = 1996),
            cells AS (FROM make_grid(counties, geom, 100_000))
        FROM areal_interpolate(murders, geom, murders, cells, geom)
    """
    from crimedb_areas import overlay
    from crimedb_areas.shapes import polygons

    if population is not None and target_population is not None:
        raise crimedb.InputError("give population or target_population, of the smaller areas")
    pieces = overlay.Pieces.between(
        polygons("geom", geom.geometries),
        polygons("target_geom", target_geom.geometries),
        geom.space,
    )
    if not len(pieces.area):
        raise crimedb.CannotAnalyzeError("no source overlaps a target; check the CRS of both")
    coverage = pieces.coverage()
    if source.n_dropped:
        crimedb.note(f"{source.n_dropped:,} of the sources lack a value and are left out.")
    crimedb.note("Part of this area lies in no source.", coverage < 1 - tolerance)
    crimedb.note("Sources overlap here; for a panel, add by := year.", coverage > 1 + tolerance)
    weight = pieces.weights(population, target_population)
    if kind == "rate":
        return Estimates(value=pieces.mean(value, weight), coverage=coverage, value_outside=np.nan)
    counts, outside, overlap = pieces.share_out(value, weight, tolerance)
    if overlap:
        crimedb.note("Targets overlap, so their values add up to more than the total.")
    return Estimates(value=counts, coverage=coverage, value_outside=outside)
