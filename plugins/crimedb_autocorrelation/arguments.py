"""The argument types and checks that the declarations share."""

from typing import Annotated

import numpy as np

import crimedb
from crimedb import Range

MAX_PERMUTATIONS = 100_000_000
# Values closer than this, beside their size, differ by rounding alone.
ROUNDING = 1e-13

Permutations = Annotated[int, Range(at_least=0, at_most=MAX_PERMUTATIONS)]


def neighbor_matrix(weights: crimedb.Weights, standardize: bool) -> crimedb.Weights:
    if weights.own.any():
        crimedb.note("Links from an area to itself are ignored.")
    return weights.standardized() if standardize else weights


def check_testable(name: str, values: crimedb.Numbers, weights: crimedb.Weights) -> None:
    if len(values) < 3:
        raise crimedb.CannotAnalyzeError(
            f"a test needs at least 3 areas with {name} and source has {len(values)}; add areas"
        )
    if np.ptp(values) <= ROUNDING * np.abs(values).max():
        raise crimedb.CannotAnalyzeError(
            f"{name} is constant, so it has no pattern to test; choose one that varies"
        )
    if not weights.matrix.nnz:
        raise crimedb.CannotAnalyzeError(
            "weights gives none of these areas a neighbor; build it with a wider rule"
        )


def are_populated(
    source: crimedb.Table, events: crimedb.Numbers, population: crimedb.Numbers
) -> crimedb.Booleans:
    """Where a rate exists. As in SQL, 0 / 0 is missing and any other division by 0 is infinite."""
    if (infinite := (population == 0) & (events > 0)).any():
        raise crimedb.InputError(
            f"population is 0 but events is not in {source.describe(infinite)}, so the rate is "
            "infinite; leave them out with nullif(population, 0)"
        )
    if not population.any():
        raise crimedb.CannotAnalyzeError("population is 0 in every row; check the column")
    return population > 0
