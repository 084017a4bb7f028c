"""Conditional permutation: how often random neighbours add up to as much as the real ones.

One draw serves every area. It is a random sequence of distinct areas, of which an area with k
neighbours takes the first k. An area that finds itself among them takes the spare at the end of the
sequence instead, so each gets an exact sample of the other areas.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

import crimedb
from crimedb import Integers, Numbers
from crimedb_autocorrelation.arguments import ROUNDING

Generator = np.random.Generator
Counter = Callable[[int, Generator], Integers]

STEPS_PER_BATCH = 2_000_000
# Vector instructions make a weighted term this much cheaper than a random pick.
TERMS_PER_STEP = 100
DRAWS_PER_BLOCK = 128


class Sampler:
    def __init__(self, values: Numbers, matrix: Any, seed: int) -> None:
        self._values = values / np.abs(values).max()
        self._matrix = matrix
        self._counts = np.diff(matrix.indptr).astype(np.int64)
        self._seed = seed
        self._rounds = 0
        linked = np.flatnonzero(self._counts)
        self._heaviest, lightest = np.ones((2, len(values)))
        self._heaviest[linked] = np.maximum.reduceat(matrix.data, matrix.indptr[linked])
        lightest[linked] = np.minimum.reduceat(matrix.data, matrix.indptr[linked])
        self._has_equal_weights = lightest == self._heaviest
        self._observed = matrix @ self._values

    @property
    def unequal_links(self) -> int:
        """The links that each draw must weigh one by one."""
        return int(self._counts[~self._has_equal_weights].sum())

    def count_tails(self, areas: Integers, draws: int) -> Integers:
        """Two rows: how many new draws are at least, and at most, each area's observed sum."""
        tails = np.empty((2, len(self._values)), dtype=np.int64)
        equal = areas[self._has_equal_weights[areas]]
        unequal = areas[~self._has_equal_weights[areas]]
        if len(equal):
            sums = self._observed[equal] / self._heaviest[equal]
            order = np.argsort(sums)
            sizes = self._counts[equal[order]]
            order = order[np.argsort(sizes.astype(np.min_scalar_type(sizes.max())), kind="stable")]
            tails[:, equal[order]] = self._count_equal(equal[order], sums[order], draws)
        if len(unequal):
            tails[:, unequal] = self._count_unequal(unequal, draws)
        return tails[:, areas]

    def _count_equal(self, areas: Integers, sums: Numbers, draws: int) -> Integers:
        """With equal weights, all areas with k neighbours share the draw's sum: search for it."""
        sizes = self._counts[areas]
        starts = np.searchsorted(sizes, np.arange(sizes[-1] + 2))
        slots = self._slots(areas)
        steps = int(sizes[-1] + 8 * np.count_nonzero(np.diff(starts)))
        return self._in_batches(
            lambda count, random: _search_sums(self._values, sums, starts, slots, count, random),
            draws,
            max(STEPS_PER_BATCH, 10 * len(self._values)) // steps,
        )

    def _count_unequal(self, areas: Integers, draws: int) -> Integers:
        rows = self._matrix[areas]
        weights = rows.indptr.astype(np.int64), rows.data, ROUNDING * rows.sum(axis=1)
        observed, slots = self._observed[areas], self._slots(areas)
        widest = int(self._counts[areas].max())
        blocks = STEPS_PER_BATCH // (DRAWS_PER_BLOCK * (widest + rows.nnz // TERMS_PER_STEP))
        return self._in_batches(
            lambda count, random: _weigh_sums(
                self._values, observed, *weights, widest, slots, count, random
            ),
            draws,
            DRAWS_PER_BLOCK * max(1, blocks),
        )

    def _slots(self, areas: Integers) -> Any:
        slots = np.full(len(self._values), -1, dtype=np.int32)
        slots[areas] = np.arange(len(areas))
        return slots

    def _in_batches(self, count_tails: Counter, draws: int, size: int) -> Integers:
        self._rounds += 1
        total: Any = 0
        adding = threading.Lock()

        def add_batch(random: Generator, count: int) -> None:
            nonlocal total
            tails = count_tails(count, random)
            with adding:
                total += tails

        crimedb.stats.seeded_batches(add_batch, draws, size, self._seed, self._rounds)
        return np.asarray(total)


@crimedb.kernel
def _draw(pool: Any, count: int, random: Generator) -> None:
    """Move a random sequence of distinct areas to the front of `pool`."""
    for place in range(count):
        swap = place + int(random.random() * (len(pool) - place))
        pool[place], pool[swap] = pool[swap], pool[place]


