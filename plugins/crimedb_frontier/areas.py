"""Sums and means over the rows of each area."""

import functools
from dataclasses import dataclass

import numpy as np

from crimedb import Integers, Numbers


@dataclass(frozen=True)
class Areas:
    """Runs of neighbouring rows. In a cross-section each row is an area of its own."""

    starts: Integers
    sizes: Integers

    @classmethod
    def of(cls, sorted_codes: Integers) -> "Areas":
        starts = np.flatnonzero(np.r_[True, sorted_codes[1:] != sorted_codes[:-1]])
        return cls(starts, np.diff(starts, append=len(sorted_codes)))

    def __len__(self) -> int:
        return len(self.starts)

    @functools.cached_property
    def longest(self) -> int:
        return int(self.sizes.max())

    @property
    def ends(self) -> Integers:
        """Each area's last row."""
        return self.starts + self.sizes - 1

    @property
    def is_panel(self) -> bool:
        return self.longest > 1

    def sums(self, rows: Numbers) -> Numbers:
        return np.add.reduceat(rows, self.starts, axis=0) if self.is_panel else rows

    def means(self, rows: Numbers) -> Numbers:
        means: Numbers = (self.sums(rows).T / self.sizes).T
        return means

    def spread(self, values: Numbers) -> Numbers:
        """Each area's value on each of its rows."""
        return np.repeat(values, self.sizes, axis=0) if self.is_panel else values

    def within(self, rows: Numbers) -> Numbers:
        return rows - self.spread(self.means(rows))
