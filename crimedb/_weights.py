"""Spatial weights as functions receive them: an edge table matched to the rows by id."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from crimedb._declare.kinds import Keys, Numbers, Range, RefuseMissing
from crimedb._declare.tables import Table
from crimedb._errors import SHOWN_EXAMPLES, InputError, counted, examples

SMALL_SHARE = 100


class EdgeTable(Table):
    focal: Annotated[Keys, RefuseMissing]
    neighbor: Annotated[Keys, RefuseMissing]
    weight: Annotated[Numbers, RefuseMissing, Range(at_least=0)]


@dataclass(frozen=True)
class Weights:
    """Who neighbours whom, with row and column i standing for the i-th row that the function got.

    Attributes:
        ids: The areas, as an Arrow array.
        matrix: A SciPy CSR array with sorted indices, no stored zeros and an empty diagonal.
        own: Each area's weight on itself, which is nearly always 0.
    """

    ids: Any
    matrix: Any
    own: NDArray[np.float64]

    @property
    def neighbor_counts(self) -> NDArray[np.int64]:
        return np.asarray(np.diff(self.matrix.indptr), dtype=np.int64)

    def subset(self, rows: NDArray[np.integer[Any]]) -> Weights:
        """The weights among the areas at these positions, in their order."""
        if len(rows) == len(self.ids) and np.array_equal(rows, np.arange(len(rows))):
            return Weights(self.ids, self.matrix.copy(), self.own.copy())
        matrix = self.matrix[rows]
        is_small = len(rows) * SMALL_SHARE < len(self.ids)
        matrix = _few_columns(matrix, rows) if is_small else matrix[:, rows]
        matrix.sort_indices()
        return Weights(self.ids.take(rows), matrix, self.own[rows])

    def among(self, ids: Any) -> Weights:
        """The weights among the areas with these distinct ids, such as one period's."""
        from crimedb import _ids

        return weights_among("weights", self, "id", ids, _ids.locate(ids, self.ids))

    def standardized(self) -> Weights:
        """Weights whose rows add up to 1. An island's row stays empty."""
        totals = self.matrix.sum(axis=1)
        totals[totals == 0] = 1
        matrix = self.matrix.copy()
        matrix.data /= np.repeat(totals, self.neighbor_counts)
        return Weights(self.ids, matrix, self.own / totals)


def _few_columns(matrix: Any, wanted: NDArray[np.integer[Any]]) -> Any:
    """SciPy's `[:, wanted]` visits every column, which for many small groups is quadratic."""
    order = np.argsort(wanted)
    places = order[np.searchsorted(wanted, matrix.indices, sorter=order) % len(wanted)]
    kept = wanted[places] == matrix.indices
    starts = np.concatenate([[0], np.cumsum(kept)])[matrix.indptr]
    return type(matrix)((matrix.data[kept], places[kept], starts), shape=(len(wanted),) * 2)


def weights_from_edges(argument: str, focal: Any, neighbor: Any, weight: Numbers) -> Weights:
    """The weights among all the areas that the edges name, in order of id."""
    import pyarrow as pa
    from scipy import sparse

    from crimedb import _ids

    focal, neighbor = _ids.comparable(focal, neighbor)
    ids = _ids.distinct(focal)
    columns = _ids.locate(neighbor, ids)
    if (columns < 0).any():
        ids = _ids.distinct(pa.concat_arrays([ids, neighbor]))
        columns = _ids.locate(neighbor, ids)
    rows = _ids.locate(focal, ids)
    shape = (len(ids), len(ids))

    matrix = sparse.csr_array((weight, (rows, columns)), shape=shape)
    if matrix.nnz < len(weight):
        repeats = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape) > 1
        first, second = (ids.take(side[:SHOWN_EXAMPLES]).to_pylist() for side in repeats.nonzero())
        pairs = [f"{one!r} to {other!r}" for one, other in zip(first, second, strict=True)]
        raise InputError(
            f"{argument} lists {counted(repeats.nnz, 'link')} more than once "
            f"({examples(pairs, repeats.nnz)}); keep one row for each focal and neighbor"
        )
    own = matrix.diagonal()
    if own.any():
        matrix = matrix - sparse.diags_array(own, format="csr")
    matrix.eliminate_zeros()
    return Weights(ids, matrix, own)


def weights_among(
    argument: str, weights: Weights, id_argument: str, ids: Any, rows: NDArray[np.int32]
) -> Weights:
    """Match weights to another table's `ids`, which are at `rows` in them, or -1."""
    from crimedb import _ids

    unknown = ids.filter(rows < 0)
    if len(unknown):
        raise InputError(
            f"{argument} lacks {counted(len(unknown), 'value')} of {id_argument} "
            f"({_ids.show(unknown)}) and has ids such as {_ids.show(weights.ids[:2])}; build it "
            "on the same ids, filter those rows out, or list each island as a link to itself "
            "of weight 0"
        )
    return weights.subset(rows)
