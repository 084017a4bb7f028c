"""Number the labels of zones, categories and records, and quote them in messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]

SHOWN = 5


@dataclass(frozen=True)
class Numbered:
    """A column as its different `labels`, in order, and each row's place among them or -1."""

    labels: list[str]
    codes: Positions

    @classmethod
    def of(cls, column: Any) -> "Numbered":
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        distinct = pc.unique(column)
        distinct = distinct.filter(pc.invert(distinct.is_null(nan_is_null=True))).sort()
        codes = np.asarray(pc.index_in(column, distinct).fill_null(-1), np.intp)
        return cls(distinct.cast(pa.string()).to_pylist(), codes)


def locate(keys: Any, among: Any) -> Positions:
    """The position of each key in `among`, or -1. 7 matches '7'."""
    if keys.type != among.type:
        keys, among = keys.cast(pa.string()), among.cast(pa.string())
    return np.asarray(pc.index_in(keys, among).fill_null(-1), np.intp)


def a_row_of_each(codes: Positions) -> Positions:
    """For each code from 0 up, one position that holds it."""
    rows = np.zeros(codes.max() + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def quoted(labels: Sequence[object]) -> str:
    shown = ", ".join(repr(label) for label in labels[:SHOWN])
    return f"{shown} and {len(labels) - SHOWN:,} more" if len(labels) > SHOWN else shown
