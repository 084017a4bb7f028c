"""The nearest spellings of keys."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import Any

from rapidfuzz import fuzz, process, utils

import crimedb

SUGGESTIONS = 3
LEAST_SIMILARITY = 60
MOST_COMPARISONS = 20_000_000
# Many keys are compared several times quicker together than one by one.
KEYS_AT_ONCE = 128


def nearest(keys: Iterable[str | None], candidates: Iterable[str | None]) -> list[list[str] | None]:
    """Each key's likeliest counterparts, best first. Past a budget, later keys get None."""
    if not (wanted := list(keys)):
        return []
    known = sorted(each for each in candidates if each is not None)
    folded = [_fold(each) for each in known]
    compared = [_fold(key or "") for key in wanted[: MOST_COMPARISONS // max(len(known), 1) + 1]]
    found: list[list[str] | None] = []
    for start in range(0, len(compared), KEYS_AT_ONCE):
        crimedb.checkpoint()
        block = compared[start : start + KEYS_AT_ONCE]
        scores = process.cdist(block, folded, scorer=fuzz.QRatio, score_cutoff=LEAST_SIMILARITY)
        found += [[known[position] for position in _best(row)] for row in scores]
    found += [None] * (len(wanted) - len(found))
    if None in found:
        crimedb.note(
            "There are too many keys to compare, so nearest is NULL for the smaller losses."
        )
    return found


def _best(scores: Any) -> Iterator[int]:
    for _ in range(min(SUGGESTIONS, len(scores))):
        if not scores[position := scores.argmax()]:
            return
        scores[position] = 0
        yield position


def _fold(key: str) -> str:
    """Case, accents, punctuation and leading zeros are the usual differences."""
    letters = (
        each for each in unicodedata.normalize("NFKD", key) if not unicodedata.combining(each)
    )
    return " ".join(
        word.lstrip("0") or "0" for word in utils.default_process("".join(letters)).split()
    )
