"""Find groups that were made from the report date, whose late reports are in other groups."""

from collections.abc import Callable
from typing import Any

import numpy as np

import crimedb

# Groups with report days to themselves are no accident if this many pairs should have shared one.
PAIRS_DUE = 7


def lookup(dates: str) -> crimedb.Lookup:
    """`dates` selects grp, occurred and reported."""
    return crimedb.Lookup(
        f"""SELECT hash(grp) AS key, reported IS NOT NULL AS is_report, count(*) AS n,
                coalesce(reported, occurred) - DATE '1970-01-01' AS day
            FROM ({dates}) WHERE occurred <= reported AND isfinite(occurred) AND isfinite(reported)
            GROUP BY GROUPING SETS ((grp, reported), (grp, occurred))""",
        _build,
    )


def is_cohort_sql(table: str) -> str:
    """For a row of `table`. Python is asked once for each group."""
    return f"""hash(grp) IN (
        SELECT key FROM (SELECT DISTINCT hash(grp) AS key FROM {table})
        WHERE {crimedb.Lookup.call("key")}[1] = 1)"""


def _build(rows: Any) -> Callable[[Any], Any]:
    import pyarrow as pa

    cohorts = _cohorts(rows) if len(rows) else np.zeros(0, np.uint64)
    return lambda keys: pa.array(np.isin(keys, cohorts)[:, None].astype(int).tolist())


def _cohorts(rows: Any) -> Any:
    """Groups that share a report day form a set. A set is cut off if it shares days of crime."""
    from scipy import sparse

    is_report, n = rows["is_report"].to_numpy(), rows["n"].to_numpy()
    keys, group = np.unique(rows["key"].to_numpy(), return_inverse=True)
    days, day = np.unique(rows["day"].to_numpy(), return_inverse=True)
    ends = group[is_report], len(keys) + day[is_report]
    links = sparse.coo_array((n[is_report], ends), shape=(len(keys) + len(days),) * 2)
    count, sets = sparse.csgraph.connected_components(links, directed=False)

    pairs = np.unique(day[~is_report] * count + sets[group[~is_report]])
    crime_day, crime_set = np.divmod(pairs, count)
    shares_crime_days = np.bincount(crime_set, np.bincount(crime_day)[crime_day] > 1, count) > 0
    size = np.bincount(sets[group[is_report]], n[is_report], count)
    pairs_due = size * (size.sum() - size) / (np.ptp(days[day[is_report]]) + 1)
    return keys[(shares_crime_days & (pairs_due > PAIRS_DUE))[sets[: len(keys)]]]
