"""Swap a zone's people for others until its tables are met.

The moves are Metropolis steps whose distribution, were it not for the error, would be that of
independent draws from the IPF weights. So cooling removes the error without favouring any kind of
record, and the people's outcomes stay unbiased.
"""

import numpy as np
from numpy.typing import NDArray

import crimedb
from crimedb_microsim.census import Census
from crimedb_microsim.labels import Floats, Positions
from crimedb_microsim.patterns import Patterns, number_columns
from crimedb_microsim.raking import Fit

HOT, COLD = 0.3, 0.1
FIRST_STEPS, STEPS_PER_PERSON = 6000, 4
MAX_COOLINGS = 7
SHARE_OF_FREE_SWAPS = 0.3
MAX_NEIGHBORS = 200_000_000


def neighbors(patterns: Patterns, census: Census) -> NDArray[np.int32]:
    """Patterns by cells: the pattern that differs only by lying in that cell, or -1."""
    shape = len(patterns), len(census.cells.labels)
    crimedb.check_limit(
        shape[0] * shape[1],
        MAX_NEIGHBORS,
        "swaps (different records by categories)",
        "merge categories, or use method := 'trs'",
    )
    found = np.empty(shape, np.int32)
    for number, table in enumerate(census.tables):
        family = number_columns(np.delete(patterns.cells, number, axis=0))
        members = np.full((family.max() + 1, table.stop - table.start), -1, np.int32)
        members[family, patterns.cells[number] - table.start] = np.arange(len(patterns))
        found[:, table] = members[family]
    return found


def anneal(
    people: Positions,
    fit: Fit,
    target: Floats,
    patterns: Patterns,
    swaps: NDArray[np.int32],
    random: np.random.Generator,
) -> Positions:
    """The best people found, each as a pattern. Each cooling is twice as slow as the last."""
    cells = patterns.cells[fit.tables]
    expected = np.zeros(len(patterns))
    expected[fit.patterns] = fit.people
    cumulative, counted = np.cumsum(expected), np.flatnonzero(target)
    excess = np.bincount(cells[:, people].ravel(), minlength=len(target)) - target.astype(np.intp)
    best, least = people.copy(), np.abs(excess).sum()
    for cooling in range(MAX_COOLINGS):
        crimedb.checkpoint()
        steps = (FIRST_STEPS + STEPS_PER_PERSON * len(people)) << cooling
        error = _cool(people, excess, cells, swaps, counted, expected, cumulative, steps, random)
        has_improved = error < least
        if has_improved:
            best, least = people.copy(), error
        # Where even fractions of people can't meet the tables, a longer search is wasted.
        if least == 0 or not (has_improved or fit.meets_tables):
            break
    return best


@crimedb.kernel
def _cool(
    people: Positions,
    excess: Positions,
    cells: Positions,
    swaps: NDArray[np.int32],
    counted: Positions,
    expected: Floats,
    cumulative: Floats,
    steps: int,
    random: np.random.Generator,
) -> int:
    error = 0
    for cell in range(len(excess)):
        error += abs(excess[cell])
    temperature, cooling = HOT, (COLD / HOT) ** (1 / steps)
    for _ in range(steps):
        if error == 0:
            break
        temperature *= cooling
        person = int(random.random() * len(people))
        old = people[person]
        if random.random() < SHARE_OF_FREE_SWAPS:
            new = int(np.searchsorted(cumulative, (1 - random.random()) * cumulative[-1]))
            odds = 1.0
        else:
            new = swaps[old, counted[int(random.random() * len(counted))]]
            if new < 0:
                continue
            odds = expected[new] / expected[old]
        rise = 0
        for table in range(len(cells)):
            left, joined = cells[table, old], cells[table, new]
            if left != joined:
                rise += 2 - 2 * (excess[left] > 0) - 2 * (excess[joined] < 0)
        # Two tests, not one of their product: a fall in error must not excuse an unlikely record.
        if random.random() < odds and (rise <= 0 or random.random() < np.exp(-rise / temperature)):
            people[person] = new
            error += rise
            for table in range(len(cells)):
                excess[cells[table, old]] -= 1
                excess[cells[table, new]] += 1
    return error
