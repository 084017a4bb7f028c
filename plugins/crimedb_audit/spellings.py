"""The nearest spellings of keys."""

import unicodedata
from collections.abc import Iterable

from rapidfuzz import fuzz, process, utils

import crimedb

SUGGESTIONS = 3
LEAST_SIMILARITY = 60
MOST_COMPARISONS = 20_000_000


def nearest(keys: Iterable[str | None], candidates: Iterable[str | None]) -> list[list[str] | None]:
    """Each key's likeliest counterparts, best first. Past a budget, later keys get None."""
    known = sorted(each for each in candidates if each is not None)
    folded = [_fold(each) for each in known]
    found: list[list[str] | None] = []
    for key in keys:
        crimedb.checkpoint()
        if len(found) * len(known) > MOST_COMPARISONS:
            found.append(None)
            continue
        best = process.extract(
            _fold(key or ""),
            folded,
            scorer=fuzz.QRatio,
            limit=SUGGESTIONS,
            score_cutoff=LEAST_SIMILARITY,
        )
        found.append([known[position] for _, _, position in best])
    if None in found:
        crimedb.note(
            "There are too many keys to compare, so nearest is NULL for the smaller losses."
        )
    return found


def _fold(key: str) -> str:
    """Case, accents, punctuation and leading zeros are the usual differences."""
    letters = (
        each for each in unicodedata.normalize("NFKD", key) if not unicodedata.combining(each)
    )
    return " ".join(
        word.lstrip("0") or "0" for word in utils.default_process("".join(letters)).split()
    )
