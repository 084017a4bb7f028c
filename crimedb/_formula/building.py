"""Build a design matrix from a formula, or from what a model stored of one.

The state is part of the stored format of models: `columns` and `strings` name the placeholders,
`response` and `offsets` are factors, each of `terms` has its `label`, `factors` and `products`, and
`levels` and `learned` hold what was taken from the data.
"""

import difflib
import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crimedb._declare.tables import Frame
from crimedb._errors import (
    LARGEST_NUMBER,
    SHOWN_EXAMPLES,
    CannotAnalyzeError,
    InputError,
    NoCompleteRowsError,
    check_limit,
    examples,
)
from crimedb._formula import syntax
from crimedb._formula.evaluation import Evaluator, columns_in, parse, spell
from crimedb._formula.formula import Design
from crimedb._formula.scaling import INTERCEPT
from crimedb._formula.variables import Floats, Levels, Value, as_levels, decode, is_missing

Previous = NDArray[np.integer[Any]] | None
MAX_COEFFICIENTS = 5_000
MAX_CELLS = 1_000_000_000


def from_formula(masked: syntax.Masked, source: Frame, previous: Previous) -> Design:
    columns = [_find(source, name) for name in masked.columns]
    others: tuple[str, ...] = ()
    if masked.has_dot:
        used = [columns[n] for n in columns_in(masked.text.split("~")[0])]
        names = [name for name in source.other_names if name not in used and _varies(source, name)]
        columns += [name for name in names if name not in columns]
        others = tuple(f"v{columns.index(name)}" for name in names)
    state = _outline(masked.text, others, tuple(columns), masked.strings)
    return _Builder(state | {"levels": {}, "learned": {}}, source, previous).fit()


def from_state(state: Mapping[str, Any], source: Frame, previous: Previous) -> Design:
    return _Builder(dict(state), source, previous).restore()


def spell_out(state: Mapping[str, Any]) -> str:
    def spelled(factor: str) -> str:
        return spell(factor, state["columns"], state["strings"], quoted=True)

    terms = [":".join(map(spelled, term["factors"])) for term in state["terms"]]
    right = [*(["0"] * ("" not in terms)), *filter(None, terms), *map(spelled, state["offsets"])]
    return f"{spelled(state['response'])} ~ {' + '.join(right) or 1}"


@functools.lru_cache(maxsize=256)
def _outline(
    masked: str, others: tuple[str, ...], columns: tuple[str, ...], strings: tuple[str, ...]
) -> dict[str, Any]:
    response, terms = syntax.expand(masked, others)
    offsets = [term[0] for term in terms if len(term) == 1 and term[0].startswith("offset(")]
    terms = tuple(term for term in terms if not (len(term) == 1 and term[0] in offsets))
    if any("offset(" in factor for term in terms for factor in term):
        raise InputError("formula has offset() inside a term; add it by itself, as in + offset(x)")
    if not terms:
        raise InputError("formula has nothing on its right side; write 'y ~ 1' for the mean alone")
    if response.startswith("poly("):
        raise InputError("formula has poly() on its left side, which takes one column; drop it")
    if any(response in term for term in terms):
        raise InputError(f"formula has {spell(response, columns, strings)} on both sides; drop one")
    labels = [
        ":".join(spell(each, columns, strings) for each in term) or INTERCEPT for term in terms
    ]
    if len(set(labels)) < len(labels):
        raise InputError(f"formula has a column named {INTERCEPT}; drop or rename it")
    return {
        "columns": columns,
        "strings": strings,
        "response": response,
        "offsets": offsets,
        "terms": [
            {"label": label, "factors": term} for label, term in zip(labels, terms, strict=True)
        ],
    }


def _find(source: Frame, name: str) -> str:
    found = source.find(name)
    if found is None:
        near = difflib.get_close_matches(name.lower(), [each.lower() for each in source.names])
        remedy = f"did you mean {source.find(near[0])}?" if near else "check its spelling"
        raise InputError(f"formula needs the column {name}, which the table lacks; {remedy}")
    return found


def _varies(source: Frame, name: str) -> bool:
    whole = source.decoded(name, decode)
    if whole is None:
        return False
    value = whole.take(source.positions)
    known = (value.codes if isinstance(value, Levels) else value)[~is_missing(value)]
    return bool((known != known[:1]).any())


