"""Match and describe ids. Whatever their SQL type, they arrive as whole numbers or as text."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crimedb._errors import SHOWN_EXAMPLES, examples


def comparable(*keys: Any) -> list[Any]:
    """Bring arrays of keys to one type, so that 37001 matches '37001'."""
    if len({key.type for key in keys}) == 1:
        return list(keys)
    return [key.cast(pa.string()) for key in keys]


def distinct(keys: Any) -> Any:
    """The different keys in ascending order, with NULL last."""
    unique = pc.unique(keys)
    return unique.take(pc.sort_indices(unique))


def locate(keys: Any, among: Any) -> NDArray[np.int32]:
    """The position of each key in `among`, or -1."""
    keys, among = comparable(keys, among)
    return np.asarray(pc.index_in(keys, among).fill_null(-1))


def show(keys: Any) -> str:
    return examples([repr(key) for key in keys[:SHOWN_EXAMPLES].to_pylist()], len(keys))
