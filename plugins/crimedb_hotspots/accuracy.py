"""The declaration of `hotspot_accuracy`."""

from typing import Annotated, Any

import numpy as np

import crimedb

Share = Annotated[float, crimedb.Range(above=0, at_most=1)]
# Simplified boundaries overlap in slivers, which hold far fewer of the points than this.
SLIVER_SHARE, FEW_POINTS = 0.05, 10
BLOCK = 50_000


class Cells(crimedb.Table):
    geom: crimedb.Shapes


class Accuracy(crimedb.Summary):
    coverage: crimedb.Numbers
    area_km2: crimedb.Numbers
    threshold: crimedb.Numbers
    hits: crimedb.Numbers
    hit_rate: crimedb.Numbers
    ci_low: crimedb.Numbers
    ci_high: crimedb.Numbers
    pai: crimedb.Numbers
    pei: crimedb.Numbers
    p_value: crimedb.Numbers
    n: int
    n_outside: int
    n_dropped: int


@crimedb.table_function(by="later")
def hotspot_accuracy(
    cells: Cells,
    score: Annotated[crimedb.Numbers, crimedb.ColumnOf("cells")],
    later: crimedb.Table,
    geom: crimedb.Points,
    coverage: list[Share] = [0.01, 0.02, 0.05, 0.1, 0.2],  # noqa: B006 (the core passes a new list)
    alpha: crimedb.Level = 0.05,
) -> Accuracy:
    """Measure how much later crime the highest-scoring cells would have caught.

    For each `coverage`, a share of the whole area, `hit_rate` is the share of the later incidents
    in the best cells. `pai` is the hit rate over the coverage, and `pei` the hit rate over the best
    that these cells allow in hindsight. Cells tied at the `threshold` count in proportion.
    `p_value` tests the hit rate against incidents that fall evenly.

    Args:
        cells: The whole study area, with its polygons as `geom`, such as the result of `kde`.
        score: What ranks the cells, made from earlier data alone.
        later: The incidents to be caught. Those in no cell count only in `n_outside`.
        geom: Where they happened.
        coverage: The shares of the area that could be patrolled, one row each.
        alpha: The level of the interval around `hit_rate`.

    Example:
        WITH incidents AS (FROM demo_data('simulated_city') WHERE offence = 'Assault'),
             earlier AS (FROM incidents WHERE year(occurred_at) = 2023),
             later AS (FROM incidents WHERE year(occurred_at) = 2024),
             cells AS (FROM kde(earlier, geom, cell_size := 200))
        FROM hotspot_accuracy(cells, density, later, geom)
    """
    from scipy import special

    if not coverage:
        raise crimedb.InputError("coverage is empty; give shares, as in coverage := [0.05]")
    areas, counts = _areas(cells), _counts(cells.geom, geom)
    n, shares = int(counts.sum()), np.array(coverage)
    if not n:
        raise crimedb.CannotAnalyzeError(
            "no incident of later lies in a cell; check that both are of one place and CRS"
        )
    if n < len(later):
        crimedb.note(f"Incidents in no cell, and so left out: {len(later) - n:,}.")
    if cells.n_dropped:
        crimedb.note(f"Cells with no score or shape, and so left out: {cells.n_dropped:,}.")
    hits, threshold = _caught(score, areas, counts, shares)
    best, _ = _caught(counts / areas, areas, counts, shares)
    misses = n - hits
    return Accuracy(
        coverage=shares,
        area_km2=shares * areas.sum() / 1e6,
        threshold=threshold,
        hits=hits,
        hit_rate=hits / n,
        ci_low=np.where(hits > 0, special.betaincinv(hits, misses + 1, alpha / 2), 0),
        ci_high=np.where(misses > 0, special.betaincinv(hits + 1, misses, 1 - alpha / 2), 1),
        pai=hits / n / shares,
        pei=hits / best,
        p_value=crimedb.stats.binomial_p(hits, misses, shares),
        n=n,
        n_outside=len(later) - n,
        n_dropped=later.n_dropped,
    )


def _areas(cells: Cells) -> crimedb.Numbers:
    areas = cells.geom.space.area(cells.geom.geometries)
    if not areas.all():
        raise crimedb.InputError(
            f"cells.geom has no area in {cells.describe(areas == 0)}; give polygons"
        )
    return areas


def _counts(shapes: crimedb.Shapes, points: crimedb.Points) -> crimedb.Integers:
    """As `count_in_areas` counts: a point on a border once, whatever the cells' scores."""
    import shapely

    cells = shapes.geometries
    places, sizes = np.unique(points.x + 1j * points.y, return_counts=True)
    left, _, right, _ = shapely.bounds(cells).T

    def tree(chosen: Any) -> Any:
        return shapely.STRtree(shapely.points(places.real[chosen], places.imag[chosen]))

    def pairs_from(first: int) -> Any:
        """The places are in order of x, so a block of them is a strip of the map."""
        strip = slice(first, first + BLOCK)
        near = np.flatnonzero((left <= places.real[strip][-1]) & (right >= places.real[first]))
        # The shapes that ask are the ones that get prepared, so their detail costs little.
        cell, place = tree(strip).query(cells[near], "intersects")
        return near[cell], first + place

    cell, place = np.hstack(crimedb.parallel_map(pairs_from, range(0, len(places), BLOCK)))
    is_shared = np.bincount(place)[place] > 1
    counts = np.bincount(cell[~is_shared], sizes[place[~is_shared]], len(cells))
    cell, place = cell[is_shared], place[is_shared]
    rivals, rival = np.unique(cell, return_inverse=True)
    disputed = np.unique(place)
    holder, held = tree(disputed).query(cells[rivals], "contains_properly")
    doubled = sizes[disputed][np.bincount(held, minlength=len(disputed)) > 1].sum()
    if doubled > max(FEW_POINTS, SLIVER_SHARE * (counts.sum() + sizes[disputed].sum())):
        raise crimedb.InputError(
            "the cells overlap widely, so their area would count twice; keep one row for each cell"
        )
    is_inside = np.isin(rival * len(places) + place, holder * len(places) + disputed[held])
    west, south, _, _ = shapely.bounds(cells[cell]).T
    spelling = np.unique(shapely.to_wkb(cells[rivals]), return_inverse=True)[1][rival]
    order = np.lexsort([spelling, south, west, is_inside, place])[::-1]
    won = order[np.unique(place[order], return_index=True)[1]]
    return np.asarray(counts + np.bincount(cell[won], sizes[place[won]], len(cells)), np.int64)


def _caught(
    score: crimedb.Numbers,
    areas: crimedb.Numbers,
    counts: crimedb.Integers,
    shares: crimedb.Numbers,
) -> tuple[crimedb.Numbers, crimedb.Numbers]:
    """The incidents in the top `shares` of the area, and the lowest score there."""
    negated, ties = np.unique(-score, return_inverse=True)
    covered, caught = (np.append(0, np.bincount(ties, each).cumsum()) for each in (areas, counts))
    covered = np.round(covered / covered[-1], 12)
    return np.interp(shares, covered, caught), 0.0 - negated[np.searchsorted(covered, shares) - 1]
