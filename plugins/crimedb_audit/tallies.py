"""SQL that reduces any number of incidents to a few counts: `grp, tally, n, size, examples`."""

import crimedb

EXAMPLES = 5
LONGEST_YEARS = 50
# A point is far if it lies this many times the bulk's width outside the bulk.
FAR, BULK = 1.5, [0.01, 0.99]
COLUMNS = {
    "incident_id": "VARCHAR",
    "offence": "VARCHAR",
    "occurred_at": "TIMESTAMP",
    "occurred_until": "TIMESTAMP",
    "reported_at": "TIMESTAMP",
    "area": "VARCHAR",
    "geom": "GEOMETRY",
    "flags": "VARCHAR[]",
}
DELAY = "concat(occurred_at, ' reported ', reported_at)"
HAS_DAY = "occurred_at IS NOT NULL AND 'month_only' NOT IN flags"
# The reader puts a row whose time is blank or unreadable at midnight.
HAS_TIME = f"""{HAS_DAY} AND 'no_time' NOT IN flags
    AND NOT ('unreadable_time' IN flags AND occurred_at::TIME = '00:00')"""


def _is_before_start(moment: str) -> str:
    """A moment at midnight may be a bare date, which any time of that day fits."""
    start = f"if({moment}::TIME = '00:00', date_trunc('day', occurred_at), occurred_at)"
    return f"{moment} < {start}"


# The rows that each tally counts, and what to show of an example.
ROW_TALLIES = {
    "rows": ("true", "NULL"),
    "dated": (HAS_DAY, "NULL"),
    "timed": (HAS_TIME, "NULL"),
    "missing_location": ("x IS NULL", "NULL"),
    "missing_date": ("occurred_at IS NULL", "NULL"),
    "month_only": ("'month_only' IN flags", "NULL"),
    "unreadable_value": (
        "list_has_any(flags, ['unreadable_date', 'unreadable_time', 'unreadable_location', "
        "'impossible_age'])",
        "array_to_string(flags, ', ')",
    ),
    "heaped_on_first": (f"{HAS_DAY} AND day(occurred_at) = 1", "occurred_at"),
    "heaped_at_noon": (f"{HAS_TIME} AND occurred_at::TIME = '12:00'", "occurred_at"),
    "heaped_at_midnight": (f"{HAS_TIME} AND occurred_at::TIME <= '00:01'", "occurred_at"),
    "on_the_hour": (f"{HAS_TIME} AND minute(occurred_at) = 0", "NULL"),
    "near_the_hour": (f"{HAS_TIME} AND minute(occurred_at) <= 1", "NULL"),
    "reported_before_occurred": (_is_before_start("reported_at"), DELAY),
    "ends_before_start": (
        _is_before_start("occurred_until"),
        "concat(occurred_at, ' until ', occurred_until)",
    ),
    "impossible_delay": (f"year(reported_at) - year(occurred_at) > {LONGEST_YEARS}", DELAY),
}


def _converted(name: str, kind: str) -> str:
    value = f"CAST({name} AS {kind})"
    if kind != "TIMESTAMP":
        return value
    # A bare cast would read the text 15/03/24 as a day in the year 15.
    column = crimedb.Column(name)
    column.name = name
    return f"if({column.as_date} IS NULL, NULL, {value})"


