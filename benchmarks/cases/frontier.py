import functools
from typing import Any

import numpy as np
import panelsfa
import pyarrow as pa

import crimedb
from benchmarks.harness import Race, case, query

PERIODS, TERMS = 10, 10


def frontier_race(options: str, like_logs: bool, scale: float) -> Race:
    """The peer fits Battese and Coelli's model: truncated normal, with decay."""
    random = np.random.default_rng(0)
    areas = int(853 * scale)
    area, period = np.divmod(np.arange(areas * PERIODS), PERIODS)
    traits = random.normal(size=(len(area), TERMS))
    if like_logs:
        # Logs of real traits lie far from 0, go together, and change little within an area.
        lasting = random.normal(size=(areas, TERMS)) + random.normal(size=(areas, 1))
        traits = random.uniform(2, 10, TERMS) + 0.5 * lasting[area] + 0.2 * traits
    x = np.column_stack([np.ones(len(area)), traits])
    u = np.abs(random.normal(0, 0.55, areas))[area] * np.exp(0.03 * (PERIODS - 1 - period))
    y = x @ random.normal(size=TERMS + 1) + random.normal(0, 0.3, len(area)) - u
    terms = {f"x{number}": x[:, number] for number in range(1, TERMS + 1)}
    con = crimedb.connect()
    con.register("given", pa.table({"area": area, "period": period, "y": y, **terms}))
    con.execute("CREATE TABLE panel AS FROM given")

    def agree(ours: Any, peer: Any) -> bool:
        same_model = options == CLASSIC
        [row] = ours.to_pylist()
        slopes = [each["estimate"] for each in row["coefficients"][1 : TERMS + 1]]
        # The peer stops a little short of the maximum.
        same_height = -1e-6 < row["loglik"] - peer.log_likelihood_ < 0.05
        close = np.allclose(slopes, peer.coef_[1:], atol=2e-3 if same_model else 0.02)
        return bool(row["identified"] and close and (same_height or not same_model))

    formula = f"y ~ {' + '.join(terms)}"
    return Race(
        query(con, f"FROM sfa_fit(panel, '{formula}', id := area, period := period{options})"),
        lambda: panelsfa.TimeDecayPanelSFA().fit(x, y, area, period + 1),
        agree,
    )


CLASSIC = (
    ", distribution := 'truncated_normal', time_varying := true, area_effects := false, "
    "period_effects := false"
)
for title, options, like_logs, target in [
    ("the peer's model", CLASSIC, True, 4),
    ("default options", "", True, 4),
    # The peer's easiest case: it takes a third of its usual time.
    ("the peer's model on independent, standardised terms", CLASSIC, False, 2),
]:
    register = case(f"Panel frontier, 8,530 x 11, with errors, {title}", "panelsfa", target)
    register(functools.partial(frontier_race, options, like_logs))
