"""How many reports are still to come for each period."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np

import crimedb
from crimedb_delays.law import Counts, Floats, Law

# A day with a smaller share of its reports in says little, and takes its period's daily rate.
LEAST_SHARE = 0.2
MONTHS = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True)
class Periods:
    """The calendar periods of a nowcast, from the earliest.

    Attributes:
        of_age: The period of each age in days, counted back from the latest; -1 after it.
    """

    starts: Any
    is_whole: Any
    of_age: Counts

    @classmethod
    def between(
        cls, first: datetime.date, last: datetime.date, as_of: datetime.date, unit: str
    ) -> "Periods":
        dates = np.datetime64(as_of) - np.arange((as_of - first).days + 1)
        is_in = dates <= np.datetime64(last)
        starts, places = np.unique(_period_start(dates[is_in], unit), return_inverse=True)
        of_age = np.full(len(dates), -1)
        of_age[is_in] = len(starts) - 1 - places
        outside = np.array([first, last], "datetime64[D]") + np.array([-1, 1], "timedelta64[D]")
        return cls(starts, ~np.isin(starts, _period_start(outside, unit)), of_age)

    def total(self, by_age: Counts) -> Counts:
        is_in = self.of_age >= 0
        return np.bincount(self.of_age[is_in], by_age[is_in])[::-1].astype(np.int64)


def _period_start(dates: Any, unit: str) -> Any:
    if unit in MONTHS:
        months = dates.astype("datetime64[M]")
        return (months - months.astype(np.int64) % MONTHS[unit]).astype("datetime64[D]")
    return np.busday_offset(dates, 0, "backward", "Mon") if unit == "week" else dates


def like_the_late(late: int) -> Floats:
    """As `still_to_come`, for a single day: as many are due as it had reports of earlier crimes."""
    mean = np.array([float(late)])
    low = crimedb.stats.count_quantile(0.025, mean, 2 * mean)
    return np.array([mean, low, crimedb.stats.count_quantile(0.975, mean + 0.5, 2 * mean + 1)])


def still_to_come(law: Law, counts: Counts, periods: Counts, whole_longest: int) -> Floats:
    """The rows mean, low and high, with a column for each period.

    Args:
        law: The law of delays.
        counts: The crimes reported so far, for each age in days.
        periods: Each age's period, rising from 0 with age; -1 before the first.
        whole_longest: Up to this age a late report may come even if this group has seen none.
    """
    padding = (0, len(counts) - len(law.share))
    is_in = periods >= 0
    share = np.pad(law.share, padding, constant_values=1)[is_in]
    variance = np.pad(law.variance, padding)[is_in]
    is_open = np.flatnonzero(is_in) < whole_longest
    crimes, counts, periods = counts.sum(), counts[is_in], periods[is_in]

    def total(values: Floats | Counts) -> Floats:
        return np.bincount(periods, values).astype(float)

    is_thin = share < LEAST_SHARE
    exposure = total(share)
    is_blind = exposure == 0
    exposure[is_blind] = 1
    pooled = total(is_thin * (1 - share)) / exposure
    own = np.divide(1, share, out=np.ones(len(share)), where=~is_thin)
    # The reports to come for each one that is in.
    weights = own - 1 + pooled[periods]
    mean = total(counts * weights)

    def spread(counts: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """The mean, and the variance: Poisson's, that from the rates, and that from the law."""
        rate = (total(counts) / exposure)[periods]
        slopes = counts * own * ~is_thin + (is_thin + pooled[periods]) * rate * share
        # Two days' log shares have the variance of the older in common.
        running = np.cumsum(slopes) - slopes
        younger = running - running[np.searchsorted(periods, periods)]
        from_law = total(variance * slopes * (slopes + 2 * younger))
        return total(counts * weights), total(counts * weights * (1 + weights)) + from_law

    # Half a crime and half a late report more, as in Jeffreys's prior: none seen is not none due.
    half = 0.5 / np.bincount(periods)[periods]
    unseen = 0.5 / crimes * is_open
    low = crimedb.stats.count_quantile(0.025, *spread(counts.astype(float), weights))
    high = crimedb.stats.count_quantile(0.975, *spread(counts + half, weights + unseen))
    return np.where(is_blind, np.nan, [mean, np.minimum(low, mean), np.maximum(high, mean)])
