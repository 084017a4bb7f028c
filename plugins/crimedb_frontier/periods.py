"""Place a panel's periods in time, so that lags respect gaps and decay follows the calendar."""

from dataclasses import dataclass

import numpy as np

import crimedb
from crimedb import Integers

# What the year is multiplied by in codes like 202403 and 20241, and the periods in a year.
YEAR_CODES = {"month": (100, 12), "quarter": (10, 4)}


@dataclass(frozen=True)
class Clock:
    """One period is `step` of `unit`: plain numbers, quarters, months or seconds."""

    unit: str
    step: int

    @classmethod
    def of(cls, labels: list[str]) -> "Clock | None":
        """The longest period that fits between all the labels, if they are numbers or dates."""
        for unit in _units(labels):
            if (ticks := _ticks(labels, unit)) is not None:
                return cls(unit, max(int(np.gcd.reduce(ticks - ticks.min())), 1))
        return None

    def read(self, labels: list[str]) -> Integers:
        ticks = _ticks(labels, self.unit)
        if ticks is None:
            raise crimedb.InputError(
                f"period holds {labels[0]!r}, unlike the periods that the model was fitted on; "
                "give the same column"
            )
        return ticks


def is_calendar_code(labels: list[str]) -> bool:
    """Whether the labels are a year and a count within it, whose steps are no measure of time."""
    numbers = _numbers(labels)
    if numbers is None:
        return False
    # From 2412 to 2501: months under a year of two digits.
    if 89 in np.diff(np.sort(numbers)) and (numbers % 100 <= 12).all():
        return True
    codes = (_split(numbers, *form) for form in ((10, 4), (100, 53), (1000, 366), (10_000, 1231)))
    is_uneven = len(set(np.diff(np.sort(numbers)))) > 1
    return is_uneven and any(code is not None and np.ptp(code, axis=1).all() for code in codes)


def _numbers(labels: list[str]) -> Integers | None:
    is_whole = labels and all(label.removeprefix("-").isdecimal() for label in labels)
    return np.array([int(label) for label in labels]) if is_whole else None


def _split(numbers: Integers, base: int, most: int) -> tuple[Integers, Integers] | None:
    """The years and the counts within them, if that is what the numbers can be."""
    years, parts = np.divmod(numbers, base)
    return (years, parts) if ((years >= 1800) & (years < 2200) & (parts <= most)).all() else None


def _units(labels: list[str]) -> list[str]:
    """The ways to read the labels, likeliest first."""
    numbers = _numbers(labels)
    if numbers is None or not is_calendar_code(labels):
        return ["month", "second", "number"]
    # 20202 before 20211 may end a year of halves, and 202004 before 202101 one of quarters.
    if (numbers < 100_000).all():
        return ["quarter"] if (numbers % 10 == 4).any() else []
    may_be_quarters = set(numbers % 100) <= {1, 2, 3, 4} and np.ptp(numbers % 100) > 0
    return [] if may_be_quarters and not _is_compact_date(numbers) else ["month", "second"]


def _is_compact_date(numbers: Integers) -> bool:
    return _split(numbers, 10_000, 1231) is not None


def _ticks(labels: list[str], unit: str) -> Integers | None:
    if (numbers := _numbers(labels)) is not None:
        if unit == "number":
            return numbers
        if not _is_compact_date(numbers):
            base, in_year = YEAR_CODES.get(unit, (1, 0))
            code = _split(numbers, base, in_year)
            if code is None or not code[1].all():
                return None
            return np.asarray((code[0] - 1970) * in_year + code[1] - 1)
        labels = [f"{n // 10_000}-{n // 100 % 100:02}-{n % 100:02}" for n in numbers]
    try:
        moments = np.array([label[:19] for label in labels], dtype="datetime64[s]")
    except ValueError:
        return None
    if unit != "month":
        return moments.astype(np.int64) if unit == "second" else None
    month = moments.astype("datetime64[M]")
    # Dates count as months if they keep their distance from the month's start, or from its end.
    edges = month, month + np.timedelta64(1, "M")
    is_regular = any(np.ptp((moments - edge).astype(np.int64)) == 0 for edge in edges)
    return month.astype(np.int64) if is_regular else None
