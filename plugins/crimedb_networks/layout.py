"""Place a directed graph in columns from left to right, after Sugiyama, Tagawa and Toda."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from crimedb_networks.graphs import components, parents_first

Edge = tuple[int, int]
SWEEPS = 12
# The room for an edge that passes through a column, where a node's own height is about 1.
LANE = 0.35


class Layout:
    """The nodes keep their numbers, and the points where edges cross a column follow them.

    Attributes:
        columns: Each node's or point's column.
        heights: Its distance from the top.
        routes: For each edge, the nodes and points along it.
    """

    def __init__(self, sizes: Sequence[float], edges: Sequence[Edge]) -> None:
        self.columns = _columns(len(sizes), edges)
        self.routes = []
        for parent, child in edges:
            crossed, first = range(self.columns[parent] + 1, self.columns[child]), len(self.columns)
            self.columns += crossed
            self.routes.append([parent, *range(first, len(self.columns)), child])
        self._sizes = np.array([*sizes, *[LANE] * (len(self.columns) - len(sizes))])
        self._left: list[list[int]] = [[] for _ in self.columns]
        self._right: list[list[int]] = [[] for _ in self.columns]
        for route in self.routes:
            for one, other in itertools.pairwise(route):
                self._right[one].append(other)
                self._left[other].append(one)
        self.heights, top = np.zeros(len(self.columns)), 0.0
        for part in sorted(components(self.routes), key=len, reverse=True):
            nodes = sorted(part)
            self._arrange(nodes)
            self.heights[nodes] += top - (self.heights - self._sizes / 2)[nodes].min()
            top = (self.heights + self._sizes / 2)[nodes].max() + LANE

    def _arrange(self, nodes: list[int]) -> None:
        """Sweep to and fro, drawing each node level with its neighbours. Keep the tidiest."""
        by_column = sorted(nodes, key=self.columns.__getitem__)
        stacks = [list(each) for _, each in itertools.groupby(by_column, self.columns.__getitem__)]
        both = [left + right for left, right in zip(self._left, self._right, strict=True)]
        tries = []
        for sweep in range(SWEEPS):
            for stack in stacks[:: -1 if sweep % 2 else 1]:
                self._settle(stack, self._right if sweep % 2 else self._left)
            for stack in stacks + stacks[::-1]:
                self._settle(stack, both)
            tries.append((sum(map(self._crossings, stacks)), self.heights[nodes]))
        self.heights[nodes] = min(reversed(tries), key=lambda each: each[0])[1]

    def _settle(self, stack: list[int], neighbors: list[list[int]]) -> None:
        wanted = {node: self.heights[neighbors[node] or [node]].mean() for node in stack}
        stack.sort(key=wanted.__getitem__)
        packed = np.cumsum(self._sizes[stack]) - self._sizes[stack] / 2
        slack = isotonic_regression([wanted[node] for node in stack] - packed).x
        self.heights[stack] = packed + slack

    def _crossings(self, stack: list[int]) -> int:
        ends = [(node, other) for node in stack for other in self._right[node]]
        left, right = self.heights[np.array(ends, dtype=int).reshape(-1, 2).T]
        return int(np.count_nonzero((left[:, None] < left) & (right[:, None] > right)))


def _columns(count: int, edges: Sequence[Edge]) -> list[int]:
    """As far left as its parents allow, unless a node has more edges to shorten on its right."""
    parents = [[parent for parent, child in edges if child == node] for node in range(count)]
    columns, order = [0] * count, parents_first(parents)
    for node in order:
        columns[node] = max((columns[parent] + 1 for parent in parents[node]), default=0)
    for node in reversed(order):
        children = [child for parent, child in edges if parent == node]
        if len(children) > len(parents[node]):
            columns[node] = min(columns[child] for child in children) - 1
    return columns
