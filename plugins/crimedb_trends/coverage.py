"""Find the days that the data covers, which a mistyped date or an unfinished day must not move."""

import numpy as np

from crimedb import Booleans, Integers, Numbers

STRAY_SHARE = 0.02
# Strays come at no more than this share of the rate before them.
THIN = 0.1
# An empty stretch in which this many incidents were due is more likely a hole in the data.
SUSPECT_GAP = 30
RECENT_DAYS, LEAST_DAYS = 28, 7


def ends(days: Integers, sizes: Integers) -> tuple[int, int]:
    """The first and the last day but for strays. `sizes` incidents fell on `days`, in any order."""
    days, codes = np.unique(days, return_inverse=True)
    sizes = np.bincount(codes, sizes).astype(np.int64)
    is_kept = days <= (last := _last(days, sizes))
    return -_last(-days[is_kept][::-1], sizes[is_kept][::-1]), last


def _last(days: Integers, sizes: Integers) -> int:
    """The first day after which the incidents are few, and stay far rarer than before it."""
    total = sizes.cumsum()
    for end in np.flatnonzero(total[-1] - total[:-1] <= 1 + STRAY_SHARE * total[-1]):
        # A handful of incidents may be one burst, so their rate is taken over a year at least.
        window = RECENT_DAYS if total[end] >= SUSPECT_GAP else 365
        start = min(days[np.searchsorted(total, total[end] - SUSPECT_GAP)], days[end] - window)
        rate = sizes[np.searchsorted(days, start, "right") : end + 1].sum() / (days[end] - start)
        due = rate * (days[end + 1 :] - days[end])
        if due[-1] >= SUSPECT_GAP and (total[end + 1 :] - total[end] <= THIN * due).all():
            return int(days[end])
    return int(days[-1])


def is_unfinished(day: int, days: Integers, sizes: Integers, first: int) -> bool:
    """Whether `day` has clearly fewer incidents than any of the days just before it."""
    reach = min(RECENT_DAYS, day - first - 1)
    if reach < LEAST_DAYS:
        return False
    is_recent = (days >= day - reach) & (days <= day)
    counts = np.bincount(day - days[is_recent], sizes[is_recent], reach + 1)
    return bool(counts[0] < counts[1:].min() - np.sqrt(counts[1:].min()))


def starts_midway(counts: Integers) -> bool:
    """Whether the first period has under half of the lowest other count, and not by chance."""
    return bool(counts[0] < counts[1:].min() / 2 and counts[1:].min() >= SUSPECT_GAP)


def stray_periods(times: Numbers, counts: Integers) -> Booleans:
    """In a series in order: the thin periods at either end that lie far from the rest."""
    usual, steps = np.median(counts), np.diff(times) / np.median(np.diff(times))
    is_stray = np.zeros(len(counts), dtype=bool)
    for way in slice(None), slice(None, None, -1):
        is_thin = np.logical_and.accumulate(counts[way] <= max(usual / 2, 1))[:-1]
        is_far = (steps[way] > 1.5) & (counts[way][:-1] <= THIN * usual * steps[way])
        if (is_cut := is_thin & is_far & (np.arange(len(steps)) < len(steps) / 2)).any():
            is_stray[way][: np.flatnonzero(is_cut)[-1] + 1] = True
    return is_stray
