"""Nominal variables, and how a column's values become their states."""

import contextlib
import datetime
import difflib
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crimedb import Integers, Numbers, listed
from crimedb_networks import missing_codes

BLANK = "(blank)"
UNKNOWN = -1
MAX_STATES = 1_000
# DuckDB reads a column of Yes and No as BOOLEAN from one file, and as text from the next.
SYNONYMS = {"yes": "true", "no": "false"}


class Column:
    """A column as its distinct values. An ENUM's are all its levels.

    Attributes:
        index: Each row's place among the values, or one past the last for NULL.
    """

    def __init__(self, array: Any) -> None:
        array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
        self.is_enum = pa.types.is_dictionary(array.type)
        if pa.types.is_decimal(array.type) and array.type.scale:
            array = array.cast(pa.string()).cast(pa.float64())
        if pa.types.is_floating(array.type):
            array = pc.if_else(pc.is_nan(array), None, pc.add(array, pa.scalar(0, array.type)))
        encoded = array if self.is_enum else array.dictionary_encode()
        self.values = encoded.dictionary
        self.index = encoded.indices.cast(pa.int32()).fill_null(len(self.values)).to_numpy()

    @staticmethod
    def can_hold(kind: Any) -> bool:
        binary = pa.types.is_binary(kind) or pa.types.is_large_binary(kind)
        is_extension = isinstance(kind, pa.BaseExtensionType)
        return not (
            binary or is_extension or pa.types.is_nested(kind) or pa.types.is_interval(kind)
        )

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.index, minlength=len(self.values) + 1)

    @cached_property
    def labels(self) -> list[str]:
        """Each value as text, and last the label for NULL."""
        return [label(text) for text in [*self.values.cast(pa.string()).to_pylist(), None]]

    @property
    def is_numeric(self) -> bool:
        return bool(pa.types.is_integer(self.values.type) or pa.types.is_floating(self.values.type))

    @cached_property
    def numbers(self) -> Numbers:
        """Each value as a number, with NaN for NULL and for text that is no number or date."""
        if self.is_numeric:
            return np.append(self.values.to_numpy(), np.nan).astype(float)
        return np.array([number(text) for text in self.labels])


@dataclass(frozen=True)
class Variable:
    """If there are `cuts`, the first states are the ranges of numbers between them.

    A number that is a state of its own, such as the code 999, belongs to no range. Nor does a
    code that is new: `span`, the least and greatest amount so far, tells it from an amount.
    """

    name: str
    states: list[str]
    cuts: list[float] = field(default_factory=list)
    is_enum: bool = False
    span: list[float] = field(default_factory=list)

    def find(self, text: str) -> int:
        """The state that a label means, or UNKNOWN."""
        if (state := self._exact.get(text, self._loose.get(_loosely(text)))) is not None:
            return state
        if self.cuts and not math.isnan(value := number(text)):
            return int(self._states_of(np.array([value]))[0])
        return UNKNOWN

    def lookup(self, column: Column) -> Integers:
        """The state of each of a column's values, and last that of NULL."""
        if self.cuts and column.is_numeric:
            return np.append(self._states_of(column.numbers[:-1]), self.find(BLANK))
        return np.array([self.find(text) for text in column.labels])

    def widened(self, column: Column) -> "Variable":
        """This variable with a span that takes in the column's amounts."""
        if not self.span:
            return self
        given = column.numbers[(column.counts > 0) & ~np.isnan(column.numbers)]
        values = np.unique(given[~np.isin(given, list(self._codes))])
        ends = [*self.span, *np.setdiff1d(values, missing_codes.beyond(self.span, values))]
        return replace(self, span=[float(min(ends)), float(max(ends))])

    def including(self, column: Column) -> "Variable":
        """This variable with any states that the column has and it lacks."""
        is_wanted = column.counts > 0
        is_wanted[:-1] |= column.is_enum
        if column.is_enum and not self.states:
            levels = (column.labels[at] for at in np.flatnonzero(is_wanted))
            return replace(self, states=list(dict.fromkeys(levels)), is_enum=True)
        unknown = np.flatnonzero(is_wanted & (self.lookup(column) == UNKNOWN)).tolist()
        if not unknown:
            return self
        if self.is_enum:
            named = [*self.states, *(column.labels[at] for at in unknown)]
            return replace(self, states=sorted(dict.fromkeys(named), key=BLANK.__eq__))
        # Spellings that differ only in case are one state, under the commonest.
        uses: Counter[str] = Counter()
        for at in unknown:
            uses[column.labels[at]] += int(column.counts[at])
        new = {text.casefold(): text for text in sorted(uses, key=lambda text: (uses[text], text))}
        ranges = len(self.cuts) + bool(self.cuts)
        named = sorted([*self.states[ranges:], *new.values()], key=_natural_order)
        return replace(self, states=self.states[:ranges] + named)

    def _states_of(self, numbers: Numbers) -> Integers:
        states = np.searchsorted(self.cuts, numbers, side="right")
        if self.span:
            states[np.isin(numbers, missing_codes.beyond(self.span, numbers))] = UNKNOWN
        for code, state in self._codes.items():
            states[numbers == code] = state
        return states

    @cached_property
    def _codes(self) -> dict[float, int]:
        numbers = enumerate(map(number, self.states))
        return {value: state for state, value in numbers if not math.isnan(value)}

    @cached_property
    def _exact(self) -> dict[str, int]:
        return {text: state for state, text in enumerate(self.states)}

    @cached_property
    def _loose(self) -> dict[str, int | None]:
        """Other spellings of the states. One that fits two of them means neither."""
        found: dict[str, int | None] = {}
        for state, text in enumerate(self.states):
            found[_loosely(text)] = None if _loosely(text) in found else state
        return found


def label(value: Any) -> str:
    """A value as the name of a state. NULL and empty text are the state `(blank)`."""
    if isinstance(value, bool | float):
        value = pa.scalar(value).cast(pa.string()).as_py()
    return BLANK if value is None else str(value).strip() or BLANK


def number(text: str) -> float:
    """The finite number that text spells, or a date's days since 1970; otherwise NaN."""
    with contextlib.suppress(ValueError):
        return value if math.isfinite(value := float(text)) else math.nan
    with contextlib.suppress(ValueError):
        moment = datetime.datetime.fromisoformat(text).replace(tzinfo=None)
        return (moment - datetime.datetime(1970, 1, 1)) / datetime.timedelta(days=1)
    return math.nan


def nearest(given: str, names: Iterable[str]) -> str:
    """The names most like a misspelt one, for a message."""

    def unlikeness(name: str) -> float:
        return -difflib.SequenceMatcher(None, given.casefold(), name.casefold()).ratio()

    return ", ".join(map(repr, sorted(names, key=unlikeness)[:4]))


def few(names: Sequence[str]) -> str:
    return listed(names, 10)


def _loosely(text: str) -> str:
    whole = re.fullmatch(r"(-?)0*(\d+)(\.0*)?", text)
    return whole[1] + whole[2] if whole else SYNONYMS.get(text.casefold(), text.casefold())


def _natural_order(text: str) -> tuple[bool, float, str]:
    value = number(text)
    return text == BLANK, math.inf if math.isnan(value) else value, text.casefold()
