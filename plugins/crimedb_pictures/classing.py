"""Classes and their colours, the same for every format and for maps and charts alike."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import is_color_like, to_hex

import crimedb
from crimedb_pictures.columns import MISSING, number_text

# ColorBrewer's ramps and the colours of Okabe and Ito, which stay apart under colour blindness.
SEQUENTIAL, DIVERGING = "YlOrRd", "RdBu_r"
DISTINCT = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#f0e442", "#332288")
OTHER, NEUTRAL = "#8c8c8c", "#e6e6e6"
CUSTOMARY = {
    "high-high": "#d7191c",
    "hot": "#d7191c",
    "high-low": "#fdae61",
    "low-high": "#abd9e9",
    "low-low": "#2c7bb6",
    "cold": "#2c7bb6",
    "not significant": NEUTRAL,
    "no neighbors": "#6b6b6b",
}
NO_CLASS = -1
# Exact natural breaks take time with the square of the number of values.
NATURAL_BREAKS_SAMPLE = 400
ZERO_CLASS_SHARE = 0.05
LONG_TAIL = 20
# A least value under this share of its class's top, as in the tail of a density, is shown as 0.
NEGLIGIBLE = 1e-3
# How far from the middle of a diverging palette its colours lie.
PALEST, DEEPEST = 0.11, 0.43


@dataclass(frozen=True)
class Style:
    scheme: str = "quantiles"
    classes: int = 6
    breaks: Sequence[float] | None = None
    center: float | None = None
    palette: str | None = None
    colors: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Classes:
    """The legend's entries from its top, and each row's entry or `NO_CLASS`."""

    labels: list[str]
    colors: list[str]
    of_row: crimedb.Integers


def fitting_scheme(
    values: crimedb.Numbers, is_grid: bool
) -> Literal["natural_breaks", "geometric", "quantiles"]:
    """Quantiles would drown a surface's peaks, and give a capital the colour of a market town."""
    if is_grid:
        return "natural_breaks"
    sizes = np.abs(values[np.abs(values) > 0])
    has_long_tail = len(sizes) and sizes.max() > LONG_TAIL * np.quantile(sizes, 0.9)
    return "geometric" if has_long_tail else "quantiles"


def of_labels(names: list[str], places: crimedb.Integers, style: Style) -> Classes:
    chosen = CUSTOMARY | {name.lower(): _color(each) for name, each in (style.colors or {}).items()}
    known = {name: chosen[name.lower()] for name in names if name.lower() in chosen}
    rank = list(dict.fromkeys([*map(str.lower, style.colors or {}), *CUSTOMARY]))
    colors = dict(sorted(known.items(), key=lambda item: rank.index(item[0].lower())))
    sizes = dict(zip(names, np.bincount(places + 1, minlength=len(names) + 1)[1:], strict=True))
    others = [name for name in names if name not in known and name != MISSING]
    commonest = set(sorted(others, key=lambda name: -sizes[name])[: len(DISTINCT)])
    own = [name for name in others if name in commonest]
    ramp = _ramp(style.palette, np.linspace(0.1, 0.9, len(own))) if style.palette else DISTINCT
    # Labels that the user's data added stand above the customary greys.
    colors = dict(zip(own, ramp, strict=False)) | colors
    entry = {name: number for number, name in enumerate(colors)} | {MISSING: NO_CLASS}
    of_row = np.array([*(entry.get(name, len(colors)) for name in names), NO_CLASS])[places]
    rest = len(others) - len(own)
    return Classes(
        [*colors, *[crimedb.counted(rest, "other")] * bool(rest)],
        [*colors.values(), *[OTHER] * bool(rest)],
        of_row,
    )


def of_numbers(values: crimedb.Numbers, style: Style) -> Classes:
    """A class holds its lower bound. The bounds are rounded first, so the legend is exact."""
    known = np.sort(values[~np.isnan(values)])
    if not len(known):
        return Classes([], [], np.full(len(values), NO_CLASS))
    center = 0.0 if style.center is None and known[0] < 0 < known[-1] else style.center
    is_whole = bool((known == np.round(known)).all())
    breaks = _breaks(known, center, style, is_whole)
    first, last = np.searchsorted(breaks, known[[0, -1]], side="right")
    shades = _shades(known, breaks, center, range(first, last + 1))
    colors = _ramp(style.palette or (SEQUENTIAL if center is None else DIVERGING), shades)
    bounds = [known[0], *breaks[first:last], known[-1]]
    labels = _ranges(bounds, known, is_whole)
    of_row = np.where(np.isnan(values), NO_CLASS, last - np.searchsorted(breaks, values, "right"))
    return Classes(labels[::-1], colors[::-1], of_row)


