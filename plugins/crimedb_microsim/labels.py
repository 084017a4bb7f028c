"""Number the labels of zones, categories and records, and quote them in messages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import crimedb

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Numbered:
    """A column as its different `labels`, in order, and each row's place among them or -1."""

    labels: list[str]
    codes: Positions

    @classmethod
    def of(cls, column: Any) -> "Numbered":
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        distinct, codes = crimedb.encode(column)
        return cls(distinct.cast(pa.string()).to_pylist(), codes)


def a_row_of_each(codes: Positions) -> Positions:
    """For each code from 0 up, one position that holds it."""
    rows = np.zeros(codes.max() + 1, np.intp)
    rows[codes] = np.arange(len(codes))
    return rows


def quoted(labels: Sequence[object]) -> str:
    return crimedb.listed([repr(label) for label in labels])
