"""The declarations. Each imports its numerics when it is first called."""

from typing import Annotated

import numpy as np

import crimedb
from crimedb import Range

Power = Annotated[float, Range(at_least=0, at_most=100)]
Neighbors = Annotated[int, Range(at_least=1)]
MAX_DECAYS = 1_000


class Estimates(crimedb.PerRow):
    estimate: crimedb.Numbers


class Errors(crimedb.Summary):
    power: crimedb.Numbers
    rmse: crimedb.Numbers
    mae: crimedb.Numbers
    r2: crimedb.Numbers
    decay_distance: crimedb.Numbers
    n: int
    n_dropped: int


@crimedb.table_function(rows_of="targets")
def idw(
    source: crimedb.Table,
    geom: crimedb.Points,
    value: crimedb.Numbers,
    targets: crimedb.Table,
    target_geom: crimedb.Points,
    power: Power = 2,
    neighbors: Neighbors | None = None,
    max_distance: crimedb.Metres | None = None,
    min_neighbors: Neighbors = 1,
    decay_distance: crimedb.Metres | None = None,
) -> Estimates:
    """Estimate a value at new places, as a mean of known values weighted by inverse distance.

    At a known point the estimate is its value, or the mean where several coincide. Out of reach it
    is NULL. Check with `idw_cv` that the surface beats the plain mean.

    Args:
        source: The known values.
        geom: Where they are: points, or shapes whose centroids are used.
        value: The number to interpolate. Use a rate rather than a count.
        targets: The places to estimate.
        target_geom: Where those are.
        power: The weight is 1 / distance^power.
        neighbors: Uses only this many nearest points.
        max_distance: Uses only points within this many metres.
        min_neighbors: Gives NULL with fewer points than this in reach.
        decay_distance: Makes the weight exp(-distance / decay_distance), in metres, instead.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             known AS (FROM demo_data('nc_murders') JOIN counties USING (fips) WHERE year = 1996)
        FROM idw(known, geom, murders / population, counties, geom, neighbors := 8)
    """
    from crimedb_interpolation.surface import Decay, Surface

    if neighbors and min_neighbors > neighbors:
        raise crimedb.InputError("min_neighbors is more than neighbors; lower it")
    if decay_distance and power != 2:
        raise crimedb.InputError("power and decay_distance are two ways to weigh; give only one")
    surface = Surface(geom, value, neighbors, max_distance, min_neighbors)
    estimate = surface.at(target_geom.cartesian(), Decay(power, decay_distance))
    crimedb.note("Too few known points are in reach.", np.isnan(estimate))
    if source.n_dropped:
        crimedb.note(f"Rows of source left out for a missing value: {source.n_dropped:,}.")
    return Estimates(estimate=estimate)


@crimedb.table_function
def idw_cv(
    source: crimedb.Table,
    geom: crimedb.Points,
    value: crimedb.Numbers,
    powers: list[Power] = [1, 2, 3],  # noqa: B006 (the core passes a new list)
    neighbors: Neighbors | None = None,
    max_distance: crimedb.Metres | None = None,
    decay_distances: list[crimedb.Metres] | None = None,
) -> Errors:
    """Measure how well `idw` predicts each known value from all the others.

    `r2` is 1 less the squared error over that of the plain mean. At or below 0, the surface is
    worth nothing. Points with no other in reach count in `n_dropped`.

    Args:
        source: The known values.
        geom: Where they are: points, or shapes whose centroids are used.
        value: The number to interpolate.
        powers: The powers to compare, one row each.
        neighbors: As for `idw`.
        max_distance: As for `idw`.
        decay_distances: Exponential decays to compare as well, in metres.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             known AS (FROM demo_data('nc_murders') JOIN counties USING (fips) WHERE year = 1996)
        FROM idw_cv(known, geom, murders / population, decay_distances := [30000])
    """
    from crimedb_interpolation.surface import Decay, Surface

    decays = [Decay(power, None) for power in powers]
    decays += [Decay(np.nan, metres) for metres in decay_distances or []]
    if not decays:
        raise crimedb.InputError("powers is empty; give at least one, as in powers := [2]")
    crimedb.check_limit(len(decays), MAX_DECAYS, "powers and decay_distances", "list fewer")
    if np.ptp(value) == 0:
        raise crimedb.CannotAnalyzeError("value has only one value, so there is nothing to predict")
    surface = Surface(geom, value, neighbors, max_distance, 1)
    errors = surface.leaving_each_out(decays) - value
    in_reach = ~np.isnan(errors[0])
    if not in_reach.any():
        raise crimedb.CannotAnalyzeError("no point has another in reach; raise max_distance")
    squares = np.mean(errors[:, in_reach] ** 2, axis=1)
    r2 = 1 - squares / np.mean((value[in_reach] - value.mean()) ** 2)
    crimedb.note("This surface predicts no better than the plain mean.", r2 <= 0)
    if surface.has_shared_spots:
        crimedb.note("Some points coincide and predict each other, which flatters the surface.")
    return Errors(
        power=np.array([decay.power for decay in decays]),
        rmse=np.sqrt(squares),
        mae=np.mean(np.abs(errors[:, in_reach]), axis=1),
        r2=r2,
        decay_distance=np.array([decay.distance for decay in decays], dtype=float),
        n=int(in_reach.sum()),
        n_dropped=source.n_dropped + int((~in_reach).sum()),
    )
