"""SQL that repairs polygons."""

import crimedb
from crimedb import literal


def valid(geometry: str, feature: str) -> str:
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
    return crimedb.refusal(feature, literal(f" has {cause}; mend or remove it"))
