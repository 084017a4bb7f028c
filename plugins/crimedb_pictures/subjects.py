"""What a map shows: projected shapes, with points gathered and small counts already removed."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import shapely

import crimedb
from crimedb_pictures import columns, ground, sheet
from crimedb_pictures.small_counts import is_small

MAX_POINTS = 5_000


@dataclass(frozen=True)
class Subject:
    """One entry for each shape.

    Attributes:
        values: Numbers, or places in `categories`; NaN where missing or suppressed.
        details: More lines for the tooltips, by heading.
    """

    shapes: Any
    projection: ground.Projection
    name: str
    values: crimedb.Numbers
    categories: list[str] | None
    panels: list[str]
    panel: crimedb.Integers
    counts: crimedb.Numbers | None
    labels: Any = None
    details: dict[str, Any] = field(default_factory=dict)
    threshold: int | None = None
    suppressed: Any = np.False_
    is_grid: bool = False
    n_dropped: int = 0

    def tooltips(self, rows: crimedb.Integers) -> list[str]:
        lines = [columns.texts(self.labels.take(rows), True)] if self.labels is not None else []
        hidden = np.broadcast_to(self.suppressed, len(self.values))[rows]
        if self.name:
            shown = np.where(hidden, "suppressed", [self._text(v) for v in self.values[rows]])
            lines.append([f"{self.name}: {each}" for each in shown])
        for heading, column in self.details.items():
            # Any other column could give a suppressed count away.
            details = [f"{heading}: {each}" for each in columns.texts(column.take(rows))]
            lines.append(np.where(hidden, "", details).tolist())
        return ["\n".join(filter(None, each)) for each in zip(*lines, strict=True)]

    def _text(self, value: float) -> str:
        if self.categories is None or np.isnan(value):
            return columns.number_text(value, 4)
        return self.categories[int(value)]


def prepare(
    geom: crimedb.Shapes,
    value: crimedb.Values,
    label: crimedb.Values | None,
    tooltip: crimedb.Values | None,
    by: crimedb.Values | None,
    count: crimedb.Numbers | None,
    threshold: int | None,
    combine: str,
    legend: str | None,
) -> Subject:
    are_points = geom.points is not None or not shapely.get_dimensions(geom.geometries).any()
    size = len(geom)
    rows = _located(*_corners(geom)) if are_points else np.arange(size)
    if threshold and not are_points:
        _refuse_points(geom.geometries)
        # The rows come in an order that depends on their values, and so could give them away.
        rows = np.argsort(shapely.to_wkb(geom.geometries), kind="stable")
    if not (are_points and len(rows) == size):
        geom = geom.take(rows)
    projection = ground.fitting_projection(geom.space, *map(np.ravel, _corners(geom)))
    panels, panel = columns.groups(by.array.take(rows)) if by else ([""], np.zeros_like(rows))
    sheet.check_panels(len(panels))
    array = value.array.take(rows)
    categories = None
    if columns.is_numeric(array):
        values = columns.numbers(array, "value")
    else:
        categories, places = columns.levels(array)
        values = np.where(places < 0, np.nan, places)
    # A bare NULL, or 1 for points, asks only where the shapes lie.
    is_bare = pa.types.is_null(array.type) or (are_points and (values == 1).all())
    subject = Subject(
        shapes=None,
        projection=projection,
        name="" if is_bare and value.name == "value" else legend or columns.heading(value.name),
        values=values,
        categories=categories,
        panels=panels,
        panel=panel,
        counts=None if count is None else count[rows],
        labels=label.array.take(rows) if label else None,
        details=_details(tooltip.take(rows)) if tooltip else {},
        n_dropped=size - len(rows),
    )
    if are_points and (threshold or len(rows) > MAX_POINTS):
        subject = _gathered(subject, geom, combine, legend or "Points")
    else:
        shapes = projection.of(geom.geometries)
        _refuse_stacked_areas(shapes, panel)
        subject = replace(subject, shapes=shapes, is_grid=ground.is_grid(shapes))
    return _suppressed(subject, threshold) if threshold else subject


def _corners(geom: crimedb.Shapes) -> tuple[Any, Any]:
    """Each row's least and greatest x, and the same for y. A plain point has one of each."""
    if geom.points is not None:
        return geom.points.x[:, None], geom.points.y[:, None]
    bounds = shapely.bounds(geom.geometries)
    return bounds[:, ::2], bounds[:, 1::2]


def _located(x: Any, y: Any) -> crimedb.Integers:
    """Police files give (0, 0) for an unknown place, and it would shrink a city to a dot."""
    is_unknown = ~(x.any(axis=1) | y.any(axis=1))
    if is_unknown.all() or not is_unknown.any():
        return np.arange(len(x))
    others = np.array([x[~is_unknown, 0], y[~is_unknown, 0]])
    if np.abs(others).min(axis=1).max() <= np.ptp(others, axis=1).max():
        return np.arange(len(x))
    crimedb.note("Points at (0, 0), far from all others, are not on the map.")
    return np.flatnonzero(~is_unknown)


