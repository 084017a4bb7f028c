"""Rows that are areas in periods."""

import numpy as np

import crimedb


class Panel:
    """Each row's area and period as numbers. A pair that repeats is refused."""

    def __init__(
        self, source: crimedb.Table, id: crimedb.Keys, period: crimedb.Keys | None
    ) -> None:
        self.areas = crimedb.encode(id)[1]
        self.periods = np.zeros_like(self.areas) if period is None else crimedb.encode(period)[1]
        order = np.lexsort((self.periods, self.areas))
        repeats = order[1:][(np.diff(self.areas[order]) == 0) & (np.diff(self.periods[order]) == 0)]
        if len(repeats):
            remedy = "give period for a panel" if period is None else "keep one for each period"
            raise crimedb.InputError(
                f"id has duplicate values, such as {id[repeats[0]].as_py()!r}, in "
                f"{source.describe(repeats)}; {remedy}"
            )