def _shades(known: crimedb.Numbers, breaks: Any, center: float | None, used: range) -> Any:
    """Where each class in use lies on the palette, from 0 to 1."""
    if center is None:
        return np.linspace(0.06, 0.94, len(breaks) + 1)[used] if len(breaks) else np.array([0.5])
    if known[0] < center < known[-1]:
        # Equal steps of colour on both sides, from the class that holds the centre.
        steps = np.arange(len(breaks) + 1) - np.searchsorted(breaks, center, side="right")
        steps = steps + 0.5 * (center in breaks)
        return 0.5 + DEEPEST * steps[used] / max(np.abs(steps).max(), 1)
    # Half of the palette, whose neutral middle is kept for the centre itself.
    depths = np.linspace(0 if center in known[[0, -1]] else PALEST, DEEPEST, len(used))
    return 0.5 + depths if known[0] >= center else 0.5 - depths[::-1]


def _breaks(known: crimedb.Numbers, center: float | None, style: Style, is_whole: bool) -> Any:
    if style.breaks is not None:
        return np.unique(style.breaks)
    if center is not None and known[0] < center < known[-1]:
        return _symmetric_breaks(known, center, style, is_whole)
    if center is not None and center in known[[0, -1]] and known[0] < known[-1]:
        others = known[known != center]
        cuts = _cuts(others, style.classes - 1, style.scheme, is_whole)
        return np.unique([max(center, others[0]), *cuts])
    zeros = int((known == 0).sum())
    if known[0] == 0 and len(known) > zeros >= ZERO_CLASS_SHARE * len(known):
        positive = known[zeros:]
        return np.array([positive[0], *_cuts(positive, style.classes - 1, style.scheme, is_whole)])
    return _cuts(known, style.classes, style.scheme, is_whole)


