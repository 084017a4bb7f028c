"""The rows that a model learns from, and their folds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

import crimedb

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]
MAX_ROWS_FITTED = 100_000_000
FEWEST_ROWS = 10
# A point with more rows than this stands for an area, as a centroid or a station house does.
MOST_ROWS_OF_AN_INCIDENT = 10


@dataclass(frozen=True)
class Sample:
    """The complete rows.

    Attributes:
        rows: Their positions in the source.
        weights: Their trials, or ones.
        places: Their locations on a plane, in metres. It has no columns without `geom`.
        columns, terms: The positions in `features` of each original column and each term.
    """

    rows: Positions
    n_dropped: int
    outcome_name: str
    outcome: Floats
    features: Floats
    weights: Floats
    places: Floats
    columns: dict[str, list[int]]
    terms: dict[str, list[int]]

    @classmethod
    def read(
        cls,
        source: crimedb.Frame,
        formula: crimedb.Formula,
        geom: crimedb.Points | None,
        trials: Floats | None = None,
    ) -> "Sample":
        design = formula.design(source)
        name = design.response_name
        if design.offset is not None:
            raise crimedb.InputError("formula has an offset(), which trees can't use; drop it")
        weights = np.ones(len(design.rows)) if trials is None else trials[design.rows]
        kept = weights > 0
        rows, outcome = design.rows[kept], design.response[kept]
        if trials is not None and (is_beyond := (outcome < 0) | (outcome > 1)).any():
            raise crimedb.InputError(
                f"with trials, {name} must be a share from 0 to 1, and it isn't in "
                f"{source.describe(rows[is_beyond])}; divide it by the trials"
            )
        if len(rows) < FEWEST_ROWS:
            raise crimedb.CannotAnalyzeError(
                f"only {len(rows)} rows are complete, and cross-validation needs {FEWEST_ROWS}; "
                "add rows or drop a sparse column"
            )
        if not np.ptp(outcome):
            raise crimedb.CannotAnalyzeError(f"{name} is constant, so there is nothing to predict")
        skipped = int(design.has_intercept)

        def shifted(positions: dict[str, list[int]]) -> dict[str, list[int]]:
            return {key: [n - skipped for n in at] for key, at in positions.items()}

        return cls(
            rows=rows,
            n_dropped=design.n_dropped + int((~kept).sum()),
            outcome_name=name,
            outcome=outcome,
            features=design.matrix[kept, skipped:],
            weights=weights[kept],
            places=np.empty((len(rows), 0)) if geom is None else geom.cartesian()[rows],
            columns=shifted(design.columns),
            terms=shifted(
                {key: at for key, at in design.terms.items() if key != crimedb.INTERCEPT}
            ),
        )

    @property
    def is_binary(self) -> bool:
        return bool(np.isin(self.outcome, (0, 1)).all())

    @property
    def plane(self) -> Floats:
        """The places with at most two coordinates: on the globe, along the data's main axes."""
        if self.places.shape[1] < 3:
            return self.places
        centered = self.places - self.places.mean(axis=0)
        return np.asarray(centered @ np.linalg.eigh(centered.T @ centered)[1][:, 1:])

    def incidents(self) -> Positions:
        """A number for each row. A few at one very point share it: they may be one crime."""
        own = np.arange(len(self.rows))
        if not self.places.shape[1]:
            return own
        _, first, place, sizes = np.unique(
            self.places, return_index=True, return_inverse=True, return_counts=True, axis=0
        )
        leaders = np.where(sizes[place] <= MOST_ROWS_OF_AN_INCIDENT, first[place], own)
        return np.unique(leaders, return_inverse=True)[1]

    def folds(
        self, count: int, seed: int, block_size: float | None = None, *, by_row: bool = False
    ) -> Positions:
        """Each row's fold: whole squares of `block_size`, or incidents, with even classes."""
        random, size = np.random.default_rng(seed), len(self.rows)
        crimedb.check_limit(
            min(count, size) * size, MAX_ROWS_FITTED, "rows times folds", "ask for fewer folds"
        )
        if block_size is None:
            if count > size:
                raise crimedb.CannotAnalyzeError(
                    f"folds is {count:,} and only {size:,} rows are complete; ask for fewer"
                )
            unit = np.arange(size) if by_row else self.incidents()
            if count > unit.max() + 1:
                unit = np.arange(size)
            sizes = np.bincount(unit)
            strata = np.bincount(unit, self.outcome * self.is_binary) / sizes
            return np.argsort(np.lexsort((random.random(len(sizes)), sizes, strata)))[unit] % count
        if not self.places.shape[1]:
            raise crimedb.InputError("block_size needs the rows' locations; give geom")
        cells = (self.plane - self.plane.min(axis=0)) // block_size
        _, blocks, sizes = np.unique(cells @ [1, 1j], return_inverse=True, return_counts=True)
        if len(sizes) < count:
            raise crimedb.CannotAnalyzeError(
                f"block_size gives {len(sizes)} blocks for {count} folds; make it smaller, or ask "
                "for fewer folds"
            )
        # The largest blocks go first, each to the fold that is then the smallest.
        fold_of, filled = np.empty(len(sizes), np.intp), np.zeros(count)
        for block in np.lexsort((random.random(len(sizes)), -sizes)):
            fold_of[block] = filled.argmin()
            filled[fold_of[block]] += sizes[block]
        return fold_of[blocks]