@crimedb.kernel
def _first_above(sums: Numbers, start: int, end: int, value: float) -> int:
    while start < end:
        middle = (start + end) >> 1
        if sums[middle] > value:
            end = middle
        else:
            start = middle + 1
    return start


@crimedb.kernel
def _search_sums(
    values: Numbers, sums: Numbers, starts: Integers, slots: Any, draws: int, random: Generator
) -> Integers:
    """The areas with k neighbours have the ascending `sums[starts[k]:starts[k + 1]]`."""
    widest = len(starts) - 2
    pool = np.arange(len(values), dtype=np.int32)
    tails = np.zeros((2, len(sums)), dtype=np.int64)
    # A draw counts for a whole run of areas, so only the two ends of the run are marked.
    changes = np.zeros((2, len(sums) + 1), dtype=np.int64)
    running = np.zeros(widest + 1)
    sizes = np.empty(len(sums), dtype=np.int32)
    for size in range(widest + 1):
        for slot in range(starts[size], starts[size + 1]):
            sizes[slot] = size
    for _ in range(draws):
        _draw(pool, widest + 1, random)
        for size in range(1, widest + 1):
            running[size] = drawn = running[size - 1] + values[pool[size - 1]]
            start, end, tie = starts[size], starts[size + 1], ROUNDING * size
            if start < end:
                above = tied = _first_above(sums, start, end, drawn + tie)
                if above > start and sums[above - 1] > drawn - tie:
                    tied = _first_above(sums, start, above, drawn - tie)
                changes[0, start] += 1
                changes[0, above] -= 1
                changes[1, tied] += 1
                changes[1, end] -= 1
        for place in range(widest):
            slot = slots[pool[place]]
            if slot >= 0 and place < sizes[slot]:
                counted, tie = running[sizes[slot]], ROUNDING * sizes[slot]
                due = counted - values[pool[place]] + values[pool[widest]]
                tails[0, slot] += int(sums[slot] <= due + tie) - int(sums[slot] <= counted + tie)
                tails[1, slot] += int(sums[slot] > due - tie) - int(sums[slot] > counted - tie)
    for side in range(2):
        count = 0
        for slot in range(len(sums)):
            count += changes[side, slot]
            tails[side, slot] += count
    return tails


@crimedb.kernel
def _weigh_sums(
    values: Numbers,
    observed: Numbers,
    starts: Integers,
    weights: Numbers,
    ties: Numbers,
    widest: int,
    slots: Any,
    draws: int,
    random: Generator,
) -> Integers:
    """Sum each area's own weights over a block of draws at a time."""
    pool = np.arange(len(values), dtype=np.int32)
    tails = np.zeros((2, len(observed)), dtype=np.int64)
    drawn = np.zeros((widest + 1, DRAWS_PER_BLOCK))
    sums = np.empty(DRAWS_PER_BLOCK)
    # For each area, a chain through the cells of `drawn` in which it was itself drawn.
    last_cell = np.full(len(observed), -1, dtype=np.int64)
    cell_before = np.empty(drawn.size, dtype=np.int64)
    for first in range(0, draws, DRAWS_PER_BLOCK):
        block = min(DRAWS_PER_BLOCK, draws - first)
        for draw in range(block):
            _draw(pool, widest + 1, random)
            for place in range(widest + 1):
                drawn[place, draw] = values[pool[place]]
                slot = slots[pool[place]]
                if slot >= 0 and place < starts[slot + 1] - starts[slot]:
                    cell = place * DRAWS_PER_BLOCK + draw
                    cell_before[cell], last_cell[slot] = last_cell[slot], cell
        for slot in range(len(observed)):
            for draw in range(block):
                sums[draw] = 0.0
            for place in range(starts[slot + 1] - starts[slot]):
                weight = weights[starts[slot] + place]
                for draw in range(block):
                    sums[draw] += weight * drawn[place, draw]
            while last_cell[slot] >= 0:
                cell = last_cell[slot]
                place, draw = divmod(cell, DRAWS_PER_BLOCK)
                swapped = drawn[widest, draw] - drawn[place, draw]
                sums[draw] += weights[starts[slot] + place] * swapped
                last_cell[slot] = cell_before[cell]
            low, high = observed[slot] - ties[slot], observed[slot] + ties[slot]
            at_least = at_most = 0
            for draw in range(block):
                at_least += sums[draw] >= low
                at_most += sums[draw] <= high
            tails[0, slot] += at_least
            tails[1, slot] += at_most
    return tails
