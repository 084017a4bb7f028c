"""The days on which an extract begins and ends, judged by its report dates."""

# The reports beyond a day are strays if their flow is this many times thinner than that of the
# nearest few reports inside, and they are fewer than those, and at most this share of all.
JUMP = 100
NEAREST = 10
STRAY_SHARE = 0.01


def edge_sql(days: str, *, is_last: bool) -> str:
    """The first or last report date but for strays. `days` counts each `reported` as `n`."""
    outward, extreme = ("ASC", "max") if is_last else ("DESC", "min")
    # One day's crimes may have a few very late reports, which are then all that there is to see.
    is_allowed = "reported > min(reported) OVER ()" if is_last else "true"
    return f"""(
        SELECT coalesce(
            arg_min(reported, inside) FILTER (is_allowed AND jump > {JUMP}
                AND total - inside <= least(nearest, {STRAY_SHARE} * total)),
            {extreme}(reported))
        FROM (
            SELECT *, {is_allowed} AS is_allowed, sum(n) OVER near AS nearest,
                greatest(n, {NEAREST}) / (abs(reported - first(reported) OVER near) + 1)
                    * abs(lead(reported) OVER near - reported) / lead(n) OVER near AS jump
            FROM (
                SELECT *, sum(n) OVER () AS total,
                    sum(n) OVER (ORDER BY reported {outward})::BIGINT AS inside
                FROM {days})
            WINDOW near AS (ORDER BY inside RANGE {NEAREST - 1} PRECEDING)))"""
