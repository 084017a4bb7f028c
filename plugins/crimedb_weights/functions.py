"""The declarations. Each imports its numerics when it is first called."""

from typing import Annotated, Any, Literal

import numpy as np

import crimedb
from crimedb import KeepMissing, Range, RefuseMissing

AreaIds = Annotated[crimedb.Ids, RefuseMissing]
Locations = Annotated[crimedb.Points, KeepMissing]
NO_GEOMETRY = "geom is NULL or empty in every row; check the column"


class Edges(crimedb.Summary, notes=False):
    focal: Annotated[crimedb.Integers, crimedb.ValuesOf("id")]
    neighbor: Annotated[crimedb.Integers, crimedb.ValuesOf("id")]
    weight: crimedb.Numbers


class WeightsSummary(crimedb.Summary):
    areas: int
    links: int
    islands: int
    components: int
    min_neighbors: int
    mean_neighbors: float
    median_neighbors: float
    max_neighbors: int
    symmetric: bool


class WrittenFile(crimedb.Summary):
    path: str
    areas: int
    links: int


@crimedb.table_function
def contiguity_weights(
    source: crimedb.Table,
    id: AreaIds,
    geom: Annotated[crimedb.Shapes, KeepMissing],
    rule: Literal["queen", "rook"] = "queen",
    tolerance: Annotated[float, Range(at_least=0)] = 0,
) -> Edges:
    """Link the polygons that touch or overlap, each link with weight 1.

    Boundaries are compared as lines, so neighbours need share no vertex, and invalid polygons need
    no repair. An area with no neighbour, or with NULL or empty geometry, is an island: one link to
    itself, of weight 0.

    Args:
        source: The areas.
        id: Each area's id, of any type.
        geom: Polygons. They need a CRS only with `tolerance`.
        rule: For a queen one point of contact is enough; a rook needs a stretch of border.
        tolerance: Gaps up to this many metres count as contact. A rook's contact across a gap
            must be four times as long.

    Example:
        WITH counties AS (FROM demo_data('nc_counties'))
        FROM contiguity_weights(counties, fips, geom, rule := 'rook')
    """
    from crimedb_weights import contiguity

    known = np.flatnonzero(~geom.is_missing())
    if not len(known):
        return _unlinked(source, NO_GEOMETRY)
    polygons, are_others = contiguity.polygonal_parts(geom.geometries)
    if are_others.any():
        raise crimedb.InputError(
            f"geom is not a polygon in {source.describe(are_others)}; for points and lines use "
            "knn_weights or distance_weights"
        )
    scale = geom.space.local_scale if tolerance else None
    one, other = contiguity.touching(polygons[known], rule == "rook", tolerance, scale)
    return _both_ways(len(source), known[one], known[other], np.ones(len(one)))


@crimedb.table_function
def knn_weights(
    source: crimedb.Table, id: AreaIds, geom: Locations, k: Annotated[int, Range(at_least=1)] = 8
) -> Edges:
    """Link each point to its k nearest, nearest first, each link with weight 1.

    Among points equally far away, the smaller id comes first; that includes points at one spot. A
    row with NULL or empty geometry is an island, as under `by` is every row of a group that has no
    more than k points.

    Args:
        source: The points or areas.
        id: Each row's id, of any type.
        geom: Points, or shapes whose centroids are used.
        k: The number of neighbours.

    Example:
        WITH counties AS (FROM demo_data('nc_counties'))
        FROM knn_weights(counties, fips, geom, k := 4)
    """
    from crimedb_weights import limits, nearest

    known = np.flatnonzero(~geom.is_missing())
    if k >= len(known):
        too_few = f"k is {k} but each point has only {len(known) - 1} others; lower k or add rows"
        return _unlinked(source, too_few if len(known) else NO_GEOMETRY)
    limits.check_links(len(known) * k, "lower k")
    neighbors = nearest.k_nearest(geom.take(known).cartesian(), k).ravel()
    if len(known) == len(source):
        return Edges(focal=np.repeat(known, k), neighbor=neighbors, weight=np.ones(len(neighbors)))
    return _with_islands(
        len(source), np.repeat(known, k), known[neighbors], np.ones(len(neighbors))
    )


@crimedb.table_function
def distance_weights(
    source: crimedb.Table,
    id: AreaIds,
    geom: Locations,
    power: Annotated[float, Range(at_least=0, at_most=10)] = 2,
    max_distance: crimedb.Metres | None = None,
) -> Edges:
    """Link points with the weight 1 / metres^power.

    A point with no other in reach, or with NULL or empty geometry, is an island.

    Args:
        source: The points or areas.
        id: Each row's id, of any type.
        geom: Points, or shapes whose centroids are used.
        power: With 0 every link has weight 1, which makes a distance band.
        max_distance: Link only points up to this many metres apart. NULL links every pair.

    Example:
        WITH counties AS (FROM demo_data('nc_counties'))
        FROM distance_weights(counties, fips, geom, power := 1, max_distance := 60000)
    """
    from crimedb_weights import distance

    known = np.flatnonzero(~geom.is_missing())
    if not len(known):
        return _unlinked(source, NO_GEOMETRY)
    reach = np.inf if max_distance is None else geom.space.straight(max_distance)
    one, other, straight = distance.pairs_within(geom.take(known).cartesian(), reach)
    if power and not straight.all():
        coincide = np.zeros(len(source), dtype=bool)
        coincide[known[one[straight == 0]]] = coincide[known[other[straight == 0]]] = True
        raise crimedb.InputError(
            f"geom puts {source.describe(coincide)} on a spot shared with another, where the "
            "weight would be infinite; merge them, or use power := 0 or knn_weights"
        )
    weight = geom.space.on_ground(straight) ** -float(power)
    return _both_ways(len(source), known[one], known[other], weight)


