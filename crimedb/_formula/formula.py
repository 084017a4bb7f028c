"""A formula argument. This module is cheap to import; its work is done in `building`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crimedb._declare.tables import Frame
from crimedb._errors import CannotAnalyzeError
from crimedb._formula.scaling import INTERCEPT, standardize
from crimedb._jobs import note

Floats = NDArray[np.float64]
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

    @property
    def uses_lag(self) -> bool:
        """Whether `design` needs `previous`."""
        return "lag(" in self.masked.text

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
    def has_intercept(self) -> bool:
        """Whether the first column is the constant, named `INTERCEPT`."""
        return INTERCEPT in self.terms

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

    def clusters(self, keys: Any | None, rows: Any = None) -> NDArray[np.int64] | None:
        """Number these rows' clusters from 0, given an optional `Keys` column of the source.

        Args:
            rows: Other positions in the source, where a fit uses fewer rows or another order.
        """
        if keys is None:
            return None
        used = keys.take(self.rows if rows is None else rows)
        codes = np.asarray(used.dictionary_encode().indices, dtype=np.int64)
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
        """Apply `standardize` to `matrix`."""
        return standardize(self.matrix, self.names)
