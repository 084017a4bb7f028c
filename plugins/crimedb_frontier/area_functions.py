"""The declaration that applies a frontier to each row."""

import contextlib
from typing import Annotated

import numpy as np

import crimedb

NO_DATA = "no data"


class Underreporting(crimedb.PerRow):
    reporting_rate: crimedb.Numbers
    unreported_share: crimedb.Numbers
    share_low: crimedb.Numbers
    share_high: crimedb.Numbers
    correction_factor: crimedb.Numbers
    basis: Annotated[crimedb.Texts, crimedb.IfLeftOut(NO_DATA)]


@crimedb.table_function
def underreporting(
    models: crimedb.Models,
    source: crimedb.Frame,
    id: crimedb.Keys | None = None,
    period: crimedb.Keys | None = None,
    assume_identified: bool = False,
) -> Underreporting:
    """Add the share of each row's crime that is reported, where the model can tell.

    `reporting_rate` is E[exp(-u)] given all the area's rows in `source`. `unreported_share` is 1
    less that, with a 95% interval, and recorded crime times `correction_factor` is all crime.
    `basis` is `identified`, `anchored` or `assumed`. Otherwise it says why the figures are NULL.

    Args:
        models: A row from `sfa_fit` or `sfa_within_fit`.
        source: Rows with the columns of the model's formula, its left side included.
        id: As in the fit.
        period: As in the fit.
        assume_identified: Give the classic figures although the data don't support them. A model
            whose sigma_u is 0 still gives none.

    Example:
        WITH panel AS (FROM demo_data('simulated_underreporting')),
             m AS (FROM sfa_fit(panel, 'log(recorded / population) ~ log(density) + log(income)',
                                id := fips, period := year))
        FROM underreporting(m, panel, id := fips, period := year)
    """
    from crimedb_frontier import sample, shares

    rate, low, high = np.full((3, len(source)), np.nan)
    basis = np.full(len(source), NO_DATA, dtype=object)
    with (
        contextlib.suppress(crimedb.NoCompleteRowsError),
        models.opened("sfa", "sfa_within", version=shares.MODEL_VERSION) as stored,
    ):
        state = stored["state"]
        data = sample.restore(state["sample"], source, id, period)
        rows, reasons = data.rows, "; ".join(state["reasons"])
        if state.get("anchored") or not reasons:
            basis[rows] = "anchored" if state["anchored"] else "identified"
        elif assume_identified and state["parameters"].get("sigma_u") != 0:
            basis[rows] = "assumed"
            crimedb.note(f"The level is assumed, not identified: {reasons}.")
        else:
            basis[rows], rows = f"not identified: {reasons}", rows[:0]
        if len(rows) and stored["kind"] == "sfa":
            rate[rows], low[rows], high[rows] = shares.under_frontier(data, state)
        elif len(rows):
            rate[rows] = shares.under_fixed_effects(data, state)
        if state["sign"] < 0:
            crimedb.note("Under a lower frontier, reporting_rate is the cost efficiency.")
    return Underreporting(
        reporting_rate=rate,
        unreported_share=1 - rate,
        share_low=1 - high,
        share_high=1 - low,
        correction_factor=1 / np.where(rate > 1e-300, rate, np.nan),
        basis=basis,
    )