def _symmetric_breaks(known: crimedb.Numbers, center: float, style: Style, is_whole: bool) -> Any:
    distances = np.sort(np.abs(known - center))
    outward = _cuts(distances, (style.classes + 2) // 2, style.scheme, is_whole)
    # Whole numbers stay symmetric although a class holds only its lower bound.
    breaks = [*(center - outward + (is_whole and center % 1 == 0)), *center + outward]
    # With no value near the centre, a neutral class would hide clear rises and falls.
    has_neutral = len(outward) and distances[0] < outward[0] / 4
    return np.unique(breaks if has_neutral else [*breaks, center])


def _cuts(known: crimedb.Numbers, classes: int, scheme: str, is_whole: bool) -> Any:
    """Where each class but the first begins, for sorted values."""
    distinct = np.unique(known)
    if len(distinct) <= classes:
        return distinct[1:]
    if scheme == "equal_interval":
        cuts = np.linspace(known[0], known[-1], classes + 1)[1:-1]
    elif scheme == "geometric":
        sign = np.sign(known[0] + known[-1])
        sizes = sign * known[sign * known > 0]
        cuts = np.sort(
            sign * np.geomspace(np.quantile(sizes, 0.05), sizes.max(), classes + 1)[1:-1]
        )
    else:
        if scheme == "quantiles":
            tops = np.quantile(known, np.arange(1, classes) / classes)
        else:
            tops = _natural_breaks(known, classes)
        above = np.unique(np.searchsorted(distinct, tops, side="right").clip(1, len(distinct) - 1))
        cuts = distinct[above] if is_whole else (distinct[above - 1] + distinct[above]) / 2
    gaps = np.diff([known[0], *cuts, known[-1]])
    slack = np.minimum(gaps[:-1], gaps[1:]) / 8
    if not is_whole:  # Between two values a cut can move freely.
        nearest = np.abs(distinct[:, None] - cuts).min(axis=0)
        slack = np.maximum(slack, 0.9 * nearest * (scheme in ("quantiles", "natural_breaks")))
    rounded = np.array([_rounded(cut, room) for cut, room in zip(cuts, slack, strict=True)])
    return np.unique(np.ceil(rounded) if is_whole else rounded)


def _natural_breaks(known: crimedb.Numbers, classes: int) -> Any:
    """The top of each class but the last, by Fisher's method: the least variance within classes.

    mapclassify finds the same, but importing it takes longer than drawing the map.
    """
    sample = known[
        np.linspace(0, len(known) - 1, min(len(known), NATURAL_BREAKS_SAMPLE), dtype=int)
    ]
    if len(np.unique(sample)) <= classes:
        return np.unique(sample)[:-1]
    # Unscaled, the sums would blur values that lie close together, far from zero.
    scaled = (sample - sample[0]) / (sample[-1] - sample[0])
    totals = np.cumsum([np.append(0, scaled**power) for power in range(3)], axis=1)
    # Row i and column j describe the class sample[i:j].
    sizes, sums, squares = totals[:, None, :] - totals[:, :, None]
    costs = np.where(sizes > 0, squares - sums**2 / np.maximum(sizes, 1), np.inf)
    least, last_starts = costs[0], []
    for _ in range(classes - 1):
        with_one_more = least[:, None] + costs
        least = with_one_more.min(axis=0)
        last_starts.append(with_one_more.argmin(axis=0))
    ends = [len(sample)]
    for starts in reversed(last_starts):
        ends.append(starts[ends[-1]])
    return sample[np.array(ends[:0:-1]) - 1]


def _rounded(number: float, room: float) -> float:
    """The number with the fewest digits that lies within `room` of this one."""
    for digits in range(1, 16):
        if abs((short := float(f"{number:.{digits}g}")) - number) <= room:
            return short
    return number


def _ranges(bounds: list[float], known: crimedb.Numbers, is_whole: bool) -> list[str]:
    digits = next((n for n in range(3, 12) if _is_enough(n, bounds)), 12)
    starts = np.searchsorted(known, bounds[:-1])
    labels = []
    for number, (start, end) in enumerate(pairwise([*starts, len(known)])):
        low, high = bounds[number : number + 2]
        above = ""
        if end > start and known[start] == known[end - 1] and (is_whole or known[start] == low):
            low = high = known[start]
        elif is_whole:
            low, high = math.ceil(low), math.ceil(high) - (number < len(starts) - 1)
        else:
            if 0 < low < NEGLIGIBLE * high and low == known[known > 0][0]:
                low, above = 0, "over " * bool(number)
            low, high = _outward(low, digits, ROUND_FLOOR), _outward(high, digits, ROUND_CEILING)
        ends = dict.fromkeys(number_text(each, digits) for each in (low, high))
        labels.append(above + (" to " if bounds[0] < 0 else " \N{EN DASH} ").join(ends))
    return labels


def _is_enough(digits: int, bounds: list[float]) -> bool:
    """Whether so many digits tell the bounds apart, and spell out those that are round."""
    is_cut_short = any(
        number_text(each, digits) != number_text(each, 6) == number_text(each, 12)
        for each in bounds[1:-1]
    )
    return not is_cut_short and len({number_text(b, digits) for b in bounds}) == len(set(bounds))


def _outward(number: float, digits: int, rounding: str) -> float:
    exact = Decimal(f"{number:.12g}")
    return (
        float(exact.quantize(Decimal(10) ** min(exact.adjusted() + 1 - digits, 0), rounding))
        if abs(number) < 1e15
        else number
    )


def _ramp(palette: str, shades: Any) -> list[str]:
    spellings = {name.lower(): name for name in colormaps}
    if palette.lower() not in spellings:
        raise crimedb.InputError(
            f"palette {palette!r} is unknown; name a Matplotlib colour map, such as 'Blues'"
        )
    name = palette if palette in colormaps else spellings[palette.lower()]
    return [to_hex(color) for color in colormaps[name](shades)]


def _color(given: Any) -> str:
    if not (isinstance(given, str) and is_color_like(given)):
        raise crimedb.InputError(f"colors holds {given!r}; give one such as '#d7191c' or 'tan'")
    return to_hex(given)
