"""Data for which no count model exists."""

import numpy as np

import crimedb

# Newton's method drives the mean of a row that can be fitted as exactly 0 far below this.
VANISHED = 1e-7

# Rows enough to recognise logarithms by, and digits few enough to tell a whole number.
LOOKED_AT, LEAST_LOGS, MOST_DIGITS = 1000, 3, 10


def refuse_non_counts(source: crimedb.Frame, design: crimedb.Design) -> None:
    y, name = design.response, design.response_name
    if y.min() < 0:
        raise crimedb.InputError(
            f"{name} is negative in {source.describe(design.rows[y < 0])}, so it is not a count; "
            "correct it or make it NULL"
        )
    if (fractional := y != np.rint(y)).any():
        raise crimedb.InputError(
            f"{name} is fractional in {source.describe(design.rows[fractional])}, so it is not a "
            "count; for a rate, model the count and give the population as exposure"
        )
    if not y.any():
        raise crimedb.CannotAnalyzeError(f"{name} is 0 in every row; there is nothing to model")


def refuse_separation(source: crimedb.Frame, design: crimedb.Design, mean: crimedb.Numbers) -> None:
    """Refuse rows of zeros that some terms single out, since their coefficients are infinite."""
    if mean.min() > VANISHED:
        return
    is_positive = design.response > 0
    positive = design.matrix[is_positive]
    spreads = np.linalg.eigvalsh(positive.T @ positive)
    if spreads[0] > 1e-10 * spreads[-1]:
        return
    level = _level_of_zeros(design, is_positive)
    rows = source.describe(design.rows[mean <= VANISHED])
    raise crimedb.CannotAnalyzeError(
        f"{level or 'a combination of the terms'} has only zeros of {design.response_name}, in "
        f"{rows}, so its effect is infinite; merge it with another level or filter it out"
    )


def _level_of_zeros(design: crimedb.Design, is_positive: crimedb.Booleans) -> str | None:
    for term, columns in design.terms.items():
        values = design.matrix[:, columns]
        is_on, is_off = values == values.max(axis=0), values == values.min(axis=0)
        if not (is_on ^ is_off).all():
            continue
        for column, has_counts in zip(columns, is_on[is_positive].any(axis=0), strict=True):
            if not has_counts:
                return design.names[column]
        if not is_off[is_positive].all(axis=1).any() and is_off.all(axis=1).any():
            levels = design.levels(term)
            return f"{term}[{levels[0]}]" if levels else f"the base level of {term}"
    return None


def refuse_logged(exposure: crimedb.Numbers) -> None:
    """R's offset takes a logarithm. That of a population shows by being one of whole numbers."""
    values = np.unique(exposure[:LOOKED_AT])
    values = values[values % 1 != 0]
    for base in np.e, 10:
        if len(values) >= LEAST_LOGS and values[-1] * np.log10(base) < MOST_DIGITS:
            sizes = base**values
            if np.allclose(sizes, sizes.round(), rtol=1e-13, atol=0):
                raise crimedb.InputError("exposure is a logarithm; give the population itself")
