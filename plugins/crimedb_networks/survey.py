"""Choose a survey's variables from its columns, and bin its numbers."""

import itertools
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

import crimedb
from crimedb import Numbers
from crimedb_networks import missing_codes
from crimedb_networks.counting import Codes
from crimedb_networks.variables import MAX_STATES, Column, Variable, few

ID, CONSTANT, WEIGHT = "an id", "a constant", "a survey weight"
FREE_TEXT = f"text with over {MAX_STATES:,} values"
NOT_NOMINAL = "a list, struct or shape"
ID_NAME = re.compile(
    r"(?i:(^|[\W_])id($|[\W_]))|[a-z]I[dD]$|^ID[A-Z]"
    r"|(?i:^((case|hh|household|person|resp|respondent|row|serial)[\W_]?(id|no|label)|serial)$)"
)
WEIGHT_NAME = re.compile(r"(?i)wgt|wght|weight|wt\d*($|[\W_])|^wt")
# A column of numbers may also hold this many words, such as NA or Refused.
MAX_WORDS = 10
MIN_ROWS_OF_AN_ID = 20
# Amounts drawn at random tie about half as often as they fall on neighbouring values.
MIN_NEIGHBOURS_OF_AN_ID = 30
# No answer to a survey is a whole number this large, and the NCVS's ids are.
HUGE = 1e12


@dataclass
class Survey:
    """The variables, each one's states by row, and why any other columns were left out."""

    variables: list[Variable] = field(default_factory=list)
    codes: list[Codes] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)


def read(
    columns: Mapping[str, Column | None],
    needed: Collection[str],
    weights: Numbers | None,
    *,
    drop_redundant: bool,
    max_states: int,
    bins: int,
) -> Survey:
    """None stands for a column of a type that has no states. Those in `needed` are all kept."""
    survey, kept = Survey(), {}
    originals: dict[bytes, str] = {}
    for name in sorted(columns, key=lambda name: name not in needed):
        crimedb.checkpoint()
        column = columns[name]
        if column is None:
            survey.left_out[name] = NOT_NOMINAL
            continue
        if name not in needed and _is_id(name, column, max_states):
            survey.left_out[name] = ID
            continue
        variable = _binned(name, column, max_states, bins).including(column)
        if variable.cuts and name not in needed:
            if weights is None and WEIGHT_NAME.search(name):
                crimedb.note(
                    f"The rows count equally, and {name} is a variable. If it is the survey's "
                    f"weight, add weight := {name}."
                )
            elif weights is not None and drop_redundant and _is_weight(name, column, weights):
                survey.left_out[name] = WEIGHT
                continue
        if len(variable.states) > MAX_STATES:
            survey.left_out[name] = FREE_TEXT
            continue
        codes = variable.lookup(column).astype(np.int16)[column.index]
        if drop_redundant:
            original = originals.setdefault(_partition(codes), name)
            is_constant = len(variable.states) == 1
            if name not in needed and (is_constant or (original != name and np.ptp(codes))):
                survey.left_out[name] = CONSTANT if is_constant else f"a copy of {original}"
                continue
        kept[name] = variable, codes
        if not variable.cuts:
            _note_merged(variable, column)
    for name in columns:
        if name in kept:
            survey.variables.append(kept[name][0])
            survey.codes.append(kept[name][1])
        elif name in needed:
            raise crimedb.InputError(
                f"{name} is {survey.left_out[name]}, so it can't be a variable; recode it into "
                "a few categories"
            )
    _note_changes(survey)
    return survey


def _is_id(name: str, column: Column, max_states: int) -> bool:
    distinct, answers = len(column.values), int(column.counts[:-1].sum())
    is_unique = distinct == answers >= MIN_ROWS_OF_AN_ID
    if column.is_enum or not (is_unique or distinct > max_states):
        return False
    if ID_NAME.search(name):
        return True
    numbers = column.numbers[~np.isnan(column.numbers)]
    if distinct - len(numbers) > MAX_WORDS:
        return 2 * distinct > answers
    # Amounts drawn from so narrow a range would have repeated by chance.
    is_serial = is_unique and (np.ptp(numbers) < answers**2 / 10 or _has_runs(numbers))
    return bool((numbers % 1 == 0).all() and (is_serial or np.median(numbers) >= HUGE))


