"""Number, match and describe keys in Arrow arrays. Arrow itself is imported on first use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from crimedb._errors import SHOWN_EXAMPLES, examples


def comparable(*keys: Any) -> list[Any]:
    """Bring arrays of keys to one type, so that 37001 matches '37001'."""
    if len({key.type for key in keys}) == 1:
        return list(keys)
    return [key.cast("string") for key in keys]


def distinct(keys: Any) -> Any:
    """The different keys in ascending order, with NULL last."""
    import pyarrow.compute as pc

    unique = pc.unique(keys)
    return unique.take(pc.sort_indices(unique))


def locate(keys: Any, among: Any) -> NDArray[np.int32]:
    """The position of each key in `among`, or -1. 7 matches '7'."""
    import pyarrow.compute as pc

    keys, among = comparable(keys, among)
    return np.asarray(pc.index_in(keys, among).fill_null(-1))


def encode(keys: Any) -> tuple[Any, NDArray[np.int64]]:
    """The different keys in ascending order, and each row's place among them: -1 if missing."""
    import pyarrow.compute as pc

    labels = distinct(keys)
    labels = labels.filter(pc.invert(labels.is_null(nan_is_null=True)))
    return labels, locate(keys, labels).astype(np.int64)


def show(keys: Any) -> str:
    return examples([repr(key) for key in keys[:SHOWN_EXAMPLES].to_pylist()], len(keys))