def _details(tooltip: crimedb.Values) -> dict[str, Any]:
    array = tooltip.array
    if not pa.types.is_struct(array.type):
        return {columns.heading(tooltip.name): array}
    parts = zip(array.type.names, array.flatten(), strict=True)
    return {columns.heading(name): part for name, part in parts}


def _refuse_points(shapes: Any) -> None:
    """Among other shapes, points are not gathered, so their exact places would be published."""
    if not shapely.get_dimensions(crimedb.single_parts(shapes)[0]).all():
        raise crimedb.InputError(
            "geom mixes points with other shapes, so suppress_small can't hide where they lie; "
            "map ST_Centroid(geom), or give the areas as outlines"
        )


def _refuse_stacked_areas(shapes: Any, panel: crimedb.Integers) -> None:
    """The last row would hide the others, and the map would show a value chosen by chance."""
    areas = shapely.area(shapes)
    marks = np.column_stack([panel, shapely.bounds(shapes), areas])[areas > 0]
    order = np.lexsort(marks.T)
    alike = np.flatnonzero((marks[order[1:]] == marks[order[:-1]]).all(axis=1))
    sorted_shapes = shapes[areas > 0][order]
    if repeats := shapely.equals_exact(sorted_shapes[alike], sorted_shapes[alike + 1]).sum().item():
        raise crimedb.InputError(
            f"geom repeats an area in {crimedb.counted(repeats, 'row')}, which would hide each "
            "other; keep one row for each area, or for a panel add by := year"
        )


def _gathered(points: Subject, geom: crimedb.Shapes, combine: str, noun: str) -> Subject:
    """Hexagons in place of the points, of which nothing else is kept."""
    # A row can hold several points.
    owners: Any = slice(None)
    if geom.points is None:
        owners = shapely.get_coordinates(geom.geometries, return_index=True)[1]
    x, y = points.projection.apply(*geom.coordinates())
    width = ground.hexagon_width(x, y, len(points.panels))
    cell, (panel, column, row) = ground.occupied_hexagons(points.panel[owners], x, y, width)

    given = points.values[owners]
    is_known = ~np.isnan(given) | (not points.name)
    known: Any = np.bincount(cell, is_known)
    behind: Any = known
    size = f"{ground.length_text(width)} hexagon".replace(" ", "\N{NO-BREAK SPACE}", 1)
    if not points.name:
        name, values = f"{noun} per {size}", known
    elif points.categories is not None:
        name, values = f"{points.name}, commonest per {size}", _commonest(cell, given)
    else:
        name = f"{points.name}, {combine} per {size}"
        totals = np.bincount(cell, np.nan_to_num(given))
        values = totals / np.maximum(known, 1) if combine == "mean" else totals
        if _are_counts(given):  # Two deaths among twenty assaults are a small count too.
            behind = np.where(totals > 0, np.minimum(totals, known), known)
    if points.counts is not None:
        behind = np.bincount(cell, points.counts[owners] * is_known)
    crimedb.note(f"The points are gathered into hexagons {ground.length_text(width)} wide.")
    return replace(
        points,
        shapes=ground.hexagons(column, row, width),
        name=name,
        values=np.where(known > 0, values, np.nan),
        panel=panel,
        counts=behind,
        labels=None,
        details={"Points": pa.array(known)} if points.name else {},
        is_grid=True,
    )


def _commonest(cell: crimedb.Integers, places: crimedb.Numbers) -> crimedb.Numbers:
    is_known = ~np.isnan(places)
    kinds = int(np.nanmax(places, initial=0)) + 1
    pairs, sizes = np.unique(cell[is_known] * kinds + places[is_known], return_counts=True)
    cells, labels = np.divmod(pairs[np.argsort(-sizes, kind="stable")], kinds)
    found, first = np.unique(cells.astype(int), return_index=True)
    commonest = np.full(cell.max() + 1, np.nan)
    commonest[found] = labels[first]
    return commonest


def _are_counts(values: crimedb.Numbers) -> bool:
    known = values[~np.isnan(values)]
    return not ((known % 1).any() or (known < 0).any())


def _suppressed(subject: Subject, threshold: int) -> Subject:
    counts, values = subject.counts, subject.values
    if counts is None:
        if subject.categories is not None or not _are_counts(values):
            raise crimedb.InputError(
                "suppress_small needs a count, and value is not one; add the count behind it, as "
                "in count := murders"
            )
        counts = values
    # A value with no count can't be shown to be safe.
    hidden = is_small(counts, threshold) | (np.isnan(counts) & ~np.isnan(values))
    values, categories = np.where(hidden, np.nan, values), subject.categories
    if categories is not None:  # The legend must not list a label that only hidden shapes have.
        is_shown = ~np.isnan(values)
        shown, values[is_shown] = np.unique(values[is_shown], return_inverse=True)
        categories = [categories[int(place)] for place in shown]
    return replace(
        subject, values=values, categories=categories, suppressed=hidden, threshold=threshold
    )
