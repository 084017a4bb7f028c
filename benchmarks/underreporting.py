"""How often `sfa_fit` is right, wrong or silent on simulated panels with a known truth.

Run it with `python -m benchmarks.underreporting`.
"""

import math
from dataclasses import dataclass
from typing import Any

import click
import duckdb
import numpy as np
import pyarrow as pa
from scipy import optimize, special

import crimedb

PERIODS = 7
TRUE_SHARE = 0.32
SIGMA_U = optimize.brentq(lambda s: special.erfcx(s / math.sqrt(2)) - (1 - TRUE_SHARE), 0, 5)


@dataclass(frozen=True)
class Scenario:
    """What is simulated.

    Attributes:
        rate: Makes the outcome a Poisson count, at this rate a head in a typical area.
        shrinking: The area effects shrink by 8% a period, and the fit is `time_varying`.
    """

    sigma_area: float = 0.0
    underreported: bool = False
    effects: str = "normal"
    rate: float | None = None
    outcome: str = "y"
    shrinking: bool = False


PAPER = "log((count + 1) / population)"
SCENARIOS = {
    "Area effects only": Scenario(0.5),
    "The same with heavy tails": Scenario(0.5, effects="heavy"),
    "Counts, 3 in a typical area": Scenario(0.5, rate=3e-4, outcome=PAPER),
    "Counts, 10 in a typical area": Scenario(0.5, rate=1e-3, outcome=PAPER),
    "Counts, 50 in a typical area": Scenario(0.5, rate=5e-3, outcome=PAPER),
    "Counts, 10, as `log(1 + rate)`": Scenario(
        0.5, rate=1e-3, outcome="log(1 + 100000 * count / population)"
    ),
    "Shrinking area effects, with `time_varying`": Scenario(0.5, shrinking=True),
    "32% unreported": Scenario(underreported=True),
    "32%, and area effects of SD 0.3": Scenario(0.3, underreported=True),
    "32%, and area effects of SD 0.5": Scenario(0.5, underreported=True),
    "Area effects only, skewed to the left": Scenario(0.5, effects="skewed"),
}


def panel(scenario: Scenario, areas: int, seed: int) -> Any:
    random = np.random.default_rng(seed)
    area, period = np.divmod(np.arange(areas * PERIODS), PERIODS)
    x = 0.5 * (random.normal(size=(2, areas))[:, area] + random.normal(size=(2, len(area))))
    effects = {
        "normal": random.normal(size=areas),
        "heavy": random.standard_t(5, areas) * math.sqrt(3 / 5),
        "skewed": (16 - random.gamma(16, size=areas)) / 4,
    }[scenario.effects][area] * 0.92 ** (scenario.shrinking * period)
    u = scenario.underreported * SIGMA_U * np.abs(random.normal(size=areas))[area]
    mean = 0.3 * x[0] - 0.2 * x[1] + 0.03 * period + scenario.sigma_area * effects - u
    population = np.round(10_000 * np.exp(random.normal(size=areas)))[area]
    return pa.table(
        {
            "area": area,
            "period": period,
            "x1": x[0],
            "x2": x[1],
            "y": mean + 0.3 * random.normal(size=len(area)),
            "population": population,
            "count": random.poisson((scenario.rate or 0) * population * np.exp(mean)),
            "true_share": 1 - np.exp(-u),
        }
    )


def outcomes(
    con: duckdb.DuckDBPyConnection, scenario: Scenario, areas: int, runs: int
) -> dict[str, Any]:
    """The shares of runs that report a level, come within 4 points, and withhold or cover."""
    panels = [panel(scenario, areas, seed) for seed in range(runs)]
    run = pa.array(np.repeat(np.arange(runs), areas * PERIODS))
    con.register("runs", pa.concat_tables(panels).append_column("run", run))
    truth, keys = TRUE_SHARE * scenario.underreported, "id := area, period := period, by := run"
    formula = f"{scenario.outcome} ~ x1 + x2"
    fit = f"sfa_fit(runs, '{formula}', {keys}, time_varying := {scenario.shrinking})"
    con.execute(f"CREATE OR REPLACE TABLE fits AS FROM {fit}")
    summary = f"""
        WITH shares AS (FROM underreporting(fits, runs, {keys}))
        SELECT count_if(identified) / count(*) AS reported,
            count_if(identified AND abs(mean_unreported - {truth}) <= 0.04) / count(*) AS close,
            count_if(NOT identified OR {truth} BETWEEN mean_low AND mean_high) / count(*) AS honest,
            avg(mean_unreported) AS level,
            (SELECT avg((true_share BETWEEN share_low AND share_high)::INT) FROM shares
             WHERE true_share > 0) AS areas
        FROM fits"""
    return con.execute(summary).to_arrow_table().to_pylist()[0]


@click.command()
@click.option("--runs", default=200, help="Panels for each scenario.")
@click.option("--areas", default=853, help="Areas in each panel.")
def main(runs: int, areas: int) -> None:
    """Print a Markdown table of the outcomes."""
    print(
        "| Simulated | Level reported | Within 4 points | Withheld or covered | Mean level "
        "| Areas covered |\n|---|--:|--:|--:|--:|--:|"
    )
    with crimedb.connect() as con:
        for name, scenario in SCENARIOS.items():
            shares = outcomes(con, scenario, areas, runs).values()
            cells = ["" if share is None else f"{share:.1%}" for share in shares]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
