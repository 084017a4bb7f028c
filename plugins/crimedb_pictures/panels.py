"""Give a kind of chart its rows and a canvas, once for each panel."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

import crimedb
from crimedb_pictures import classing, columns
from crimedb_pictures.sheet import GREY, Sheet, check_panels

ROLES = ("x", "y", "low", "high", "value", "series", "label", "by")
# In inches.
SIZE, PANEL_SIZES = (7.5, 4.2), {1: (7.5, 4.2), 2: (4.3, 3.2), 3: (3.0, 2.3), 4: (2.3, 1.8)}


@dataclass
class Panel:
    """The `crimedb.Canvas` of one panel."""

    axes: Any
    names: Mapping[str, str]
    all_rows: Any
    sheet: Sheet
    size: tuple[float, float]
    colors: tuple[str, ...] = classing.DISTINCT

    def tooltips(self, drawn: Any, texts: Iterable[str]) -> None:
        self.sheet.tooltips(drawn, texts)

    def resize(self, width: float | None = None, height: float | None = None) -> None:
        self.size = (width or self.size[0], height or self.size[1])


def choose(pictures: list[crimedb.Picture], kind: str) -> crimedb.Picture:
    found = [each for each in pictures if each.name.lower() == kind.lower()]
    if not found:
        known = ", ".join(each.name for each in pictures)
        raise crimedb.InputError(f"kind {kind!r} is unknown; choose from {known}")
    if any(each != found[0] for each in found):
        raise crimedb.InputError(f"two plugins draw the kind {kind!r}; leave one of them out")
    return found[0]


def gather(
    picture: crimedb.Picture, source: crimedb.Frame, given: Mapping[str, crimedb.Values | None]
) -> tuple[Any, dict[str, str]]:
    """The complete rows in the user's order, with each argument as a column, and their headings."""
    own = {name.lower(): source.columns[name] for name in source.columns.column_names}
    # A column that only happens to be called label must not end up in the tooltips.
    table = {name: own[name] for name in own if name not in ROLES or name in picture.columns}
    names = {name.lower(): name for name in source.columns.column_names if name.lower() in table}
    for role, default in picture.defaults.items():
        if default in own:
            table[role], names[role] = own[default], default
    for role, values in given.items():
        if values is not None:
            table[role], names[role] = values.array, values.name
    if lacking := [name for name in picture.columns if name not in table]:
        remedy = f"add {lacking[0]} := ..." if lacking[0] in ROLES else "select it"
        raise crimedb.InputError(f"the kind {picture.name!r} needs {lacking[0]}; {remedy}")
    order = np.argsort(source.row_numbers)
    complete = [name for name in picture.columns if name not in picture.keeps_missing]
    for name in complete:
        order = order[~np.asarray(table[name].is_null(nan_is_null=True))[order]]
    if len(order) < len(source):
        crimedb.note(f"Rows with no {' or '.join(names[c] for c in complete)} are not drawn.")
    headings = {role: columns.heading(name) for role, name in names.items()}
    return pa.table(table).take(order), headings


def draw(
    sheet: Sheet,
    picture: crimedb.Picture,
    rows: Any,
    names: Mapping[str, str],
    is_split: bool,
    options: Mapping[str, Any],
) -> None:
    options = {name.lower(): value for name, value in options.items()}
    if unknown := sorted(options.keys() - set(picture.options)):
        remedy = f"choose from {', '.join(picture.options)}" if picture.options else "drop it"
        raise crimedb.InputError(f"the kind {picture.name!r} has no option {unknown[0]}; {remedy}")
    figure = sheet.figure
    if not len(rows):
        figure.set_size_inches(SIZE[0], 0.6)
        figure.text(0, 0.4, "No row has the values that this chart needs.", color=GREY)
        return
    titles, panel_of = columns.groups(rows["by"], True) if is_split else ([""], np.zeros(len(rows)))
    check_panels(len(titles))
    across = min(math.ceil(math.sqrt(len(titles))) + (len(titles) == 3), max(PANEL_SIZES))
    down = math.ceil(len(titles) / across)
    figure.set_layout_engine("constrained")
    panels: list[Panel] = []
    for number, title in enumerate(titles):
        crimedb.checkpoint()
        first = panels[0].axes if panels and picture.shares_axes else None
        axes = figure.add_subplot(down, across, number + 1, sharex=first, sharey=first)
        panels.append(Panel(axes, names, rows, sheet, PANEL_SIZES[across]))
        picture.draw(panels[-1], rows.filter(panel_of == number), **options)
        if title:
            axes.set_title(title, weight="bold")
        if picture.shares_axes and number % across:
            axes.set_ylabel("")
            axes.tick_params(labelleft=False)
        if picture.shares_axes and number + across < len(titles):
            axes.set_xlabel("")
    width, height = np.max([panel.size for panel in panels], axis=0)
    figure.set_size_inches(width * across, height * down)
    _shared_legend(sheet, panels)


def _shared_legend(sheet: Sheet, panels: list[Panel]) -> None:
    """Move the panels' legends into one beside them, where it hides no data."""
    entries: dict[str, Any] = {}
    heading = ""
    for legend in filter(None, (panel.axes.get_legend() for panel in panels)):
        labels = [text.get_text() for text in legend.get_texts()]
        entries |= dict(zip(labels, legend.legend_handles, strict=True))
        heading = legend.get_title().get_text()
        legend.remove()
    if entries:
        sheet.legend(list(entries.values()), list(entries), heading)
