"""Means by area from the IPF weights, with the survey's sampling error.

IPF is a calibration, so to first order an estimate's error is the weighted sum of the records'
residuals from a regression on the cells. Each replicate gives those residuals random signs, which
saves fitting every zone again.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

import crimedb
from crimedb_microsim import raking
from crimedb_microsim.census import Census
from crimedb_microsim.labels import Floats, Mask, Positions
from crimedb_microsim.patterns import Patterns

MAX_REPLICATE_SUMS = 100_000_000
ZONES_PER_TASK = 64
FIT_TOLERANCE, RESIDUAL_TOLERANCE = 1e-8, 1e-6
# A record that is alone in a cell has no residual, so its error goes unseen.
MAX_SHARE_UNSEEN = 0.05
FEW_RECORDS = 30
NOTABLE_SAE = 0.01


@dataclass(frozen=True)
class Estimates:
    """One value for each area. `notes` gives the areas that each sentence concerns."""

    population: Floats
    estimate: Floats
    std_error: Floats
    low: Floats
    high: Floats
    effective_sample: Floats
    notes: dict[str, Mask]


@dataclass
class _Sums:
    """Over some zones. A record's error is its share of `scale` * outcome - `fitted`."""

    people: Floats
    scale: Floats
    fitted: Floats
    unseen: float = 0
    unfilled_zones: int = 0
    misplaced: float = 0

    def __add__(self, other: "_Sums") -> "_Sums":
        return _Sums(*(mine + vars(other)[name] for name, mine in vars(self).items()))


def estimate(
    patterns: Patterns,
    census: Census,
    outcome: Floats,
    clusters: Positions,
    area_of_zone: Positions,
    replicates: int,
    level: float,
    seed: int,
) -> Estimates:
    """`outcome` and `clusters` have a value for each row of the survey."""
    targets, values = census.reconciled(), outcome[patterns.records]
    # Centring and scaling keep the replicates exact in single precision.
    centre = float(np.average(values, weights=patterns.record_weights))
    means = patterns.total(patterns.shares * (values - centre))
    concentration = patterns.total(patterns.shares**2)
    unit = float(np.ptp(values)) or 1.0
    draws = _replicate_sums(patterns, (values - centre) / unit, clusters, replicates, seed)

    def add_zones(zones: Sequence[int]) -> _Sums:
        sums = _Sums(*np.zeros((3, len(patterns))))
        for zone in zones:
            fit = raking.rake(patterns, census, targets[zone], FIT_TOLERANCE)
            if fit is None:
                sums.unfilled_zones += bool(targets[zone].any())
            else:
                _add_zone(sums, fit, means[fit.patterns], concentration[fit.patterns])
        return sums

    def summarize(zones: Sequence[int]) -> tuple[float, ...]:
        tasks = [zones[at : at + ZONES_PER_TASK] for at in range(0, len(zones), ZONES_PER_TASK)]
        first, *others = crimedb.parallel_map(add_zones, tasks)
        sums = sum(others, first)
        size = np.nan if sums.unfilled_zones else sums.people.sum() or np.nan
        errors = _replicate_errors(sums.scale, sums.fitted / unit, draws)
        return (
            centre + (sums.people * means).sum() / size,
            unit * np.sqrt(np.mean(errors**2)) / size,
            1 / ((sums.people / size) ** 2 * concentration).sum(),
            sums.unseen / size,
            sums.misplaced / size,
        )

    by_area = np.argsort(area_of_zone, kind="stable")
    areas = np.split(by_area, np.cumsum(np.bincount(area_of_zone))[:-1])
    summaries = crimedb.parallel_map(summarize, [zones.tolist() for zones in areas], portable=True)
    mean, std_error, effective, unseen, sae = np.array(summaries).T
    mean = np.clip(mean, values.min(), values.max())
    is_blind = unseen > MAX_SHARE_UNSEEN
    std_error[is_blind] = np.nan
    low, high = _interval(mean, std_error, effective, values, replicates, level)
    population = np.bincount(area_of_zone, census.by_table(targets).max(axis=1)).astype(float)
    notes = {
        sentence: np.bincount(area_of_zone, zones) > 0
        for sentence, zones in census.adjustments(targets).items()
    } | {
        "The constraints count nobody here.": population == 0,
        raking.NO_RECORD_FITS: np.isnan(mean) & (population > 0),
        f"The weights miss the tables by an SAE of over {NOTABLE_SAE}: these contradict each "
        "other, or count kinds of people that the survey lacks.": sae > NOTABLE_SAE,
        "There is no interval, since too many people here rest on the only survey record of "
        "their category; merge categories.": is_blind,
        f"The estimate rests on the equivalent of under {FEW_RECORDS} survey records, so its "
        "interval may be too narrow.": (effective < FEW_RECORDS) & ~is_blind,
    }
    return Estimates(population, mean, std_error, low, high, effective, notes)


