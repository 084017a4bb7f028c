"""How much of an outcome's variance each survey variable explains, alone and beyond the tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

import crimedb
from crimedb_microsim import raking
from crimedb_microsim.labels import Floats, Numbered, Positions, a_row_of_each, quoted
from crimedb_microsim.patterns import Patterns

BINS = 10
MAX_VALUES_UNBINNED = 20
MIN_RECORDS_PER_CATEGORY = 5
TOLERANCE = 1e-12


@dataclass(frozen=True)
class Predictor:
    variable: str
    constrained: bool
    categories: int
    r_squared: float
    added_r_squared: float


def rank(
    columns: dict[str, Any], outcome: Floats, patterns: Patterns, variables: list[str]
) -> tuple[list[Predictor], float, list[str]]:
    """The predictors, best first; what the tables explain together; and notes."""
    weights, values = patterns.record_weights, outcome[patterns.records]
    if values.min() == values.max():
        raise crimedb.CannotAnalyzeError("outcome is the same in every record; check it")
    values = values - np.average(values, weights=weights)
    effective = weights.sum() ** 2 / (weights**2).sum()

    def explained(cells: Positions, parameters: int) -> float:
        """R², adjusted so that a variable of pure noise gives about 0."""
        left = raking.residuals(np.ascontiguousarray(cells), weights, values, TOLERANCE)
        share_left = (weights * left**2).sum() / (weights * values**2).sum()
        freedom = effective - 1 - parameters
        return float(1 - share_left * (effective - 1) / freedom) if freedom > 0 else np.nan

    tables = patterns.cells[:, patterns.of_record]
    table_parameters = len(np.unique(patterns.cells)) - len(tables)
    together = explained(tables, table_parameters)

    def assess(name: str) -> Predictor | str:
        codes = _categories(columns[name].take(patterns.records))
        if codes is None:
            return "they can't be read as categories"
        count = int(codes.max()) + 1
        is_fixed = count > 1 and any(_determines(cells, codes) for cells in tables)
        constrained, added = is_fixed or name.lower() in variables, 0.0
        if not constrained:
            if count > max(MAX_VALUES_UNBINNED, len(values) / MIN_RECORDS_PER_CATEGORY):
                return "they have too many categories"
            if _determines(codes, values):
                return "they give the outcome away"
            both = np.vstack([tables, codes + tables.max() + 1])
            added = explained(both, table_parameters + count - 1) - together
        alone = explained(codes[None], count - 1)
        return Predictor(name, constrained, count, *np.maximum([alone, added], 0))

    assessed = dict(zip(columns, crimedb.parallel_map(assess, list(columns)), strict=True))
    notes = [
        f"Columns not ranked because {reason}: "
        f"{quoted([name for name, each in assessed.items() if each == reason])}."
        for reason in sorted({each for each in assessed.values() if isinstance(each, str)})
    ]
    ranked = sorted(
        (each for each in assessed.values() if isinstance(each, Predictor)),
        key=lambda each: (-np.nan_to_num(each.r_squared, nan=-1), each.variable),
    )
    return ranked, float(np.maximum(together, 0)), notes


def _categories(column: Any) -> Positions | None:
    """Codes from 0 up. Missing is a category, and numbers with many values go into tenths."""
    try:
        values = Numbered.of(column)
    except pa.ArrowException:
        return None
    codes, kind = values.codes, column.type
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    if is_number and len(values.labels) > MAX_VALUES_UNBINNED:
        edges = np.quantile(codes[codes >= 0], np.arange(1, BINS) / BINS)
        codes = np.where(codes >= 0, np.searchsorted(edges, codes), -1)
    return np.unique(codes, return_inverse=True)[1]


def _determines(codes: Positions, values: Positions | Floats) -> bool:
    return bool(np.array_equal(values[a_row_of_each(codes)][codes], values))
