"""Draw a table of edges as a graph."""

import itertools
import textwrap
from typing import Any

import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

import crimedb
from crimedb_networks.graphs import markov_blanket, refuse_cycle
from crimedb_networks.layout import Layout
from crimedb_networks.network import find_variable

MAX_EDGES = 1_000
# In points, which are also the units of the axes.
FONT_SIZE, LINE, PADDING, ROW, GAP = 9.5, 12, 6, 32, 42
FILL, OUTLINE = "#eef3f8", "#52606d"

Edges = dict[tuple[str, str], float]


def draw(canvas: crimedb.Canvas, rows: Any, around: Any = None, steps: Any = None) -> None:
    edges, strongest = _edges(rows), np.nanmax([0, *_strengths(canvas.all_rows)])
    names = sorted({name for edge in edges for name in edge})
    refuse_cycle(_parents(edges, names), names, "source")
    if steps is not None and not (around is not None and type(steps) is int and steps > 0):
        raise crimedb.InputError("the option steps must be a whole number above 0, with around")
    if around is not None:
        around = names[find_variable("around", str(around), names)]
        names = _neighborhood(edges, names, around, steps)
        edges = {edge: strength for edge, strength in edges.items() if set(edge) <= set(names)}
    remedy = "keep the strongest, or add options := {around: 'name'}"
    crimedb.check_limit(len(edges), MAX_EDGES, "edges in a picture", remedy)

    labels = [textwrap.wrap(name.replace("_", "_ "), 18) or [name] for name in names]
    labels = [[line.replace("_ ", "_") for line in lines] for lines in labels]
    boxes = np.array([[max(map(_width, lines)), LINE * len(lines)] for lines in labels])
    boxes += [2 * PADDING, PADDING + 2]
    layout = Layout(
        ((boxes[:, 1] + LINE) / ROW).tolist(), [(names.index(a), names.index(b)) for a, b in edges]
    )
    widths = np.zeros(max(layout.columns) + 1)
    np.maximum.at(widths, layout.columns[: len(names)], boxes[:, 0])
    centres = np.cumsum(widths + GAP) - widths / 2 - GAP
    points = np.column_stack([centres[layout.columns], layout.heights * ROW])

    axes = canvas.axes
    for ((parent, child), strength), route in zip(edges.items(), layout.routes, strict=True):
        share = np.sqrt(max(strength, 0) / strongest) if strongest and strength == strength else 0.3
        arrow = FancyArrowPatch(
            path=_curve(route, layout, points, boxes, widths),
            arrowstyle="-|>,head_length=6,head_width=2.4",
            color=OUTLINE,
            lw=0.5 + 2.5 * share,
            alpha=0.5 + 0.5 * share,
            joinstyle="miter",
        )
        tip = f"{parent} \u2192 {child}" + ("" if np.isnan(strength) else f"\n{strength:.3g}")
        canvas.tooltips(axes.add_artist(arrow), [tip])
    for name, lines, box, centre in zip(names, labels, boxes, points, strict=False):
        fill, ink = (canvas.colors[0], "white") if name == around else (FILL, None)
        shape = FancyBboxPatch(centre - box / 2, box[0], box[1], "round,pad=0,rounding_size=5")
        shape.set(zorder=3, facecolor=fill, edgecolor=OUTLINE, linewidth=0.8)
        axes.add_artist(shape)
        axes.text(*centre, "\n".join(lines), size=FONT_SIZE, color=ink, ha="center", va="center")
    width, height = (widths + GAP).sum() - GAP + PADDING, points[:, 1].max() + ROW
    axes.set(xlim=(-PADDING, width), ylim=(height, -PADDING), aspect="equal")
    axes.set_axis_off()
    canvas.resize((width + 3 * PADDING) / 72, (height + 3 * PADDING) / 72)


def _strengths(rows: Any) -> crimedb.Numbers:
    if "value" not in rows.column_names:
        return np.full(len(rows), np.nan)
    try:
        return np.array(rows["value"].to_pylist(), dtype=float)
    except (TypeError, ValueError):
        raise crimedb.InputError("value sets the width of an edge; give it numbers") from None


def _edges(rows: Any) -> Edges:
    ends = zip(*(map(str, rows[end].to_pylist()) for end in ("parent", "child")), strict=True)
    return dict(sorted(zip(ends, _strengths(rows).tolist(), strict=True)))


def _parents(edges: Edges, names: list[str]) -> list[list[int]]:
    parents: dict[str, list[int]] = {name: [] for name in names}
    for parent, child in edges:
        parents[child].append(names.index(parent))
    return list(parents.values())


def _neighborhood(edges: Edges, names: list[str], around: str, steps: int | None) -> list[str]:
    """The variables within so many edges, or else the Markov blanket."""
    near = {around}
    if steps is None:
        near |= {names[at] for at in markov_blanket(_parents(edges, names), names.index(around))}
    for _ in range(min(steps or 0, len(names))):
        near |= {name for edge in edges if near.intersection(edge) for name in edge}
    return sorted(near)


def _width(text: str) -> float:
    font = FontProperties(size=FONT_SIZE)
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def _curve(
    route: list[int],
    layout: Layout,
    points: crimedb.Numbers,
    boxes: crimedb.Numbers,
    widths: crimedb.Numbers,
) -> Path:
    """Level within the columns, where the boxes are, and bending only in the gaps between them."""
    heights = points[route, 1]
    # Arrows that reach one box are spread along its side, in the order they come from.
    arriving = sorted(points[each[-2], 1] for each in layout.routes if each[-1] == route[-1])
    place = (arriving.index(heights[-2]) + 0.5) / len(arriving) - 0.5
    heights[-1] += place * boxes[route[-1], 1]
    vertices = [(points[route[0], 0] + boxes[route[0], 0] / 2, heights[0])]
    codes = [Path.MOVETO]
    for (one, high), (other, low) in itertools.pairwise(zip(route, heights, strict=True)):
        left = points[one, 0] + widths[layout.columns[one]] / 2
        right = points[other, 0] - widths[layout.columns[other]] / 2 - 8 * (other == route[-1])
        middle = (left + right) / 2
        vertices += [(left, high), (middle, high), (middle, low), (right, low)]
        codes += [Path.LINETO, *[Path.CURVE4] * 3]
    vertices.append((points[route[-1], 0] - boxes[route[-1], 0] / 2, heights[-1]))
    return Path(vertices, [*codes, Path.LINETO])
