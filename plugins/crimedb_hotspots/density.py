"""The declaration of `kde`."""

from typing import Annotated, Any, Literal

import numpy as np

import crimedb
from crimedb import ColumnOf, Numbers

MOST_CELLS = 5_000_000


class Boundary(crimedb.Table):
    geom: crimedb.Shapes


class Others(crimedb.Table):
    geom: crimedb.Points


class Surface(crimedb.Summary):
    cell_id: crimedb.Integers
    x: Numbers
    y: Numbers
    density: Numbers
    against_density: Numbers
    relative_risk: Numbers
    bandwidth: float
    cell_size: float
    n: int
    n_dropped: int
    geom: Annotated[Any, crimedb.SqlType("GEOMETRY")]


# In longitude and latitude, the grid's projection is centred on all the groups together.
@crimedb.table_function(groups_share=True)
def kde(
    source: Annotated[crimedb.Table, crimedb.AnyOrder],
    geom: crimedb.Points,
    weight: crimedb.Amounts | None = None,
    bandwidth: crimedb.Metres | None = None,
    cell_size: crimedb.Metres | None = None,
    kernel: Literal["quartic", "gaussian"] = "quartic",
    boundary: Boundary | None = None,
    edge_correction: bool = True,
    against: Annotated[Others, crimedb.AnyOrder] | None = None,
    against_weight: Annotated[crimedb.Amounts, ColumnOf("against")] | None = None,
    polygons: bool = True,
) -> Surface:
    """Map the density of incidents per km² on a grid of squares, by kernel density estimation.

    `x` and `y` are a cell's centre, where the density is taken, and `geom` its outline, both in the
    CRS of the incidents. With `against`, `relative_risk` is the share of the incidents that falls
    here over the share of those points: 2 is twice the usual risk.

    Args:
        source: One row for each incident.
        geom: Where it happened.
        weight: What it counts for, such as its harm, or 1 over its offence's reporting rate.
        bandwidth: In metres, the radius of the quartic kernel or the standard deviation of the
            Gaussian one. By default it follows from the number and spread of the incidents.
        cell_size: In metres. By default about a fifth of the kernel's radius.
        kernel: The shape into which an incident is spread.
        boundary: The study area, a table with polygons as `geom`. Cells and points must be in it.
        edge_correction: Whether to make up for the incidents beyond `boundary`, which are unseen.
        against: Those at risk, or another time's incidents: a table with points as `geom`.
        against_weight: A column of `against`, such as the households at each point.
        polygons: With false `geom` is NULL, which is faster where `x` and `y` are enough.

    Example:
        WITH robberies AS (FROM demo_data('simulated_city') WHERE offence = 'Robbery')
        FROM kde(robberies, geom, bandwidth := 500, cell_size := 250)
    """
    from crimedb_hotspots import regions, surface

    space = geom.space
    region = regions.Region(boundary.geom) if boundary else None
    own = regions.Sample.of("source", geom, weight, region)
    samples = [own]
    if against:
        samples.append(regions.Sample.of("against", against.geom, against_weight, region))
    chosen = (
        surface.Kernel(kernel, bandwidth) if bandwidth else surface.Kernel.by_rule(kernel, *own)
    )
    cell_size = cell_size or chosen.usual_cell_size
    if cell_size > chosen.radius:
        raise crimedb.CannotAnalyzeError(
            f"cell_size is {cell_size:g} m and the bandwidth only {chosen.bandwidth:g} m, so "
            "incidents would fall between the cells' centres; lower the first or raise the second"
        )
    points = [geom, against.geom] if against else [geom]
    bounds = region.bounds if region else regions.bounds_of(points, samples, chosen.reach)
    lattice = surface.Lattice(bounds, cell_size, chosen)
    crimedb.check_limit(lattice.rows * lattice.columns, MOST_CELLS, "cells", "raise cell_size")
    regions.check_flat(space, bounds)

    x, y = lattice.centres()
    kept: Any = slice(None)
    seen: Any = 1.0
    if region:
        kept = np.flatnonzero(region.holds(x, y))
        if not len(kept):
            raise crimedb.CannotAnalyzeError("no cell's centre is in boundary; lower cell_size")
        if edge_correction:
            seen = lattice.smoothed(region.cover(*lattice.nodes(), lattice.step))[kept]
    density, *others = (lattice.density(*sample)[kept] for sample in samples)
    against_density: Any = None
    relative_risk: Any = None
    if others:
        total = samples[1].total
        is_thin = others[0] < lattice.peak() * total / len(samples[1].x)
        crimedb.note("Less than one point of against is near, so there is no risk.", is_thin)
        relative_risk = density / np.where(is_thin, np.nan, others[0]) * total / own.total
        against_density = others[0] / seen
    x, y = space.from_plane(x[kept], y[kept])
    return Surface(
        cell_id=np.arange(1, len(x) + 1),
        x=x,
        y=y,
        density=density / seen,
        against_density=against_density,
        relative_risk=relative_risk,
        bandwidth=chosen.bandwidth,
        cell_size=cell_size,
        n=len(own.x),
        n_dropped=source.n_dropped + len(source) - len(own.x),
        geom=regions.outlines(space, *lattice.edges(), kept) if polygons else None,
    )
