"""The rule for counts that could identify someone, which maps and `suppress_small` share."""

from typing import Any

import crimedb

DEFAULT_THRESHOLD = 5


def is_small(count: Any, threshold: Any) -> Any:
    return (count > 0) & (count < threshold)


def read_threshold(given: Any, count: Any) -> int | None:
    if given is None or given is False:
        if count is not None:
            raise crimedb.InputError("count is only for suppress_small; add suppress_small := 5")
        return None
    if given is True:
        return DEFAULT_THRESHOLD
    if not isinstance(given, int) or given < 1:
        raise crimedb.InputError(
            f"suppress_small must be true or a whole number, at least 1, not {given!r}"
        )
    return given
