"""Build each zone's synthetic population."""

from dataclasses import dataclass

import numpy as np

import crimedb
from crimedb_microsim import annealing, raking
from crimedb_microsim.census import Census
from crimedb_microsim.labels import Floats, Mask, Positions
from crimedb_microsim.patterns import Patterns

MAX_ROWS = 100_000_000
MAX_PEOPLE_IN_ZONE = 20_000_000
# Whole people are further from the weights than a loose fit is.
TOLERANCE = {"ipf": 1e-11, "trs": 1e-7, "anneal": 1e-5}


@dataclass(frozen=True)
class Residents:
    """A zone's rows of the survey. A zone that no record fits has one row, with NaN copies."""

    records: Positions
    copies: Floats
    meets_tables: bool = True


def build(
    patterns: Patterns, census: Census, method: str, seed: int
) -> tuple[list[Residents], dict[str, Mask]]:
    """The residents of each zone, and notes with the zones that they concern."""
    targets = census.reconciled() if method == "ipf" else census.harmonized()
    _check_size(census.by_table(targets).max(axis=1), len(patterns.records), method)
    swaps = annealing.neighbors(patterns, census) if method == "anneal" else None

    def populate(zone: int) -> Residents:
        target = targets[zone]
        fit = raking.rake(patterns, census, target, TOLERANCE[method])
        if fit is None:
            rows = int(target.any())
            return Residents(np.zeros(rows, np.intp), np.full(rows, np.nan))
        if method == "ipf":
            return _fractional(fit, patterns)
        # The zone's own name seeds it, so that other zones can't change its draws.
        random = np.random.default_rng([seed, *census.zones.labels[zone].encode()])
        people, fractions = _systematic_sample(fit, random)
        if swaps is not None:
            people = annealing.anneal(people, fit, target, patterns, swaps, random)
            fractions = random.random(len(people))
        places, copies = np.unique(patterns.record_at(people, fractions), return_counts=True)
        placed = np.bincount(patterns.cells[:, people][fit.tables].ravel(), minlength=len(target))
        meets = fit.meets_tables if method == "trs" else np.array_equal(placed, target)
        return Residents(patterns.records[places], copies.astype(float), meets)

    zones = crimedb.parallel_map(populate, range(len(targets)), portable=True)
    return zones, census.adjustments(targets) | {
        raking.NO_RECORD_FITS: np.array([np.isnan(zone.copies[:1]).any() for zone in zones]),
        "No exact fit to a zone's tables was found; microsim_errors shows the difference.": (
            np.array([not zone.meets_tables for zone in zones])
        ),
    }


def _fractional(fit: raking.Fit, patterns: Patterns) -> Residents:
    people = np.zeros(len(patterns))
    people[fit.patterns] = fit.people
    copies = people[patterns.of_record] * patterns.shares
    return Residents(patterns.records[copies > 0], copies[copies > 0], fit.meets_tables)


def _systematic_sample(fit: raking.Fit, random: np.random.Generator) -> tuple[Positions, Floats]:
    """Take a person at every whole step along the weights: a pattern, and how far through it.

    A weight of 2.3 is hit twice, and a third time with probability 0.3. That is truncate,
    replicate, sample, with the sample drawn so that the total is exact.
    """
    ends = np.cumsum(fit.people)
    steps = np.arange(round(fit.population)) + random.random()
    hit = np.minimum(np.searchsorted(ends, steps, side="right"), len(ends) - 1)
    return fit.patterns[hit], 1 - (ends[hit] - steps) / fit.people[hit]


def _check_size(populations: Floats, records: int, method: str) -> None:
    if method == "ipf":
        rows = float(np.count_nonzero(populations) * records)
        remedy = "run fewer zones at a time, or use small_area_estimates or method := 'trs'"
    else:
        rows, remedy = np.minimum(populations, records).sum(), "run fewer zones at a time"
        crimedb.check_limit(
            populations.max(), MAX_PEOPLE_IN_ZONE, "people in one zone", "use method := 'ipf'"
        )
    crimedb.check_limit(rows, MAX_ROWS, "rows", remedy)
