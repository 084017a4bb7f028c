"""Place a panel's periods in time, so that lags respect gaps and decay follows the calendar."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc

import crimedb
from crimedb import Integers


def encode(keys: Any) -> tuple[list[str], Integers]:
    """The different keys in ascending order, as text, and each row's place among them."""
    distinct = pc.unique(keys).sort()
    return distinct.cast("string").to_pylist(), np.asarray(pc.index_in(keys, distinct), np.int64)


@dataclass(frozen=True)
class Clock:
    """One period is `step` of `unit`: plain numbers, months or seconds."""

    unit: str
    step: int

    @classmethod
    def of(cls, labels: list[str]) -> "Clock | None":
        """The longest period that fits between all the labels, if they are numbers or dates."""
        for unit in ("month", "number", "second"):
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


def _ticks(labels: list[str], unit: str) -> Integers | None:
    if all(label.removeprefix("-").isdecimal() for label in labels):
        numbers = np.array([int(label) for label in labels])
        years, months = np.divmod(numbers, 100)
        is_year_month = ((years >= 1800) & (years < 2200) & (months >= 1) & (months <= 12)).all()
        if unit == "month" and is_year_month:
            return np.asarray((years - 1970) * 12 + months - 1)
        return numbers if unit == "number" else None
    try:
        moments = np.array([label[:19] for label in labels], dtype="datetime64[s]")
    except ValueError:
        return None
    if unit != "month":
        return moments.astype(np.int64) if unit == "second" else None
    month = moments.astype("datetime64[M]")
    # Dates count as months if they keep their distance from the month's start, or from its end.
    is_regular = any(np.ptp((moments - edge).astype(np.int64)) == 0 for edge in (month, month + 1))
    return month.astype(np.int64) if is_regular else None
