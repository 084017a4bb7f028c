"""SQL that reads numbers with either decimal mark and any thousands separator."""

from collections.abc import Collection, Mapping
from typing import Literal

import crimedb
from crimedb import literal

Mark = Literal[".", ","]

# What programs write for a missing value, in lower case.
BLANKS = (
    *("na", "n/a", "nan", "null", "(null)", "<null>", ".", "..", "-", "(x)"),
    *("#n/a", "#div/0!", "#value!", "#null!", "#num!", "#ref!"),
)
GAPS = " '\u00a0\u202f"
MINUS = "\u2212"
SIGN = "[-+]?"
NARROW = "0123456789.,+-()"
FULL_WIDTH = "".join(chr(ord(each) + 0xFEE0) for each in NARROW)


def _patterns() -> dict[str, str]:
    """Each kind of number, named for the decimal mark that it shows. The first match counts."""
    patterns = {
        # A plus sign begins a telephone number, and BIGINT holds 18 digits.
        "text": r"0\d+|\+\d{7,}|-?\d{19,}",
        "whole": rf"{SIGN}(0|[1-9]\d*|[1-9]\d{{0,2}}([{GAPS}]\d{{3}}){{1,5}})",
        "either .": rf"{SIGN}[1-9]\d{{0,2}}\.\d{{3}}",
        "either ,": rf"{SIGN}[1-9]\d{{0,2}},\d{{3}}",
    }
    for mark, other in (".,", ",."):
        units = rf"(0|[1-9]\d{{0,17}}|[1-9]\d{{0,2}}([{other}{GAPS}]\d{{3}}){{1,5}})"
        patterns[f"whole {mark}"] = rf"{SIGN}{units}([{mark}]0*)?"
        patterns[f"fraction {mark}"] = rf"{SIGN}{units}?[{mark}]\d+([eE][-+]?\d{{1,3}})?"
    # Without its sign, an exponent is more likely a code such as 12E3.
    return patterns | {"fraction": rf"{SIGN}(\d[eE][-+]\d{{1,3}}|(?i:inf|infinity))"}


PATTERNS = _patterns()
KINDS = PATTERNS.keys() - {"text"}


def is_accounting(text: str) -> str:
    """SQL for whether text has a negative number's brackets or trailing minus."""
    narrow = _narrow(text)
    return f"(prefix({narrow}, '(') OR suffix({narrow}, '-'))"


def plain(text: str) -> str:
    """SQL for a number's text in ordinary digits, with any minus in front."""
    signed = rf"regexp_replace({_narrow(text)}, '^(?:\((.+)\)|(.+)-)$', '-\1\2')"
    return f"if({is_accounting(text)}, {signed}, {_narrow(text)})"


def _narrow(text: str) -> str:
    changed = f"trim(translate({text}, '{FULL_WIDTH}{MINUS}', '{NARROW}-'))"
    return f"if(strlen({text}) = length({text}), {text}, {changed})"


def kind_of(text: str) -> str:
    cases = (
        f"WHEN regexp_full_match({text}, {literal(pattern)}) THEN '{kind}'"
        for kind, pattern in PATTERNS.items()
    )
    return f"CASE {' '.join(cases)} END"


def marks_shown(kinds: Collection[str]) -> set[Mark]:
    marks: tuple[Mark, ...] = (".", ",")
    return {mark for mark in marks if f"whole {mark}" in kinds or f"fraction {mark}" in kinds}


def choose_mark(
    column: str,
    examples: Mapping[str, str],
    elsewhere: set[Mark],
    separators: Collection[str | None],
) -> Mark:
    """A column's decimal mark: by its own values, those of other columns, or the separator."""
    for shown in (marks_shown(examples), elsewhere):
        if len(shown) == 1:
            return next(iter(shown))
    doubtful = examples.get("either ,") or examples.get("either .")
    # Where commas separate cells they are not decimal marks, and semicolons suggest that they are.
    is_plain = set(separators) == {","} or not (";" in separators or "either ," in examples)
    if doubtful is None or is_plain:
        return "."
    raise crimedb.InputError(
        f"{doubtful!r} in the column {column!r} could hold a decimal mark or a thousands "
        "separator; give decimal_mark as ',' or '.'"
    )


def is_whole(kinds: Collection[str], mark: Mark) -> bool:
    return not any(kind.startswith("fraction") or kind == f"either {mark}" for kind in kinds)


def read(text: str, mark: Mark, sql_type: str) -> str:
    """SQL for a number, or NULL."""
    dropped = ("," if mark == "." else ".") + GAPS
    tidy = f"TRY_CAST(translate({plain(text)}, {literal(mark + dropped)}, '.') AS {sql_type})"
    return tidy if mark == "," else f"coalesce(TRY_CAST({text} AS {sql_type}), {tidy})"


def read_by_own_mark(text: str, usual: Mark) -> str:
    """SQL for a number in a column that was not checked to its end, so that 0,5 is never 5."""
    other: Mark = "," if usual == "." else "."
    shows_other = literal(rf"\d{{4}}[{other}]|[{other}](\d\d?|\d{{4,}})\D?$")
    return f"""if(contains({text}, '{other}') AND regexp_matches({text}, {shows_other}),
        {read(text, other, "DOUBLE")}, {read(text, usual, "DOUBLE")})"""


def is_blank(text: str) -> str:
    return f"lower({text}) IN ({', '.join(map(literal, BLANKS))})"