def _has_runs(numbers: Numbers) -> bool:
    """Whether many are a single step apart, as ids are that were given out in blocks."""
    gaps = np.diff(np.sort(numbers))
    return bool(np.count_nonzero(gaps == gaps.min(initial=np.inf)) >= MIN_NEIGHBOURS_OF_AN_ID)


def _is_weight(name: str, column: Column, weights: Numbers) -> bool:
    """Whether it is named like a weight, and ranks the rows much as the one in use does."""
    if not WEIGHT_NAME.search(name):
        return False
    values = column.numbers[column.index]
    is_given = values > 0
    pair = values[is_given], weights[is_given]
    if not is_given.any() or not all(np.ptp(each) for each in pair):
        return False
    ranks = [np.searchsorted(np.sort(each), each) for each in pair]
    return bool(np.corrcoef(ranks)[0, 1] > 0.5)


def _binned(name: str, column: Column, max_states: int, bins: int) -> Variable:
    """A variable whose states are the column's ranges, or with none if it needs no binning."""
    if column.is_enum or len(column.values) <= max_states:
        return Variable(name, [])
    places = np.flatnonzero(~np.isnan(column.numbers))
    if len(places) <= max_states or len(column.values) - len(places) > MAX_WORDS:
        return Variable(name, [])
    places = places[np.argsort(column.numbers[places], kind="stable")]
    codes = missing_codes.among(column.numbers[places])
    places = places[~np.isin(column.numbers[places], codes)]
    values, counts = column.numbers[places], column.counts[places]
    below = (np.cumsum(counts) - counts) / counts.sum()
    firsts = np.searchsorted(below, np.arange(1, bins) / bins).clip(1, len(values) - 1)
    cuts: dict[float, str] = {}
    for first in np.unique(firsts).tolist():
        cut, text = float(values[first]), str(column.values[int(places[first])])
        is_date = re.search(r"\d-\d", text)
        for digits in range(3, 0 if is_date else 16):
            rounded = float(f"{cut:.{digits}g}")
            moved = min(int(np.searchsorted(values, rounded)), len(values) - 1)
            if moved and abs(below[moved] - below[first]) < 0.005:
                cut, text = rounded, f"{rounded:.15g}"
                break
        cuts[cut] = text
    ends = [cuts[cut] for cut in sorted(cuts)]
    middle = [f"{low} to under {high}" for low, high in itertools.pairwise(ends)]
    ranges = [f"under {ends[0]}", *middle, f"{ends[-1]} and over"]
    states = ranges + [f"{code:.15g}" for code in np.unique(codes)]
    return Variable(name, states, sorted(cuts), span=values[[0, -1]].tolist())


def _partition(codes: Codes) -> bytes:
    """The same for two columns that differ only in what they call their states."""
    last_rows = np.zeros(codes.max() + 1, dtype=np.int32)
    np.maximum.at(last_rows, codes, np.arange(1, len(codes) + 1, dtype=np.int32))
    ranks = np.argsort(np.argsort(last_rows)).astype(np.int16)[codes]
    return bytes((ranks - ranks.min()).tobytes())


def _note_merged(variable: Variable, column: Column) -> None:
    others = sorted(set(column.labels[:-1]).difference(variable.states))
    if others:
        merged = [f"{text!r} as {variable.states[variable.find(text)]!r}" for text in others]
        crimedb.note(f"In {variable.name}, letter case is ignored: {few(merged)}.")


def _note_changes(survey: Survey) -> None:
    for reason in dict.fromkeys(survey.left_out.values()):
        names = [name for name, why in survey.left_out.items() if why == reason]
        crimedb.note(f"Left out as {reason}: {', '.join(names)}.")
    for variable in survey.variables:
        if variable.cuts:
            crimedb.note(f"{variable.name} is binned: {', '.join(variable.states)}.")
