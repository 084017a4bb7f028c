"""Count the cells of a family's table, alone or split by every other variable at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

import crimedb
from crimedb import Integers, Numbers

Codes: TypeAlias = NDArray[np.int16]
Words: TypeAlias = NDArray[np.uint64]

# About how many words of a bit set are counted in the time of one step of the loop over rows.
WORDS_PER_STEP = 4
ROWS_PER_BLOCK = 16_384


@dataclass(frozen=True)
class Sample:
    """Rows of nominal data.

    Attributes:
        codes: For each variable, each row's state, counted from 0.
        sizes: How many states each variable has.
        weights: One for each row, or None if all count the same.
    """

    codes: Codes
    sizes: Integers
    weights: Numbers | None = None

    @property
    def n(self) -> int:
        return int(self.codes.shape[1])

    @cached_property
    def starts(self) -> Integers:
        """Where each variable begins when all the variables' states are numbered in a row."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    def take(self, rows: Integers) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        return Sample(self.codes.take(rows, axis=1), self.sizes, weights)

    def scaled(self) -> "Sample":
        """The same rows, with weights that sum to their number."""
        if self.weights is None:
            return self
        return Sample(self.codes, self.sizes, self.weights / self.weights.mean())

    def table(self, family: Sequence[int]) -> Numbers:
        """The weight of the rows in each cell, with an axis for each of these variables."""
        shape = self.sizes[list(family)].tolist()
        cells = _cells(self.codes, self.sizes, np.array(family))
        return _totals(cells, self._row_weights, math.prod(shape)).reshape(shape)

    def split_tables(self, family: Sequence[int]) -> Numbers:
        """The family's table, flat, with a second axis for the states of all the variables.

        Only the rarer states are counted. Each variable's commonest is what they leave.
        """
        members, cell_count = np.array(family), math.prod(self.sizes[list(family)].tolist())
        counts, totals = np.zeros((cell_count, self.starts[-1])), np.zeros(cell_count)
        words = cell_count * len(self._rare) * (self.n // 64 + 1)
        if self.weights is None and words < WORDS_PER_STEP * (self._rare_cells + 2 * self.n):
            for block in self._bits:
                _count_bits(block, self.starts, members, self._rare, counts, totals)
        else:
            cells = _cells(self.codes, self.sizes, members)
            _count_rows(cells, self._row_weights, *self._rare_by_row, counts, totals)
        _fill_commonest(counts, totals, self.starts, self._commonest)
        return counts

    @cached_property
    def _row_weights(self) -> Numbers:
        return np.ones(self.n) if self.weights is None else self.weights

    @cached_property
    def _frequencies(self) -> list[Integers]:
        pairs = zip(self.codes, self.sizes, strict=True)
        return [np.bincount(codes, minlength=size) for codes, size in pairs]

    @cached_property
    def _commonest(self) -> Integers:
        return self.starts[:-1] + np.array([each.argmax() for each in self._frequencies], np.int64)

    @cached_property
    def _rare(self) -> Integers:
        return np.setdiff1d(np.arange(self.starts[-1]), self._commonest)

    @cached_property
    def _rare_cells(self) -> int:
        return sum(self.n - int(each.max()) for each in self._frequencies)

    @cached_property
    def _bits(self) -> list[Words]:
        """For each state, the set of rows that have it, in blocks that fit a processor's cache."""
        bits = np.zeros((self.starts[-1], (self.n + 63) // 64 * 8), dtype=np.uint8)
        for codes, start, size in zip(self.codes, self.starts, self.sizes, strict=False):
            for state in range(size):
                bits[start + state, : (self.n + 7) // 8] = np.packbits(codes == state)
        blocks = np.array_split(bits.view(np.uint64), math.ceil(self.n / ROWS_PER_BLOCK), axis=1)
        return [np.ascontiguousarray(block) for block in blocks]

    @cached_property
    def _rare_by_row(self) -> tuple[Integers, NDArray[np.uint32]]:
        """All the rows' rare states in one list, and where each row's begin."""
        is_rare = np.not_equal(self.codes.T, (self._commonest - self.starts[:-1]).astype(np.int16))
        states = self.codes.T + self.starts[:-1].astype(np.int32)
        bounds = np.concatenate([[0], np.cumsum(is_rare.sum(axis=1))])
        return bounds, states[is_rare].view(np.uint32)


def _type_popcount(context: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_popcount = intrinsic(_type_popcount)


@crimedb.kernel
def _cells(codes: Codes, sizes: Integers, family: Integers) -> NDArray[np.uint32]:
    cells = np.zeros(codes.shape[1], dtype=np.uint32)
    for variable in family:
        size, states = np.uint32(sizes[variable]), codes[variable]
        for row in range(len(cells)):
            cells[row] = cells[row] * size + np.uint32(states[row])
    return cells


@crimedb.kernel
def _totals(cells: NDArray[np.uint32], weights: Numbers, cell_count: int) -> Numbers:
    totals = np.zeros(cell_count)
    for row in range(len(cells)):
        totals[cells[row]] += weights[row]
    return totals


@crimedb.kernel
def _count_rows(
    cells: NDArray[np.uint32],
    weights: Numbers,
    bounds: Integers,
    states: NDArray[np.uint32],
    counts: Numbers,
    totals: Numbers,
) -> None:
    for row in range(len(cells)):
        cell, weight = cells[row], weights[row]
        totals[cell] += weight
        for state in states[bounds[row] : bounds[row + 1]]:
            counts[cell, state] += weight


@crimedb.kernel
def _count_bits(
    bits: Words,
    starts: Integers,
    family: Integers,
    rare: Integers,
    counts: Numbers,
    totals: Numbers,
) -> None:
    words = bits.shape[1]
    rows = np.empty(words, dtype=np.uint64)
    for cell in range(len(totals)):
        for word in range(words):
            rows[word] = ~np.uint64(0)
        rest = cell
        for place in range(len(family) - 1, -1, -1):
            start = starts[family[place]]
            size = starts[family[place] + 1] - start
            members = bits[start + rest % size]
            rest //= size
            for word in range(words):
                rows[word] &= members[word]
        total = np.uint64(0)
        for word in range(words):
            total += _popcount(rows[word])
        totals[cell] += total
        if total:
            for state in rare:
                members, count = bits[state], np.uint64(0)
                for word in range(words):
                    count += _popcount(rows[word] & members[word])
                counts[cell, state] += count


@crimedb.kernel
def _fill_commonest(
    counts: Numbers, totals: Numbers, starts: Integers, commonest: Integers
) -> None:
    for cell in range(len(totals)):
        if totals[cell]:
            for variable in range(len(commonest)):
                rest = totals[cell]
                for state in range(starts[variable], starts[variable + 1]):
                    rest -= counts[cell, state]
                # Sums of weights leave a rounding error where the cell is empty.
                counts[cell, commonest[variable]] = rest if rest > 1e-12 * totals[cell] else 0.0
