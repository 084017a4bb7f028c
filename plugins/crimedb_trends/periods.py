"""Count incidents in a period and in the one it is compared with. Dates are days before `as_of`."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np

from crimedb import Integers, Numbers, counted
from crimedb_trends.count_tests import Baseline
from crimedb_trends.coverage import STRAY_SHARE

FIFTY_TWO_WEEKS = 364
HISTORY_DAYS = 2 * FIFTY_TWO_WEEKS
LONGEST_BLOCK = 28
ENOUGH_BLOCKS = 8
LEAST_FREEDOM = 4


@dataclass(frozen=True)
class Period:
    """The last `length` days, against `earlier_length` days that ended `shift` days ago."""

    name: str
    length: int
    shift: int
    earlier_length: int

    @property
    def reach(self) -> int:
        return self.shift + self.earlier_length


def last_days(length: int, against_last_year: bool) -> Period:
    shift = max(FIFTY_TWO_WEEKS, length) if against_last_year else length
    return Period(counted(length, "day"), length, shift, length)


def year_to_date(as_of: datetime.date) -> Period:
    day = 28 if (as_of.month, as_of.day) == (2, 29) else as_of.day
    then = as_of.replace(year=as_of.year - 1, day=day)
    length, earlier_length = as_of.timetuple().tm_yday, then.timetuple().tm_yday
    return Period("year to date", length, (as_of - then).days, earlier_length)


@dataclass(frozen=True)
class Counts:
    """`sizes` incidents of the series `codes` happened `age` days ago; the data has `span` days."""

    codes: Integers
    age: Integers
    known_age: Integers
    sizes: Integers
    span: int

    @property
    def series(self) -> int:
        return int(self.codes.max()) + 1

    def in_blocks(self, shift: int, length: int, blocks: int = 1, known_by: int = 0) -> Numbers:
        """A row for each series, with its counts in consecutive blocks back from `shift`."""
        block = (self.age - shift) // length
        kept = (block >= 0) & (block < blocks) & (self.known_age >= known_by)
        cells = self.codes[kept] * blocks + block[kept]
        counts = np.bincount(cells, self.sizes[kept], self.series * blocks)
        return counts.astype(float).reshape(self.series, blocks)


def compare(counts: Counts, period: Period, doubts_start: bool, alpha: float) -> dict[str, Any]:
    current = counts.in_blocks(0, period.length)[:, 0]
    previous = counts.in_blocks(period.shift, period.earlier_length, known_by=period.shift)[:, 0]
    dispersion, freedom, is_short = _dispersion(counts, min(period.length, LONGEST_BLOCK))
    exposure = period.length / period.earlier_length
    baseline = Baseline(previous, exposure, dispersion, freedom)
    low, high = baseline.ratio_interval(current, alpha)
    older = counts.sizes[counts.age >= period.shift].sum()
    has_only_strays = older + 1 < STRAY_SHARE * counts.sizes.sum()
    is_covered = period.reach <= counts.span and not (doubts_start and has_only_strays)
    compared = {
        "previous": previous,
        "ratio": current / np.where(previous > 0, previous * exposure, np.nan),
        "ci_low": low,
        "ci_high": high,
        "dispersion": dispersion,
        "p_value": baseline.p_value(current),
    }
    return {name: np.where(is_covered, values, np.nan) for name, values in compared.items()} | {
        "current": np.where(period.length <= counts.span, current, np.nan),
        "is_up": current > previous * exposure,
        "is_short": np.full(counts.series, is_short and is_covered),
    }


def _dispersion(counts: Counts, length: int) -> tuple[Numbers, Numbers, bool]:
    """Variance over mean, from the steps between earlier blocks, which a trend barely moves."""
    past = max(min(counts.span - length, HISTORY_DAYS), 0)
    block = next((n for n in (length, 7) if n <= length and past // n >= ENOUGH_BLOCKS), 1)
    blocks = counts.in_blocks(length, block, past // block)
    sums = blocks[:, 1:] + blocks[:, :-1]
    dispersion = (np.diff(blocks) ** 2).sum(axis=1) / np.maximum(sums.sum(axis=1), 1)
    # Satterthwaite's count of the steps. Neighbouring ones share a block, which costs a third.
    freedom = 2 / 3 * sums.sum(axis=1) ** 2 / np.maximum((sums**2).sum(axis=1), 1)
    return np.maximum(dispersion, 1), np.maximum(freedom, LEAST_FREEDOM), block < length
