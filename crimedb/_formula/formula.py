"""A formula argument. This module is cheap to import; its work is done in `building`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crimedb._declare.tables import Frame
from crimedb._errors import CannotAnalyzeError
from crimedb._jobs import note

Floats = NDArray[np.float64]
INTERCEPT = "Intercept"
# A column with less than this share of its variance to itself is a combination of the others.
COLLINEAR = 1e-11
FEW_CLUSTERS = 30


class Formula:
    """An R-style formula over the `Frame` before it, which then brings only the columns named."""

    def __init__(self, text: str) -> None:
        from crimedb._formula import syntax

        self.text = text
        self.masked = syntax.mask(text)
        syntax.expand(self.masked.text, ("v0", "v1") * self.masked.has_dot)

    @property
    def is_row_by_row(self) -> bool:
        """Whether a row's numbers are the same whatever other rows are there, levels aside."""
        learning = ("scale(", "center(", "poly(", "tertile(", "lag(")
        return not (self.masked.has_dot or any(name in self.masked.text for name in learning))

    def design(self, source: Frame, previous: NDArray[np.integer[Any]] | None = None) -> Design:
        """Evaluate the formula on the rows that have all its values.

        Args:
            source: The rows.
            previous: For `lag()`: the position of each row's predecessor in its panel, or -1.
        """
        from crimedb._formula import building

        return building.from_formula(self.masked, source, previous)


class Terms(Formula):
    """The right side of a formula by itself, as in `'a + log(b)'` or R's `'~ a + log(b)'`."""

    def __init__(self, text: str) -> None:
        super().__init__(f"1 ~ {text.strip().removeprefix('~')}")


@dataclass(frozen=True)
class Design:
    """A formula's numbers.

    Attributes:
        rows: The positions, in the source, of the rows that are here. Index other columns by it.
        n_dropped: The rows left out, here or before the function was called.
        response: The left side. In a restored design it is NaN where it is unknown.
        matrix: One column for each of `names`, in column-major order.
        offset: The sum of the `offset()` terms, if there are any. Use it or refuse it.
        terms: The columns of each term, by its label.
        state: All that `restore` needs, fit for JSON.
    """

    rows: NDArray[np.intp]
    n_dropped: int
    response_name: str
    response: Floats
    matrix: Floats
    names: list[str]
    offset: Floats | None
    terms: dict[str, list[int]]
    state: dict[str, Any]

    @staticmethod
    def restore(
        state: Mapping[str, Any], source: Frame, previous: NDArray[np.integer[Any]] | None = None
    ) -> Design:
        """Evaluate a stored design on new rows, with the levels and cut points that it learned."""
        from crimedb._formula import building

        return building.from_state(state, source, previous)

    @property
    def formula(self) -> str:
        """The formula with every term spelled out."""
        from crimedb._formula import building

        return building.spell_out(self.state)

    @property
    def columns(self) -> dict[str, list[int]]:
        """For each of the table's columns on the right side, where it enters `matrix`."""
        from crimedb._formula.evaluation import columns_in

        found: dict[str, list[int]] = {}
        for term in self.state["terms"]:
            for number in sorted({n for factor in term["factors"] for n in columns_in(factor)}):
                found.setdefault(self.state["columns"][number], []).extend(
                    self.terms[term["label"]]
                )
        return found

    @property
    def removable_terms(self) -> list[str]:
        """The terms that no other term contains, and that don't stand in for the intercept."""
        stored = {term["label"]: term for term in self.state["terms"]}
        return [
            label
            for label, term in stored.items()
            if {} not in term["products"]
            and not any(set(term["factors"]) < set(other["factors"]) for other in stored.values())
            and (INTERCEPT in stored or label != next(iter(stored)))
        ]

    def clusters(self, keys: Any | None) -> NDArray[np.int64] | None:
        """Number these rows' clusters from 0, given an optional `Keys` column of the source."""
        if keys is None:
            return None
        codes = np.asarray(keys.take(self.rows).dictionary_encode().indices, dtype=np.int64)
        if not codes.any():
            raise CannotAnalyzeError("cluster has only one value; drop it or choose another")
        if codes.max() + 1 < FEW_CLUSTERS:
            note(f"With only {codes.max() + 1} clusters, the errors are likely too small.")
        return codes

    def levels(self, label: str) -> list[str]:
        """A categorical term's levels, base first. Any other term has none."""
        [factors] = [term["factors"] for term in self.state["terms"] if term["label"] == label]
        return list(self.state["levels"].get(factors[0], [])) if len(factors) == 1 else []

    def without(self, label: str) -> Design:
        """The design less one term, on the same rows."""
        kept = [n for n in range(len(self.names)) if n not in self.terms[label]]
        return replace(
            self,
            matrix=np.asfortranarray(self.matrix[:, kept]),
            names=[self.names[n] for n in kept],
            terms={
                key: [kept.index(n) for n in at] for key, at in self.terms.items() if key != label
            },
            state=self.state | {"terms": [t for t in self.state["terms"] if t["label"] != label]},
        )

    def standardize(self) -> Floats:
        """Centre and scale `matrix` in place, so that a fit needs no tuning, and check its rank.

        Returns T: estimates on the new matrix become `T @ estimates`, and their covariance
        `T @ covariance @ T.T`.
        """
        matrix = self.matrix
        size, width = matrix.shape
        if size <= width:
            raise CannotAnalyzeError(
                f"formula has {width} coefficients for {size} complete rows; drop terms or add rows"
            )
        means = np.zeros(width)
        if INTERCEPT in self.terms:
            means[1:] = matrix[:, 1:].sum(axis=0) / size
            matrix -= means
        gram = matrix.T @ matrix
        scales = np.sqrt(gram.diagonal() / size)
        # What is left of a constant after centring is rounding.
        is_constant = scales <= 1e-13 * np.abs(means)
        if is_constant.any():
            name = self.names[int(is_constant.argmax())]
            raise CannotAnalyzeError(f"{name} is constant in these rows; drop it from the formula")
        matrix /= scales
        self._refuse_collinear(gram / np.outer(scales, scales * size))
        back = np.diag(1 / scales)
        back[0] -= means / scales
        return back

    def _refuse_collinear(self, correlations: Floats) -> None:
        from scipy.linalg import lapack

        root, failed_at = lapack.dpotrf(correlations)
        weak = np.flatnonzero(
            root.diagonal()[: failed_at - 1 if failed_at else None] ** 2 < COLLINEAR
        )
        if not (failed_at or len(weak)):
            return
        column = weak[0] if len(weak) else failed_at - 1
        parts = np.linalg.solve(correlations[:column, :column], correlations[:column, column])
        others = [self.names[n] for n in np.flatnonzero(np.abs(parts) > 1e-5)]
        raise CannotAnalyzeError(
            f"{self.names[column]} is collinear with {', '.join(others[:8])}"
            f"{', ...' * (len(others) > 8)}; drop one of them from the formula"
        )
