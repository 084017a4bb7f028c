"""The SQL that counts points in areas."""

import crimedb

# Simplified boundaries overlap in slivers, which hold far fewer of the points than this.
SLIVER_SHARE = 0.05
FEW_POINTS = 10
OVERLAP = (
    "the areas overlap widely; add overlapping := 'each' to count a point in all that hold it, or "
    "'once'"
)


def numbered_shapes(areas: crimedb.Relation, outline: crimedb.GeometryColumn) -> str:
    """The highest number wins a shared point, so a grid's cells own their west and south sides."""
    return f"""
        SELECT row, ST_AsWKB(outline)::BLOB AS wkb,
            dense_rank() OVER (ORDER BY ST_XMin(outline), ST_YMin(outline), wkb) AS shape
        FROM (SELECT {areas.row} AS row, {outline} AS outline FROM {areas})
        WHERE NOT ST_IsEmpty(outline)"""


def query(
    areas: crimedb.Relation,
    shapes: str,
    points: crimedb.Relation,
    place: crimedb.GeometryColumn,
    overlapping: str | None,
) -> str:
    centre = "if(ST_GeometryType(place) = 'POINT', place, ST_Centroid(place))"
    is_doubtful = f"""{overlapping is None} AND (
        SELECT sum(n) FILTER (len(hits) > 1)
            > greatest({FEW_POINTS}, {SLIVER_SHARE} * sum(n) FILTER (len(hits) > 0))
        FROM tallies)"""
    winners, rule = ("unnest(hits)", "in each") if overlapping == "each" else ("hits[-1]", "once")
    return f"""
        WITH tallies AS MATERIALIZED (
            SELECT grp, hits, count(*) AS n
            FROM (
                SELECT grp, {crimedb.Lookup.call("ST_X(centre)", "ST_Y(centre)")} AS hits
                FROM (SELECT grp, {centre} AS centre
                    FROM (SELECT {points.group} AS grp, {place} AS place FROM {points})))
            GROUP BY ALL),
        totals AS (
            SELECT grp, coalesce(sum(n) FILTER (len(hits) = 0), 0) AS n_outside,
                coalesce(sum(n) FILTER (hits IS NULL), 0) AS n_dropped,
                sum(n) FILTER (len(hits) > 1)::BIGINT AS n_shared,
                n_outside + n_dropped = sum(n) AS all_missed
            FROM tallies GROUP BY grp),
        counts AS (
            SELECT grp, shape, sum(n) AS n
            FROM (SELECT grp, {winners} AS shape, n FROM tallies) GROUP BY ALL)
        SELECT totals.grp, every.row, n_outside, n_dropped,
            CASE WHEN {is_doubtful} THEN {crimedb.refusal(crimedb.literal(OVERLAP))}
                WHEN shapes.shape IS NOT NULL THEN coalesce(n, 0) END AS count,
            list_filter([
                if(shapes.shape IS NULL, 'Left out: area_geom is missing.', NULL),
                if(all_missed, 'No point lies in any area.', NULL),
                format('Areas overlap at {{:,}} of the points, which count {rule}.', n_shared)
            ], lambda note: note IS NOT NULL) AS notes
        FROM (SELECT {areas.row} AS row FROM {areas}) every
        LEFT JOIN ({shapes}) shapes ON every.row = shapes.row
        CROSS JOIN totals
        LEFT JOIN counts
            ON counts.shape = shapes.shape AND counts.grp IS NOT DISTINCT FROM totals.grp"""
