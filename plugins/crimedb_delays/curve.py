"""The chart of the share reported against the days that have passed."""

from typing import Any

import crimedb

TICKS = [0, 1, 3, 7, 14, 30, 90, 180, 365, 1000, 3650, 10_000]


def draw(canvas: crimedb.Canvas, rows: Any) -> None:
    from matplotlib.ticker import PercentFormatter

    rows = rows.sort_by("within_days")
    days, share, observed, low, high = (
        rows[name].to_numpy()
        for name in ("within_days", "share", "observed_share", "ci_low", "ci_high")
    )
    axes, color = canvas.axes, canvas.colors[0]
    axes.fill_between(days, low, high, color=color, alpha=0.2, lw=0, label="95% interval")
    axes.plot(days, share, color=color, label="Corrected")
    axes.plot(days, observed, color=canvas.colors[1], ls="--", label="As counted")
    canvas.tooltips(
        axes.scatter(days, share, 14 if len(days) <= 40 else 2, color),
        (
            f"Days: {day}\nCorrected: {corrected:.1%}\nAs counted: {plain:.1%}"
            for day, corrected, plain in zip(days, share, observed, strict=True)
        ),
    )
    longest = max(*canvas.all_rows["within_days"].to_pylist(), 1)
    ticks = [tick for tick in TICKS if tick <= longest]
    axes.set_xscale("symlog", linthresh=1, linscale=0.5)
    axes.set_xticks(ticks, map(str, ticks))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel="Days since the crime", ylabel="Reported by then", ylim=(0, 1.02))
    axes.legend()


DELAY_CURVE = crimedb.Picture(
    "delay_curve",
    "The share reported as the days pass, on the rows of delay_shares.",
    draw,
    columns=["within_days", "share", "observed_share", "ci_low", "ci_high"],
)
