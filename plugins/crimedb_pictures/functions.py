"""The declarations."""

from typing import Annotated, Any, Literal

import numpy as np

import crimedb
from crimedb_pictures.small_counts import DEFAULT_THRESHOLD, is_small, read_threshold

Optional = Annotated[crimedb.Values, crimedb.KeepMissing]
Counts = Annotated[crimedb.Numbers, crimedb.KeepMissing, crimedb.Range(at_least=0)]


class Outlines(crimedb.Table):
    geom: crimedb.Shapes


class SavedPicture(crimedb.Summary):
    path: str
    n: int
    n_dropped: int


class ChartKinds(crimedb.Summary, notes=False):
    kind: crimedb.Texts
    summary: crimedb.Texts
    needs: crimedb.Texts
    options: crimedb.Texts


@crimedb.table_function
def save_map(
    source: crimedb.Table,
    geom: crimedb.Shapes,
    value: Optional,
    path: crimedb.OutputPath,
    title: str | None = None,
    subtitle: str | None = None,
    caption: str | None = None,
    legend: str | None = None,
    label: Optional | None = None,
    tooltip: Optional | None = None,
    by: Optional | None = None,
    outlines: Outlines | None = None,
    scheme: Literal["auto", "quantiles", "natural_breaks", "equal_interval", "geometric"] = "auto",
    classes: Annotated[int, crimedb.Range(at_least=2, at_most=9)] = 6,
    breaks: list[float] | None = None,
    center: float | None = None,
    palette: str | None = None,
    colors: dict[str, Any] | None = None,
    combine: Literal["mean", "sum"] = "mean",
    suppress_small: Any = None,
    count: Counts | None = None,
    scale_bar: bool = True,
) -> SavedPicture:
    """Draw a map of areas, grid cells, lines or points, and save it as HTML, PNG or SVG.

    A file of that name is replaced. It holds the geometry, `value`, `label`, `tooltip` and `by`,
    and no other column. More than 5,000 points are gathered into hexagons.

    Args:
        source: One row for each shape, or for each shape and `by`.
        geom: The shapes.
        value: Numbers or labels to colour by. Give NULL to show only where the shapes lie.
        path: The file, ending in `.html`, `.png` or `.svg`.
        title: The heading.
        subtitle: A line under the heading.
        caption: Small print under the map, such as the source of the data.
        legend: What the legend and tooltips call `value`, if not its name.
        label: The name that heads each tooltip.
        tooltip: More for the tooltips: a column, or `struct_pack(murders, population)`.
        by: Draws a small map for each value of this, all on one scale.
        outlines: Boundaries to draw over the map.
        scheme: How numbers are classed. `'auto'` is natural breaks on a grid, geometric steps where
            a few values dwarf the rest, and otherwise quantiles.
        classes: How many classes there are at most. To be symmetric, a diverging map can add two.
        breaks: The values at which classes begin, in place of `scheme`.
        center: The middle of a diverging palette. It is 0 where `value` has both signs.
        palette: The name of a Matplotlib colour map, such as `'Blues'`.
        colors: The colours of labels, as in `{new: '#d7191c', fading: 'tan'}`.
        combine: What a hexagon shows of its points' numbers.
        suppress_small: Hides the value where the count is above 0 and under this; true means 5.
            Points are then always gathered into hexagons.
        count: The count that `suppress_small` looks at, where `value` is a rate or a label.
        scale_bar: False for coordinates that have no unit.

    Example:
        WITH counties AS (
            FROM demo_data('nc_counties') JOIN demo_data('nc_murders') USING (fips)
            WHERE year = 1996 AND fips < 37020)
        FROM save_map(counties, geom, murders, 'murders.svg', title := 'Murders in 1996')
    """
    from crimedb_pictures import classing, maps, sheet, subjects

    sheet.check_format(path)
    threshold = read_threshold(suppress_small, count)
    subject = subjects.prepare(geom, value, label, tooltip, by, count, threshold, combine, legend)
    if scheme == "auto":
        scheme = classing.fitting_scheme(subject.values, subject.is_grid)
    style = classing.Style(scheme, classes, breaks, center, palette, colors)
    if source.n_dropped:
        crimedb.note("Rows with no geometry are not on the map.")
    with sheet.drawing(path, title, subtitle, caption) as page:
        maps.draw(page, subject, style, outlines.geom if outlines else None, scale_bar)
    n_dropped = source.n_dropped + subject.n_dropped
    return SavedPicture(path=str(path), n=len(source) - subject.n_dropped, n_dropped=n_dropped)