def query(source: crimedb.Relation) -> str:
    blanks = ", ".join(f"NULL AS {name}" for name in COLUMNS)
    typed = ", ".join(f"{_converted(name, kind)} AS {name}" for name, kind in COLUMNS.items())
    per_row = ", ".join(
        f"""{{tally: '{name}', n: count(*) FILTER ({test}), examples: {_examples(test, shown)}}}"""
        for name, (test, shown) in ROW_TALLIES.items()
    )
    return f"""
    WITH incidents AS NOT MATERIALIZED (
        SELECT * EXCLUDE (x, y, geom) REPLACE (coalesce(flags, []) AS flags),
            if(isfinite(x + y) AND NOT (x = 0 AND y = 0), x, NULL) AS x, y
        FROM (
            SELECT *, ST_XMin(geom) AS x, ST_YMin(geom) AS y
            FROM (SELECT {source.group} AS grp, {typed}
                FROM (FROM {source} UNION ALL BY NAME SELECT {blanks} WHERE false)))),
    points AS MATERIALIZED (
        SELECT grp, area, offence, x, y, count(*) AS n
        FROM incidents WHERE x IS NOT NULL GROUP BY ALL)
    SELECT grp, unnest(each)
    FROM (SELECT grp, unnest([{per_row}]) AS each FROM incidents GROUP BY grp)
    UNION ALL BY NAME
    SELECT {source.group} AS grp, 'columns' AS tally,
        (SELECT list(lower(column_name)) FROM (DESCRIBE {source})) AS examples
    FROM {source} GROUP BY {source.group}
    UNION ALL BY NAME
    SELECT grp, 'duplicate_id' AS tally, sum(copies - 1) AS n,
        min(incident_id, {EXAMPLES}) AS examples
    FROM (SELECT grp, incident_id, count(*) AS copies FROM incidents
        WHERE incident_id IS NOT NULL GROUP BY ALL HAVING copies > 1)
    GROUP BY grp
    UNION ALL BY NAME
    SELECT grp, 'possible_duplicate' AS tally, sum(copies - 1) AS n,
        min(shown, {EXAMPLES}) AS examples
    FROM (
        SELECT grp, count(*) AS copies,
            concat_ws(': ', min(incident_id) || ' and ' || max(incident_id), occurred_at) AS shown
        FROM incidents WHERE {HAS_TIME} AND x IS NOT NULL AND occurred_at::TIME <> '00:00'
        GROUP BY grp, offence, occurred_at, x, y
        HAVING copies > 1 AND coalesce(min(incident_id) <> max(incident_id), true))
    GROUP BY grp
    UNION ALL BY NAME
    SELECT grp, 'calendar' AS tally, list(month) AS months, list(n) AS monthly,
        min(first_day) AS first_day, max(last_day) AS last_day
    FROM (
        SELECT grp, datediff('month', DATE '1970-01-01', occurred_at) AS month, count(*) AS n,
            min(occurred_at)::DATE AS first_day, max(occurred_at)::DATE AS last_day
        FROM incidents WHERE isfinite(occurred_at) GROUP BY ALL)
    GROUP BY grp
    UNION ALL BY NAME
    SELECT grp, 'far_points' AS tally, sum(n) AS n,
        min(concat_ws(' ', x, y), {EXAMPLES}) AS examples
    FROM (SELECT grp AS whole, quantile_disc(x, {BULK}) AS xs, quantile_disc(y, {BULK}) AS ys,
            {FAR} * greatest(xs[2] - xs[1], ys[2] - ys[1]) AS far FROM points GROUP BY grp)
    JOIN points ON grp IS NOT DISTINCT FROM whole
    WHERE far > 0 AND greatest(xs[1] - x, x - xs[2], ys[1] - y, y - ys[2]) > far
    GROUP BY grp
    UNION ALL BY NAME
    SELECT grp, 'area_offence' AS tally, offence, area, max(n) AS n, sum(n) AS size
    FROM points WHERE area IS NOT NULL GROUP BY ALL
    UNION ALL BY NAME
    SELECT grp, 'area' AS tally, area, max(n) AS n, sum(n) AS size,
        [max(if(n > 1, (n, concat_ws(' ', x, y)), NULL))[2]] AS examples
    FROM (SELECT grp, area, x, y, sum(n) AS n FROM points GROUP BY ALL) GROUP BY grp, area"""


def _examples(test: str, shown: str) -> str:
    if test == "true" or test in (HAS_DAY, HAS_TIME):
        return "[]::VARCHAR[]"
    example = f"nullif(concat_ws(': ', incident_id, {shown}), '')"
    return f"min(if({test}, {example}, NULL), {EXAMPLES})"
