"""Tell the codes for "refused", "don't know" and "not asked" from the amounts in their column."""

import re
from collections.abc import Sequence

import numpy as np

from crimedb import Numbers

MISSING_CODE = re.compile(r"-[1-9]|-?(9+[6-9]|7{3,}|8{3,})|-77|-88")


def among(values: Numbers) -> Numbers:
    """Those of these sorted numbers that look like codes and lie apart from the amounts."""
    is_code = np.zeros(len(values), dtype=bool)
    for step in 1, -1:
        for at in range(len(values))[::step]:
            if not _looks_like_code(values[at]):
                break
            is_code[at] = True
    if np.count_nonzero(~is_code) < 2:
        return values[:0]
    return _apart(values, *values[~is_code][[0, -1]])


def beyond(span: Sequence[float], values: Numbers) -> list[float]:
    """Those values that, each taken alone, would be codes beside amounts that fill the span."""
    low, high = span
    outside = values[(values < low) | (values > high)]
    return [
        value
        for value in outside[outside % 1 == 0]
        if _looks_like_code(value) and _apart(np.array([value]), low, high).size
    ]


def _looks_like_code(value: float) -> bool:
    return bool(MISSING_CODE.fullmatch(f"{value:.15g}"))


def _apart(values: Numbers, low: float, high: float) -> Numbers:
    # An age of 96 after one of 95 is an age.
    for value in values[values > high]:
        high = value if value - high <= 2 else high
    for value in values[values < low][::-1]:
        low = value if low - value <= 2 and (low < 0 or value > 0) else low
    return np.asarray(values[(values > high) | (values < min(low, 0))])
