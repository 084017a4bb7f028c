"""The chart of `sfa_profile`."""

from typing import Any

import numpy as np

import crimedb

# Further below the best fit than this, the curve would flatten all that matters.
DEPTH = 15


def draw(canvas: crimedb.Canvas, rows: Any) -> None:
    axes, color = canvas.axes, canvas.colors[0]
    rows = rows.sort_by("x")
    share, loglik, cutoff = (np.asarray(rows[name], dtype=float) for name in ("x", "y", "low"))
    best = loglik.max()
    percent, height, line = 100 * share, loglik - best, cutoff[0] - best
    floor = min(-DEPTH, 2 * line)
    axes.fill_between(
        percent, line, height, where=height >= line, interpolate=True, color=color, alpha=0.25, lw=0
    )
    axes.plot(percent, height, color=color, lw=1.8)
    axes.axhline(line, color="grey", lw=0.8, ls="--")
    axes.annotate("95% interval above this line", (99, line), ha="right", va="bottom", color="grey")
    shown = height >= floor
    dots = axes.scatter(percent[shown], height[shown], 12, color, lw=0, zorder=3)
    pairs = zip(share[shown], loglik[shown], strict=True)
    canvas.tooltips(dots, [f"{x:.1%} unreported\nLog-likelihood: {y:,.2f}" for x, y in pairs])
    axes.set(xlim=(0, 100), ylim=(floor, max(line, 0) - floor / 20))
    axes.set(xlabel="Mean share unreported, %", ylabel="Log-likelihood, less the highest")


PROFILE = crimedb.Picture(
    "likelihood_profile",
    "The rows of sfa_profile: how well each level of under-reporting fits.",
    draw,
    ["x", "y", "low"],
    defaults={"x": "mean_unreported", "y": "loglik", "low": "cutoff"},
    shares_axes=False,
)