class _Builder:
    def __init__(self, state: dict[str, Any], source: Frame, previous: Previous) -> None:
        self.state, self.source = state, source
        self.factors = list(dict.fromkeys(f for term in state["terms"] for f in term["factors"]))
        names = state["columns"], state["strings"]
        self.evaluator = Evaluator(self._column, len(source), names, state["learned"], previous)

    def fit(self) -> Design:
        state = self.state
        self._keep_complete([state["response"], *state["offsets"], *self.factors])
        response = self._numbers(state["response"])
        levels = {}
        for factor in filter(self._is_categorical, self.factors):
            value = self._levels(factor)
            present = np.flatnonzero(np.bincount(value.codes, minlength=len(value.names)))
            names = state["levels"][factor] = [value.names[code] for code in present]
            if len(names) == 1:
                raise CannotAnalyzeError(
                    f"{self._spelled(factor)} has only the level {names[0]!r} in these rows; drop "
                    "it from the formula"
                )
            self._put_base_first(factor, names)
            levels[factor] = value
        terms = tuple(term["factors"] for term in state["terms"])
        products = syntax.contrasts(terms, frozenset(levels))
        state["terms"] = [
            t | {"products": p} for t, p in zip(state["terms"], products, strict=True)
        ]
        state["learned"] = self.evaluator.learned
        return self._design(response, levels)

    def restore(self) -> Design:
        state, evaluator = self.state, self.evaluator
        self._keep_complete([*state["offsets"], *self.factors])
        response = np.full(len(self.rows), np.nan)
        if all(self.source.find(state["columns"][n]) for n in columns_in(state["response"])):
            node = parse(state["response"])
            # A file's column that is still blank is read as text.
            if not (missing := evaluator.missing(node)).all():
                with np.errstate(all="ignore"):
                    response = np.where(missing, np.nan, evaluator.numbers(node))[self.rows]
        levels = {f: self._levels(f, is_known=True) for f in self.factors if f in state["levels"]}
        return self._design(response, levels)

    def _column(self, number: int) -> Value:
        return self._whole(number).take(self.source.positions)

    def _is_categorical(self, factor: str) -> bool:
        if factor.startswith(("C(", "tertile(")):
            return True
        if factor.startswith("lag("):
            return isinstance(self._value(factor), Levels)
        is_column = factor[0] == "v"
        return is_column and isinstance(self._whole(int(factor[1:])), Levels)

    def _whole(self, number: int) -> Value:
        name = _find(self.source, self.state["columns"][number])
        whole = self.source.decoded(name, decode)
        if whole is None:
            raise InputError(f"formula names {name}, which is neither numbers nor text; drop it")
        return whole

    def _has_gaps(self, number: int) -> bool:
        """A look at the column as it lies, which is far cheaper than one in the rows' order."""
        whole = self._whole(number)
        size = len(whole.codes if isinstance(whole, Levels) else whole)
        return size > 2 * len(self.source) or bool(is_missing(whole).any())

    def _keep_complete(self, factors: list[str]) -> None:
        evaluator = self.evaluator
        for factor in factors:
            if "lag(" not in factor and not any(map(self._has_gaps, columns_in(factor))):
                continue
            missing = evaluator.missing(parse(factor))
            if missing.all():
                raise NoCompleteRowsError(
                    f"{self._spelled(factor)} is missing in every row; check it or drop it"
                )
            evaluator.complete &= ~missing
        self.rows = np.flatnonzero(evaluator.complete)
        if not len(self.rows):
            raise NoCompleteRowsError("no row has all the formula's values; drop a sparse column")

    def _value(self, factor: str) -> Value:
        with np.errstate(all="ignore"):
            return self.evaluator.value(parse(factor))

    def _numbers(self, factor: str) -> Floats:
        node = parse(factor)
        with np.errstate(all="ignore"):
            is_wide = factor.startswith("poly(")
            value: Any = self.evaluator.value(node) if is_wide else self.evaluator.numbers(node)
        kept: Floats = value if len(self.rows) == len(value) else value[self.rows]
        if not -LARGEST_NUMBER <= kept.min() <= kept.max() <= LARGEST_NUMBER:
            is_usable = np.abs(value.reshape(len(value), -1)) <= LARGEST_NUMBER
            self._refuse_undefined(factor, ~is_usable.all(axis=1))
        return kept

    def _levels(self, factor: str, is_known: bool = False) -> Levels:
        value = self._value(factor)
        if isinstance(value, Levels) and value.doubt and not is_known:
            name = self._spelled(factor)
            raise InputError(
                f"{name} {value.doubt}; convert it to a number in SQL, or write C({name}) for "
                "categories"
            )
        levels = as_levels(value)
        self._refuse_undefined(factor, levels.codes < 0)
        return levels.take(self.rows)

    def _refuse_undefined(self, factor: str, undefined: NDArray[np.bool_]) -> None:
        if (undefined := undefined & self.evaluator.complete).any():
            raise InputError(
                f"{self._spelled(factor)} is infinite or undefined in "
                f"{self.source.describe(undefined)}; leave them out, or change the transform"
            )

    def _put_base_first(self, factor: str, names: list[str]) -> None:
        base = self.evaluator.base_level(parse(factor))
        if base is None:
            return
        if base not in names:
            raise CannotAnalyzeError(
                f"{self._spelled(factor)} has no level {base!r}; choose from "
                f"{examples(names, len(names))}"
            )
        names.insert(0, names.pop(names.index(base)))

    def _spelled(self, factor: str) -> str:
        return _spell(factor, tuple(self.state["columns"]), tuple(self.state["strings"]))

    def _codes(self, factor: str, value: Levels) -> NDArray[np.integer[Any]]:
        """Each row's place among the model's levels."""
        places = {name: place for place, name in enumerate(self.state["levels"][factor])}
        codes: NDArray[np.int64] = np.array([places.get(name, -1) for name in value.names])[
            value.codes
        ]
        if codes.min() < 0:
            unseen = np.unique(value.codes[codes < 0])
            shown = [repr(value.names[code]) for code in unseen[:SHOWN_EXAMPLES]]
            raise CannotAnalyzeError(
                f"{self._spelled(factor)} has the level {examples(shown, len(unseen))}, which the "
                "model never saw; filter those rows out or fit again"
            )
        return codes

    def _suffixes(self, factor: str, reduced: bool) -> list[str]:
        if factor in self.state["levels"]:
            return [f"[{'T.' * reduced}{name}]" for name in self.state["levels"][factor][reduced:]]
        if factor.startswith("poly("):
            return [f"[{order + 1}]" for order in range(self._numbers(factor).shape[1])]
        return [""]

    def _design(self, response: Floats, levels: Mapping[str, Levels]) -> Design:
        state, size = self.state, len(self.rows)
        codes = {factor: self._codes(factor, value) for factor, value in levels.items()}
        products = [
            (term["label"], product, [self._suffixes(*each) for each in product.items()])
            for term in state["terms"]
            for product in term["products"]
        ]
        width = sum(math.prod(map(len, suffixes)) for _, _, suffixes in products)
        check_limit(width, MAX_COEFFICIENTS, "coefficients", "drop a column with many levels")
        check_limit(size * width, MAX_CELLS, "cells of design matrix", "sum the rows up first")

        matrix = np.ones((size, width), order="F")
        names: list[str] = []
        terms: dict[str, list[int]] = {term["label"]: [] for term in state["terms"]}
        for label, product, suffixes in products:
            numbers = {f: self._numbers(f).reshape(size, -1) for f in product if f not in codes}
            # The first factor's levels change fastest, as in formulaic.
            for backwards in itertools.product(*(range(len(each)) for each in reversed(suffixes))):
                parts = []
                for (factor, reduced), choices, at in zip(
                    product.items(), suffixes, backwards[::-1], strict=True
                ):
                    is_level = factor in codes
                    matrix[:, len(names)] *= (
                        codes[factor] == at + reduced if is_level else numbers[factor][:, at]
                    )
                    parts.append(self._spelled(factor) + choices[at])
                terms[label].append(len(names))
                names.append(":".join(parts) or INTERCEPT)
        offsets = [self._numbers(factor) for factor in state["offsets"]]
        return Design(
            rows=self.rows,
            n_dropped=self.source.n_dropped + len(self.source) - size,
            response_name=self._spelled(state["response"]),
            response=response,
            matrix=matrix,
            names=names,
            offset=np.sum(offsets, axis=0) if offsets else None,
            terms=terms,
            state=state,
        )


_spell = functools.lru_cache(maxsize=4096)(spell)