def _add_zone(sums: _Sums, fit: raking.Fit, means: Floats, concentration: Floats) -> None:
    fitted = means - raking.residuals(fit.cells, fit.people, means, RESIDUAL_TOLERANCE)
    # A record pulls the fit towards itself by about its share of each of its cells, and its
    # residual is too small by that much (the HC2 correction).
    free = np.ones(len(means))
    for cells in fit.cells:
        free *= 1 - fit.people * concentration / np.bincount(cells, fit.people)[cells]
    is_seen = free > 1e-6
    scale = fit.people * is_seen / np.sqrt(np.where(is_seen, free, 1))
    sums.people[fit.patterns] += fit.people
    sums.scale[fit.patterns] += scale
    sums.fitted[fit.patterns] += scale * fitted
    sums.unseen += fit.people[~is_seen].sum()
    sums.misplaced += fit.misplaced / len(fit.tables)


def _replicate_sums(
    patterns: Patterns, values: Floats, clusters: Positions, replicates: int, seed: int
) -> NDArray[np.float32]:
    """For each pattern and replicate, the signed sums of its records' values and shares."""
    crimedb.check_limit(
        len(patterns) * replicates,
        MAX_REPLICATE_SUMS,
        "sums (different records by replicates)",
        "lower replicates, or merge categories",
    )
    random = np.random.default_rng(seed)
    draws = np.empty((len(patterns), 2, replicates), np.float32)
    cluster_count, of_record = clusters.max() + 1, clusters[patterns.records]
    for replicate in range(replicates):
        crimedb.checkpoint()
        signed = patterns.shares * random.choice([-1.0, 1.0], cluster_count)[of_record]
        draws[:, 0, replicate] = patterns.total(signed * values)
        draws[:, 1, replicate] = patterns.total(signed)
    return draws


@crimedb.kernel
def _replicate_errors(scale: Floats, fitted: Floats, draws: NDArray[np.float32]) -> Floats:
    errors = np.zeros(draws.shape[2])
    for pattern in range(len(scale)):
        times, less = scale[pattern], fitted[pattern]
        if times > 0:
            for each in range(len(errors)):
                errors[each] += times * draws[pattern, 0, each] - less * draws[pattern, 1, each]
    return errors


def _interval(
    mean: Floats,
    std_error: Floats,
    effective: Floats,
    values: Floats,
    replicates: int,
    level: float,
) -> tuple[Floats, Floats]:
    quantile = special.stdtrit(replicates, (1 + level) / 2)
    if not np.isin(values, (0, 1)).all():
        floor = 0 if values.min() >= 0 else -np.inf
        return np.maximum(mean - quantile * std_error, floor), mean + quantile * std_error
    # Wilson's interval, for the simple random sample that would give this standard error. Where
    # no record is a victim the error looks like 0, and the effective sample stands in.
    spread = mean * (1 - mean)
    is_extreme = (spread < 1e-12) & ~np.isnan(std_error)
    with np.errstate(divide="ignore"):
        size = np.where(is_extreme, effective, spread.clip(1e-12) / std_error**2)
    return crimedb.stats.wilson_interval(mean, size, quantile)
