"""Kernel density on a lattice: points are shared among their four nodes, then smoothed by FFT."""

import functools
import math
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

import crimedb
from crimedb import Numbers

MOST_NODES = 25_000_000
# With this many nodes to a quartic kernel's radius, one point's density errs by 1% of its peak.
NODES_PER_RADIUS = 10
# A quartic kernel spreads as much as a Gaussian one whose standard deviation is this much smaller.
RADIUS_PER_SD = 8**0.5
GAUSSIAN_REACH = 5
FFT_NOISE = 1e-13
MOST_BLOCKS = 8
BATCH = 256
STRIP = 96


@dataclass(frozen=True)
class Kernel:
    name: str
    bandwidth: float

    @classmethod
    def by_rule(cls, name: str, x: Numbers, y: Numbers, weight: Numbers | None) -> "Kernel":
        """Silverman's rule of thumb on the smaller of two measures of spread."""
        squares = sum((each - np.average(each, weights=weight)) ** 2 for each in (x, y))
        median = np.quantile(squares, 0.5, weights=weight, method="inverted_cdf")
        spread = math.sqrt(min(np.average(squares, weights=weight), median / math.log(2)))
        n = len(x) if weight is None else weight.sum() ** 2 / (weight**2).sum()
        radius = 0.9 * spread * n**-0.2
        if radius < 1e-3:
            raise crimedb.CannotAnalyzeError(
                "most points are at one place, so they suggest no bandwidth; give one in metres"
            )
        return cls(name, float(f"{radius if name == 'quartic' else radius / RADIUS_PER_SD:.2g}"))

    @property
    def radius(self) -> float:
        """That of the quartic kernel that smooths as much."""
        return self.bandwidth * (1 if self.name == "quartic" else RADIUS_PER_SD)

    @property
    def reach(self) -> float:
        return self.bandwidth * (1 if self.name == "quartic" else GAUSSIAN_REACH)

    @property
    def usual_cell_size(self) -> float:
        return float(f"{self.radius / 5:.1g}")

    def sampled(self, step: float) -> Numbers:
        """Shares that add up to 1, on a square of nodes around the centre."""
        half = int(self.reach / step)
        along = (np.arange(-half, half + 1) * step / self.bandwidth) ** 2
        squares = np.add.outer(along, along)
        height = np.maximum(1 - squares, 0) ** 2 if self.name == "quartic" else np.exp(-squares / 2)
        return np.asarray(height / height.sum())


