"""The constraints as a matrix of zones by cells, and the adjustment that makes tables agree."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike

import crimedb
from crimedb_microsim.arguments import Constraints
from crimedb_microsim.labels import Floats, Mask, Numbered, Positions, a_row_of_each, quoted

MAX_COUNTS = 200_000_000


@dataclass(frozen=True)
class Census:
    """A cell is one category of one variable, and a table is all the cells of a variable.

    Attributes:
        zones, cells: Those of each row of the constraints. A cell's label is its category.
        tables: The cells of each variable, as a slice.
        counts: Zones by cells. A row that the constraints lack is 0.
    """

    zones: Numbered
    cells: Numbered
    variables: list[str]
    tables: list[slice]
    counts: Floats

    @classmethod
    def read(cls, constraints: Constraints) -> "Census":
        zones, categories = Numbered.of(constraints.zone), Numbered.of(constraints.category)
        variables = Numbered.of(pc.utf8_lower(constraints.variable.cast(pa.string())))
        width = len(categories.labels)
        pairs = Numbered.of(pa.array(variables.codes * width + categories.codes))
        cell_variable, cell_category = np.divmod(np.array(pairs.labels, np.intp), width)
        cells = Numbered([categories.labels[each] for each in cell_category], pairs.codes)
        edges = np.searchsorted(cell_variable, np.arange(len(variables.labels) + 1))
        shape = len(zones.labels), len(cells.labels)
        crimedb.check_limit(
            shape[0] * shape[1], MAX_COUNTS, "counts (zones by categories)", "run fewer zones"
        )
        places = zones.codes * shape[1] + cells.codes
        times_listed = np.bincount(places, minlength=shape[0] * shape[1])
        if times_listed.max() > 1:
            raise crimedb.InputError(
                "constraints repeats a zone, variable and category in "
                f"{constraints.describe(times_listed[places] > 1)}; add them up with GROUP BY, or "
                "keep one census"
            )
        counts = np.zeros(shape)
        counts.flat[places] = constraints.count
        tables = [slice(*ends) for ends in pairwise(edges.tolist())]
        census = cls(zones, cells, variables.labels, tables, counts)
        census._refuse_absent_tables(census.by_table(times_listed.reshape(shape)) == 0)
        census._refuse_shares()
        census._refuse_total_rows()
        return census

    @cached_property
    def zone_rows(self) -> Positions:
        """A row of the constraints for each zone."""
        return a_row_of_each(self.zones.codes)

    @cached_property
    def totals(self) -> Floats:
        return self.by_table(self.counts)

    def by_table(self, values: ArrayLike) -> Floats:
        """Add up values for cells, along the last axis, into values for tables."""
        return np.add.reduceat(values, [table.start for table in self.tables], axis=-1)

    def harmonized(self, reference: str | None = None) -> Floats:
        """Whole counts with one total in each zone. A table of zeros can't be scaled, and stays."""
        population = np.floor(self._population(reference) + 0.5)
        whole = np.empty_like(self.counts)
        for table, total in zip(self.tables, self.totals.T, strict=True):
            whole[:, table] = _apportion(self.counts[:, table], np.where(total > 0, population, 0))
        return whole

    def reconciled(self) -> Floats:
        """Counts for a fractional fit: where a zone's tables agree, rounding would only harm."""
        largest = self.totals.max(axis=1, keepdims=True)
        agrees = np.isclose(self.totals, largest, rtol=1e-9, atol=0).all(axis=1, keepdims=True)
        return np.where(agrees, self.counts, self.harmonized())

    def adjustments(self, targets: Floats) -> dict[str, Mask]:
        """Notes on the way from the counts to `targets`, each with the zones that it concerns."""
        changed = (targets != self.counts).any(axis=1)
        scaled = {"A zone's tables were scaled to one total, in whole numbers.": changed}
        return scaled | self.empty_tables(targets)

    def empty_tables(self, targets: Floats) -> dict[str, Mask]:
        return {
            f"The table {variable} counts nobody in a zone, so it constrains nothing there.": (
                (self.totals[:, table] == 0) & targets.any(axis=1)
            )
            for table, variable in enumerate(self.variables)
        }

    def _population(self, reference: str | None) -> Floats:
        if reference is None:
            is_ignored = (self.totals == 0) & self.totals.any(axis=1, keepdims=True)
            return np.asarray(np.nanmedian(np.where(is_ignored, np.nan, self.totals), axis=1))
        if reference.lower() not in self.variables:
            raise crimedb.InputError(
                f"reference is {reference!r}, which is not a variable of constraints; give one of "
                f"{quoted(self.variables)}"
            )
        return self.totals[:, self.variables.index(reference.lower())]

    def _refuse_absent_tables(self, is_absent: Mask) -> None:
        for variable, zones in zip(self.variables, is_absent.T, strict=True):
            if zones.any():
                lacking = [self.zones.labels[zone] for zone in np.flatnonzero(zones)]
                raise crimedb.InputError(
                    f"constraints has no row of the variable {variable} for the zone "
                    f"{quoted(lacking)}; check that every table spells the zones alike, or give "
                    "counts of 0 to leave the variable free there"
                )

    def _refuse_total_rows(self) -> None:
        for variable, table in zip(self.variables, self.tables, strict=True):
            for cell, label in enumerate(self.cells.labels[table], table.start):
                is_total = re.match(r"(?i)\s*(total|all)\b", label)
                if is_total and np.allclose(
                    2 * self.counts[:, cell], self.counts[:, table].sum(1), rtol=0.02
                ):
                    raise crimedb.InputError(
                        f"constraints holds the total {label!r} among the categories of "
                        f"{variable}, which counts everyone twice; drop its rows"
                    )

    def _refuse_shares(self) -> None:
        if self.totals.max() < 1.5 and (self.counts % 1).any():
            raise crimedb.InputError(
                "constraints.count holds shares, since no table adds up to more than 1; multiply "
                "it by each zone's population"
            )


def _apportion(counts: Floats, totals: Floats) -> Floats:
    """Scale each row to its total, and round up the cells with the largest remainders."""
    sums = counts.sum(axis=1, keepdims=True)
    whole, remainders = np.divmod(counts * totals[:, None], np.where(sums > 0, sums, 1))
    ranks = np.argsort(np.argsort(-remainders, axis=1, kind="stable"), axis=1)
    return np.asarray(whole + (ranks < (totals - whole.sum(axis=1))[:, None]))
