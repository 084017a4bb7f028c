"""Tabulate a synthetic population, and set it against the census."""

from typing import Any

import numpy as np
import pyarrow as pa

from crimedb_microsim.census import Census
from crimedb_microsim.labels import Floats, Positions, a_row_of_each

# Sums of fractional copies are off by this share of the zone even where the fit is perfect.
ROUNDING = 1e-9


def compare(
    census: Census,
    record_cells: Positions,
    zones: Positions,
    records: Positions,
    copies: Floats,
    by_cell: bool,
) -> dict[str, Any]:
    """The columns of the error report. Labels are given as rows of the constraints."""
    whole, cell_rows = census.harmonized(), a_row_of_each(census.cells.codes)
    parts = []
    for table, cells in zip(census.tables, record_cells, strict=True):
        # One more column takes the people whom the table has no category for.
        expected = np.pad(whole[:, table], [(0, 0), (0, 1)])
        width = expected.shape[1]
        columns = np.where(cells < 0, width - 1, cells - table.start)
        simulated = np.bincount(zones * width + columns[records], copies, expected.size)
        simulated = simulated.reshape(expected.shape)
        total = expected.sum(axis=1, keepdims=True)
        tae = np.abs(simulated - expected)
        tae[tae <= ROUNDING * total] = 0
        category = np.append(cell_rows[table], -1)
        if not by_cell:
            tae, simulated = tae.sum(axis=1, keepdims=True), simulated.sum(axis=1, keepdims=True)
            expected, category = total, category[-1:]
        part = {
            "zone": census.zone_rows[:, None],
            "variable": cell_rows[table.start],
            "tae": tae,
            "sae": tae / np.where(total > 0, total, np.nan),
            "category": category,
            "expected": expected,
            "simulated": simulated,
        }
        parts.append({name: np.broadcast_to(each, tae.shape) for name, each in part.items()})
    report = {name: np.hstack([part[name] for part in parts]).ravel() for name in parts[0]}
    if by_cell:
        is_shown = (report["category"] >= 0) | (report["simulated"] > 0)
        report = {name: column[is_shown] for name, column in report.items()}
    return report | {"category": pa.array(report["category"], mask=report["category"] < 0)}
