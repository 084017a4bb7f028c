"""Iterative proportional fitting of one zone, and its counterpart for means."""

from dataclasses import dataclass

import numpy as np

import crimedb
from crimedb_microsim.census import Census
from crimedb_microsim.labels import Floats, Positions
from crimedb_microsim.patterns import Patterns

MAX_ROUNDS = 1000
# A fit that needs a weight of exactly 0 closes in slowly, and is still a fit.
PEOPLE_MISPLACED, SHARE_MISPLACED = 0.05, 1e-4

NO_RECORD_FITS = (
    "No survey record lies only in categories that a zone counts; merge categories, or use "
    "fewer tables."
)


@dataclass(frozen=True)
class Fit:
    """The expected number of a zone's people in each pattern.

    Attributes:
        tables: Those that count somebody in the zone.
        patterns: Those that lie only in cells where it counts somebody.
        cells: These tables by these patterns.
        misplaced: The total absolute error of `people`, over all the tables.
    """

    population: float
    tables: Positions
    patterns: Positions
    cells: Positions
    people: Floats
    misplaced: float

    @property
    def meets_tables(self) -> bool:
        return self.misplaced < max(PEOPLE_MISPLACED, SHARE_MISPLACED * self.population)


def rake(patterns: Patterns, census: Census, target: Floats, tolerance: float) -> Fit | None:
    """None if the zone is empty, or no record can live in it."""
    totals = census.by_table(target)
    tables, population = np.flatnonzero(totals), float(totals.max())
    cells = patterns.cells[tables]
    possible = np.flatnonzero((target > 0)[cells].all(axis=0))
    if not (len(tables) and len(possible)):
        return None
    cells, people = cells.take(possible, axis=1), patterns.weights[possible]
    _scale_in_turns(cells.view(np.uintp), people, target, tolerance * population)
    people *= population / people.sum()
    placed = np.bincount(cells.ravel(), np.tile(people, len(tables)), len(target))
    return Fit(population, tables, possible, cells, people, float(np.abs(placed - target).sum()))


def residuals(cells: Positions, weights: Floats, values: Floats, tolerance: float) -> Floats:
    """What a weighted least-squares fit of one effect for each cell leaves of the values."""
    left = values.copy()
    _centre_in_turns(cells.view(np.uintp), weights, left, cells.max() + 1, tolerance)
    return left


# The kernels take unsigned cells, which spares a test for negative positions in each step.


@crimedb.kernel
def _scale_in_turns(cells: Positions, people: Floats, target: Floats, tolerance: float) -> None:
    # Tables that contradict each other are never met, so this ends when a round repeats the last.
    sums, previous = np.zeros(len(target)), np.zeros(len(target))
    for _ in range(MAX_ROUNDS):
        change = 0.0
        for table in range(len(cells)):
            sums[:] = 0
            for pattern in range(len(people)):
                sums[cells[table, pattern]] += people[pattern]
            for cell in range(len(target)):
                if sums[cell] > 0:
                    change += abs(sums[cell] - previous[cell])
                    previous[cell] = sums[cell]
                    sums[cell] = target[cell] / sums[cell]
            for pattern in range(len(people)):
                people[pattern] *= sums[cells[table, pattern]]
        if change <= tolerance:
            return


@crimedb.kernel
def _centre_in_turns(
    cells: Positions, weights: Floats, values: Floats, cell_count: int, tolerance: float
) -> None:
    sizes, means, squares = np.zeros(cell_count), np.zeros(cell_count), 0.0
    for row in range(len(values)):
        squares += weights[row] * values[row] ** 2
        for table in range(len(cells)):
            sizes[cells[table, row]] += weights[row]
    for _ in range(MAX_ROUNDS):
        explained = 0.0
        for table in range(len(cells)):
            means[:] = 0
            for row in range(len(values)):
                means[cells[table, row]] += weights[row] * values[row]
            for cell in range(cell_count):
                if sizes[cell] > 0:
                    means[cell] /= sizes[cell]
                    explained += sizes[cell] * means[cell] ** 2
            for row in range(len(values)):
                values[row] -= means[cells[table, row]]
        if explained <= tolerance * squares:
            return