@crimedb.table_function
def save_chart(
    source: crimedb.Frame,
    kind: str,
    path: crimedb.OutputPath,
    x: Optional | None = None,
    y: Optional | None = None,
    low: Optional | None = None,
    high: Optional | None = None,
    value: Optional | None = None,
    series: Optional | None = None,
    label: Optional | None = None,
    by: Optional | None = None,
    title: str | None = None,
    subtitle: str | None = None,
    caption: str | None = None,
    x_label: str | None = None,
    y_label: str | None = None,
    legend: str | None = None,
    options: dict[str, Any] | None = None,
) -> SavedPicture:
    """Draw a chart, and save it as HTML, PNG or SVG.

    `chart_kinds()` lists the kinds, with the columns that each needs. A file of that name is
    replaced. Names along an axis keep the order of the rows.

    Args:
        source: The rows to draw.
        kind: `'moran'`, `'coefficients'`, `'histogram'`, `'time_series'`, `'heat_grid'`,
            `'bars'`, `'scatter'`, or one that a plugin adds.
        path: The file, ending in `.html`, `.png` or `.svg`.
        x: What runs across.
        y: What runs up.
        low: The lower end of a band or interval, if not `ci_low`.
        high: Its upper end, if not `ci_high`.
        value: What colours a heat grid.
        series: What tells lines or dots apart by colour.
        label: Each row's name.
        by: Draws a small chart for each value of this, all on the same axes.
        title: The heading.
        subtitle: A line under the heading.
        caption: Small print under the chart.
        x_label: The heading of x, if not its name.
        y_label: The heading of y, if not its name.
        legend: The heading of `value`, if not its name.
        options: The kind's own options, as in `{reference: 1}`.

    Example:
        WITH years AS (
            SELECT year, sum(murders) AS murders FROM demo_data('nc_murders') GROUP BY year)
        FROM save_chart(years, 'time_series', 'murders.svg', x := year, y := murders)
    """
    from crimedb_pictures import panels, sheet

    sheet.check_format(path)
    picture = panels.choose(crimedb.contributions("crimedb_pictures"), kind)
    given = dict(x=x, y=y, low=low, high=high, value=value, series=series, label=label, by=by)  # noqa: C408
    rows, names = panels.gather(picture, source, given)
    headings = {"x": x_label, "y": y_label, "value": legend}
    names |= {role: heading for role, heading in headings.items() if heading is not None}
    with sheet.drawing(path, title, subtitle, caption) as page:
        panels.draw(page, picture, rows, names, by is not None, options or {})
    return SavedPicture(path=str(path), n=len(rows), n_dropped=len(source) - len(rows))


@crimedb.table_function
def chart_kinds() -> ChartKinds:
    """List the kinds of chart that `save_chart` can draw, those of plugins included.

    Example:
        FROM chart_kinds()
    """
    pictures: list[crimedb.Picture] = crimedb.contributions("crimedb_pictures")

    def needs(picture: crimedb.Picture) -> str:
        return ", ".join(
            f"{name} (or {picture.defaults[name]})" if name in picture.defaults else name
            for name in picture.columns
        )

    return ChartKinds(
        kind=np.array([each.name for each in pictures], dtype=object),
        summary=np.array([each.summary for each in pictures], dtype=object),
        needs=np.array([needs(each) for each in pictures], dtype=object),
        options=np.array([", ".join(each.options) for each in pictures], dtype=object),
    )


@crimedb.scalar_function
def suppress_small(
    count: Annotated[crimedb.Integers, crimedb.Range(at_least=0)],
    threshold: Annotated[crimedb.Integers, crimedb.Range(at_least=1)] = DEFAULT_THRESHOLD,  # type: ignore[assignment]
) -> crimedb.Integers:
    """Hide a count that is small enough to identify someone: NULL from 1 to `threshold` - 1.

    Zero stays zero. Compute rates from the result, so that they are hidden too. A total that is
    published beside its parts can still give a hidden part away.

    Args:
        count: A number of incidents or people.
        threshold: The smallest count that is shown.

    Example:
        SELECT suppress_small(murders) FROM demo_data('nc_murders')
    """
    return np.ma.MaskedArray(count, is_small(count, threshold))
