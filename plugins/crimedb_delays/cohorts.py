"""Find groups that were made from the report date, whose late reports are in other groups."""

from collections.abc import Callable
from typing import Any

import numpy as np

import crimedb

# Groups with report days to themselves are no accident if this many pairs should have shared one.
PAIRS_DUE = 7
# A rare kind of crime may have a few quiet days to itself, so fewer repeats prove nothing.
FEWEST_REPEATS = 7
FLAGS = ("is_cohort", "is_by_crime_day")


def lookup(dates: str) -> crimedb.Lookup:
    """`dates` selects grp, occurred and reported."""
    return crimedb.Lookup(
        f"""SELECT hash(grp) AS key, reported IS NOT NULL AS is_report,
                coalesce(reported, occurred) - DATE '1970-01-01' AS day
            FROM ({dates}) WHERE occurred <= reported AND isfinite(occurred) AND isfinite(reported)
            GROUP BY GROUPING SETS ((grp, reported), (grp, occurred))""",
        _build,
    )


def flags_sql(table: str) -> str:
    """The columns FLAGS, for a row of `table`. Python is asked about groups, not rows."""
    return ", ".join(
        f"""hash(grp) IN (
            SELECT key FROM (SELECT DISTINCT hash(grp) AS key FROM {table})
            WHERE {crimedb.Lookup.call("key")}[{place}] = 1) AS {flag}"""
        for place, flag in enumerate(FLAGS, 1)
    )


def _build(rows: Any) -> Callable[[Any], Any]:
    import pyarrow as pa

    flagged = _flagged(rows) if len(rows) else [np.zeros(0, np.uint64)] * len(FLAGS)
    return lambda keys: pa.array(
        np.column_stack([np.isin(keys, each) for each in flagged]).astype(int).tolist()
    )


def _flagged(rows: Any) -> list[Any]:
    """The keys of the groups that have each flag.

    Groups that share a report day form a set. The groups were made from the report date if sets
    share days of crime, and are too large or too many to have missed each other by chance.
    """
    from scipy import sparse

    is_report = rows["is_report"].to_numpy()
    keys, group = np.unique(rows["key"].to_numpy(), return_inverse=True)
    days, day = np.unique(rows["day"].to_numpy(), return_inverse=True)
    ends = group[is_report], len(keys) + day[is_report]
    links = sparse.coo_array((np.ones(is_report.sum()), ends), shape=(len(keys) + len(days),) * 2)
    labels = sparse.csgraph.connected_components(links, directed=False)[1]
    sets = np.unique(labels[: len(keys)], return_inverse=True)[1]
    count, span = sets.max() + 1, np.ptp(days[day[is_report]]) + 1
    crime_day, crime_set = np.divmod(
        np.unique(day[~is_report] * count + sets[group[~is_report]]), count
    )

    def shares_crime_day(among: Any) -> Any:
        is_shared = np.bincount(crime_day, among[crime_set])[crime_day] > 1
        return among & (np.bincount(crime_set, is_shared) > 0)

    # In days and not rows, since one incident may have many rows.
    size = np.maximum(np.bincount(group[is_report]), np.bincount(group[~is_report]))
    # A group's first day can't have missed the group's set, so only its further days count.
    repeats = np.bincount(sets, size - 1)
    is_large = shares_crime_day(repeats >= FEWEST_REPEATS)
    large = repeats[is_large]
    has_large_sets = (large * (large.sum() - large) / span > PAIRS_DUE).any()
    lesser = np.sort(size)[:-1]
    none_meet = count == len(keys) and lesser @ (lesser.sum() - lesser) / 2 / span > PAIRS_DUE
    is_cut = shares_crime_day(np.ones(count, bool))
    is_cohort = (is_cut[sets] & has_large_sets) | (none_meet and is_cut.any())
    is_by_crime_day = len(keys) > 1 and np.bincount(day[~is_report]).max() == 1
    return [keys[is_cohort], keys if is_by_crime_day else keys[:0]]
