"""Which area and period each row belongs to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import crimedb
from crimedb import Integers
from crimedb_frontier.areas import Areas
from crimedb_frontier.periods import Clock, is_calendar_code


@dataclass(frozen=True)
class Panel:
    """`area`, `period` and `ticks` have an item for each row of the source."""

    area: Integers
    period: Integers
    labels: list[str]
    clock: Clock | None
    ticks: Integers | None

    @classmethod
    def read(
        cls, source: crimedb.Table, id: Any, period: Any, clock: Clock | None = None
    ) -> "Panel":
        area = np.arange(len(source)) if id is None else crimedb.encode(id)[1]
        if period is None:
            return cls(area, np.zeros_like(area), [], None, None)
        if id is None:
            raise crimedb.InputError(
                "period needs id; give id := the area's column, or put C(period) in the formula"
            )
        distinct, codes = crimedb.encode(period)
        labels = distinct.cast("string").to_pylist()
        _, cell, counts = np.unique(
            area * len(labels) + codes, return_inverse=True, return_counts=True
        )
        if counts.max() > 1:
            raise crimedb.InputError(
                f"id and period repeat in {source.describe(counts[cell] > 1)}; sum them up first, "
                "or fit each kind of row with by :="
            )
        clock = clock or Clock.of(labels)
        if clock is None:
            return cls(area, codes, labels, None, None)
        # Numbers of another SQL type come as text, where 10 stands before 2.
        ticks = clock.read(labels)
        order = np.argsort(ticks, kind="stable")
        return cls(area, np.argsort(order)[codes], [labels[n] for n in order], clock, ticks[codes])

    def times(self, purpose: str) -> tuple[Integers, int]:
        """Each row's time, and the length of a period."""
        if self.clock is None and is_calendar_code(self.labels):
            raise crimedb.InputError(
                f"{purpose} needs the time between periods, but codes like {self.labels[0]} and "
                f"{self.labels[-1]} don't say how many periods a year has; give period as dates, "
                "or numbered 1, 2, 3 throughout"
            )
        if self.ticks is None or self.clock is None:
            found = f", not values like {max(self.labels, key=len)!r}" if self.labels else ""
            raise crimedb.InputError(
                f"{purpose} needs id and period, with whole numbers or dates for period{found}; "
                "give both"
            )
        return self.ticks, self.clock.step

    def note_gaps(self, purpose: str) -> None:
        ticks, step = self.times(purpose)
        if len(gaps := np.flatnonzero(np.diff(np.unique(ticks)) > step)):
            crimedb.note(
                f"The periods are unevenly spaced, so {purpose} takes some as missing, first after "
                f"{self.labels[gaps[0]]}. If none is, number them 1, 2, 3 throughout."
            )

    def earlier(self, periods: int, purpose: str) -> Integers:
        """The position of the same area's row so many periods before, or -1."""
        ticks, step = self.times(purpose)
        known, ranks = np.unique(np.r_[ticks, ticks - periods * step], return_inverse=True)
        cells, wanted = self.area * len(known) + ranks.reshape(2, -1)
        order = np.argsort(cells)
        found = order[np.searchsorted(cells, wanted, sorter=order).clip(max=len(cells) - 1)]
        return np.where(cells[found] == wanted, found, -1)

    def arrange(self, rows: Integers) -> tuple[Integers, Areas]:
        """The order that brings each area's rows together."""
        order = np.lexsort((self.period[rows], self.area[rows]))
        return order, Areas.of(self.area[rows[order]])