@crimedb.table_function
def weights_summary(weights: crimedb.Weights) -> WeightsSummary:
    """Count the areas, links, islands and connected parts of a weights table.

    A pair of neighbours makes two `links`, one each way. Each island is also one of the
    `components`. `symmetric` says whether every link is returned with the same weight.

    Args:
        weights: Any table of links.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom))
        FROM weights_summary(w)
    """
    from scipy.sparse.csgraph import connected_components

    counts, matrix = weights.neighbor_counts, weights.matrix
    if len(islands := np.flatnonzero(counts == 0)):
        crimedb.note(f"Islands: {crimedb.listed(weights.ids.take(islands).to_pylist(), 10)}.")
    if weights.own.any():
        crimedb.note("Links from an area to itself are not counted.")
    return WeightsSummary(
        areas=len(counts),
        links=matrix.nnz,
        islands=len(islands),
        components=connected_components(matrix, directed=False, return_labels=False),
        min_neighbors=counts.min(),
        mean_neighbors=counts.mean(),
        median_neighbors=float(np.median(counts)),
        max_neighbors=counts.max(),
        symmetric=(matrix != matrix.T).nnz == 0,
    )


@crimedb.table_function
def read_gal(path: crimedb.InputPath) -> crimedb.Query[Any]:
    """Read a GAL file, as GeoDa, PySAL and spdep write it, into `focal, neighbor, weight`.

    The ids are `BIGINT` if all are plain whole numbers, and otherwise text, so that a code such as
    01001 keeps its zero.

    Args:
        path: The file.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom))
        FROM write_gal(w, 'counties.gal');
        FROM read_gal('counties.gal')
    """
    from crimedb_weights import gal

    neighbors = gal.parse(crimedb.read_text(path))
    id_type = "BIGINT" if gal.are_whole_numbers(neighbors) else "VARCHAR"
    lines = "\n".join(" ".join([area, *others]) for area, others in neighbors.items())
    return crimedb.Query(f"""
        SELECT ids[1]::{id_type} AS focal,
               unnest(if(len(ids) = 1, ids, ids[2:]))::{id_type} AS neighbor,
               (len(ids) > 1)::DOUBLE AS weight
        FROM (SELECT string_split(unnest(string_split({crimedb.literal(lines)}, chr(10))), ' ') ids)
    """)


@crimedb.table_function(by=False)
def write_gal(
    weights: crimedb.Weights, path: crimedb.OutputPath, id_name: str = "id"
) -> WrittenFile:
    """Write a weights table as a GAL file.

    GAL records who neighbours whom, and no weights. A file of that name is replaced.

    Args:
        weights: Any table of links whose ids hold no spaces.
        path: The file.
        id_name: The name of the id column, which GeoDa looks for in its layer.

    Example:
        WITH counties AS (FROM demo_data('nc_counties')),
             w AS (FROM contiguity_weights(counties, fips, geom))
        FROM write_gal(w, 'counties.gal', id_name := 'fips')
    """
    from crimedb_weights import gal

    text = gal.render([str(each) for each in weights.ids.to_pylist()], weights.matrix, id_name)
    with crimedb.write_whole(path) as draft:
        draft.write_text(text, encoding="utf-8")
    if (weights.matrix.data != 1).any():
        crimedb.note("GAL holds no weights: read back, every link has weight 1.")
    return WrittenFile(path=str(path), areas=len(weights.ids), links=weights.matrix.nnz)


def _unlinked(source: crimedb.Table, reason: str) -> Edges:
    """Under `by` the group stays, as islands: analyses then say that it has no neighbours."""
    if not source.is_grouped:
        raise crimedb.InputError(reason)
    areas = np.arange(len(source))
    return Edges(focal=areas, neighbor=areas, weight=np.zeros(len(areas)))


def _both_ways(
    areas: int, one: crimedb.Integers, other: crimedb.Integers, weight: crimedb.Numbers
) -> Edges:
    from scipy import sparse

    half = sparse.csr_array((weight, (one, other)), shape=(areas, areas))
    links = (half + half.T).tocoo()
    return _with_islands(areas, links.row, links.col, links.data)


def _with_islands(
    areas: int, focal: crimedb.Integers, neighbor: crimedb.Integers, weight: crimedb.Numbers
) -> Edges:
    islands = np.flatnonzero(np.bincount(focal, minlength=areas) == 0)
    places = np.searchsorted(focal, islands)
    return Edges(
        focal=np.insert(focal, places, islands),
        neighbor=np.insert(neighbor, places, islands),
        weight=np.insert(weight, places, 0),
    )