class Lattice:
    """Cells with edges at multiples of their size, and finer nodes that include their centres."""

    def __init__(self, bounds: Numbers, cell_size: float, kernel: Kernel) -> None:
        self.kernel, self.cell_size = kernel, cell_size
        self.fineness = max(1, math.ceil(NODES_PER_RADIUS * cell_size / kernel.radius - 1e-9))
        self.step = cell_size / self.fineness
        first, last = np.floor(bounds[:2] / cell_size), np.ceil(bounds[2:] / cell_size)
        cells = np.maximum(last - first, 1)
        # Nodes reach past the outer centres to the cells' edges.
        self.margin = self.fineness // 2 + 1
        nodes = (cells - 1) * self.fineness + 1 + 2 * self.margin
        crimedb.check_limit(
            (nodes + kernel.reach / self.step).prod(),
            MOST_NODES,
            f"nodes for an area of {cells[0] * cell_size:,.0f} by {cells[1] * cell_size:,.0f} m",
            "leave out stray points or give a boundary, or raise bandwidth and cell_size",
        )
        self.columns, self.rows = (int(each) for each in cells)
        self.shape = int(nodes[1]), int(nodes[0])
        self.corner = first * cell_size
        self.origin = self.corner + cell_size / 2 - self.margin * self.step

    def edges(self) -> tuple[Numbers, Numbers]:
        across, up = (np.arange(count + 1) * self.cell_size for count in (self.columns, self.rows))
        return self.corner[0] + across, self.corner[1] + up

    def centres(self) -> tuple[Numbers, Numbers]:
        """Row by row from the south-west, as all values for cells are."""
        x, y = (each[:-1] + self.cell_size / 2 for each in self.edges())
        return np.tile(x, self.rows), np.repeat(y, self.columns)

    def nodes(self) -> tuple[Numbers, Numbers]:
        """The x of each column and the y of each row, shaped to broadcast."""
        rows, columns = np.ogrid[: self.shape[0], : self.shape[1]]
        return self.origin[0] + columns * self.step, self.origin[1] + rows * self.step

    def density(self, x: Numbers, y: Numbers, weight: Numbers | None) -> Numbers:
        """Per km², at each cell's centre."""
        # Whole numbers of a tiny unit add up to the same in any order.
        unit = len(x) * (1 if weight is None else float(weight.max())) / 2**62
        west, south = self.origin

        def mass_of(rows: slice) -> crimedb.Integers:
            mass = np.zeros(self.shape, dtype=np.int64)
            weights = None if weight is None else weight[rows]
            _share_out(x[rows], y[rows], weights, 1 / unit, west, south, self.step, mass)
            return mass

        # Each block has a lattice of its own, so it must hold more points than that has nodes.
        size = max(2 * math.prod(self.shape), len(x) // MOST_BLOCKS + 1)
        mass = functools.reduce(operator.iadd, crimedb.parallel_map(mass_of, _blocks(len(x), size)))
        return self.smoothed(mass, unit * 1e6 / self.step**2)

    def peak(self) -> float:
        """The density at a lone point."""
        return float(self._stamp.max() * 1e6 / self.step**2)

    def smoothed(self, on_nodes: Any, factor: float = 1) -> Numbers:
        """Convolve one axis at a time, in strips that fit the cache, and keep only the centres."""
        side = len(self._stamp)
        height, width = (fft.next_fast_len(max(n + side // 2, side), real=True) for n in self.shape)
        centres = slice(side // 2 + self.margin, None, self.fineness)
        stamp = fft.rfft(self._stamp * factor, width)
        waves = np.empty((len(on_nodes), width // 2 + 1), complex)
        values = np.empty((self.rows, self.columns))

        def into_waves(rows: slice) -> None:
            waves[rows] = fft.rfft(on_nodes[rows], width)

        def convolve(columns: slice) -> None:
            strip = fft.fft(waves[:, columns], height, axis=0)
            strip *= fft.fft(stamp[:, columns], height, axis=0)
            strip = fft.ifft(strip, axis=0, overwrite_x=True)
            waves[: self.rows, columns] = strip[centres][: self.rows]

        def out_of_waves(rows: slice) -> None:
            values[rows] = fft.irfft(waves[: self.rows][rows], width)[:, centres][:, : self.columns]

        crimedb.parallel_map(into_waves, _blocks(len(waves), STRIP))
        crimedb.parallel_map(convolve, _blocks(waves.shape[1], STRIP // 2))
        crimedb.parallel_map(out_of_waves, _blocks(self.rows, STRIP))
        values[values < FFT_NOISE * values.max()] = 0
        return values.ravel()

    @functools.cached_property
    def _stamp(self) -> Numbers:
        return self.kernel.sampled(self.step)


def _blocks(count: int, size: int) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


@crimedb.kernel
def _share_out(
    x: Numbers,
    y: Numbers,
    weight: Numbers | None,
    scale: float,
    west: float,
    south: float,
    step: float,
    mass: crimedb.Integers,
) -> None:
    """Two loops over each batch of points, since the first can then use vector instructions."""
    per_metre, width, nodes = 1 / step, mass.shape[1], mass.reshape(-1)
    corners, shares = np.empty(BATCH, np.int64), np.empty((4, BATCH), np.int64)
    for start in range(0, len(x), BATCH):
        xs, ys = x[start : start + BATCH], y[start : start + BATCH]
        for point in range(len(xs)):
            across, up = (xs[point] - west) * per_metre, (ys[point] - south) * per_metre
            column, row = np.floor(across), np.floor(up)
            whole = scale if weight is None else scale * weight[np.uint64(start + point)]
            upper, right = whole * (up - row), across - column
            corners[point] = int(row * width + column)
            shares[0, point] = int((whole - upper) * (1 - right))
            shares[1, point] = int((whole - upper) * right)
            shares[2, point] = int(upper * (1 - right))
            shares[3, point] = int(upper * right)
        for point in range(len(xs)):
            corner = corners[point]
            if 0 <= corner < len(nodes) - width - 1:
                nodes[corner] += shares[0, point]
                nodes[corner + 1] += shares[1, point]
                nodes[corner + width] += shares[2, point]
                nodes[corner + width + 1] += shares[3, point]
