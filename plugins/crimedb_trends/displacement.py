"""The weighted displacement difference."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

import crimedb

PAIRS = {"direct": ("treated", "control"), "displacement": ("buffer", "buffer control")}
ZONES = [zone for pair in PAIRS.values() for zone in pair]
# A control is no match when its count is this many times larger or smaller, and not by chance.
MISMATCH_RATIO, MISMATCH_Z = 1.5, 4
LEAST_PERIODS = 6


class Effects(crimedb.Summary):
    effect: crimedb.Texts
    estimate: crimedb.Numbers
    std_error: crimedb.Numbers
    ci_low: crimedb.Numbers
    ci_high: crimedb.Numbers
    p_value: crimedb.Numbers
    direction: crimedb.Texts
    dispersion: crimedb.Numbers
    n_before: crimedb.Integers
    n_after: crimedb.Integers
    n_control_before: crimedb.Integers
    n_control_after: crimedb.Integers
    n_dropped: int


@dataclass(frozen=True)
class Effect:
    """`gaps` is each period's count less its control's, and `noise` its Poisson variance."""

    estimate: float
    variance: float
    gaps: crimedb.Numbers
    noise: crimedb.Numbers
    counts: crimedb.Numbers

    def __add__(self, other: "Effect") -> "Effect":
        return Effect(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    def dispersion(self, is_after: crimedb.Booleans) -> float:
        squares = sum(self.gaps[phase].var() * phase.sum() for phase in (is_after, ~is_after))
        return float(max(squares / (len(is_after) - 2) / self.noise.mean(), 1))


@crimedb.table_function
def displacement_test(
    source: crimedb.Table,
    zone: crimedb.Texts,
    after: crimedb.Booleans,
    count: Annotated[crimedb.Integers, crimedb.Range(at_least=0)],
    period: crimedb.Keys | None = None,
    scale_controls: bool | None = None,
    alpha: crimedb.Level = 0.05,
) -> Effects:
    """Estimate how many crimes an operation prevented, and how many it moved next door.

    The `direct` effect is the change in the treated zone less that in its control, `displacement`
    the same for the buffer, and `total` their sum: the weighted displacement difference (Wheeler
    and Ratcliffe 2018). Each is a number of crimes in the time after, and negative for a fall.

    Args:
        source: Counts by zone and time. Rows of one zone are added up.
        zone: `'treated'`, `'control'` and, if there is one, `'buffer'` and `'buffer control'`.
        after: Whether the row is from after the operation began.
        count: The number of incidents.
        period: The week or month of the row. With it the times before and after may differ in
            length, and the interval allows for overdispersion. Without it they must be equal.
        scale_controls: With true, a zone is expected to change by the same percentage as its
            control, and with false by the same number. By default it is the same number, and a
            control of a very different size is refused.
        alpha: The level of the label and of the interval.

    Example:
        WITH counts AS (FROM (VALUES
            ('treated', false, 120), ('treated', true, 70),
            ('control', false, 115), ('control', true, 118),
            ('buffer', false, 60), ('buffer', true, 66),
            ('buffer control', false, 64), ('buffer control', true, 61)) t(zone, after, crimes))
        FROM displacement_test(counts, zone, after, crimes)
    """
    from scipy import stats

    from crimedb_trends import count_tests, coverage

    codes, is_after = _periods(source, after, period)
    series = _series(source, zone, count, codes, after)
    totals = np.bincount(codes, count)
    is_stray = (totals < coverage.THIN * np.median(totals)) & (len(totals) >= LEAST_PERIODS)
    if is_stray.any() and set(is_after[~is_stray]) == {False, True}:
        crimedb.note(f"Periods left out as strays, nearly empty in all zones: {is_stray.sum():,}.")
        series, is_after = {name: s[~is_stray] for name, s in series.items()}, is_after[~is_stray]
    effects = {
        name: _effect(pair, series, is_after, scale_controls)
        for name, pair in PAIRS.items()
        if pair[0] in series
    }
    first, *others = effects.values()
    effects["total"] = sum(others, first)
    estimate, variance, counts = (
        np.array([getattr(effect, name) for effect in effects.values()])
        for name in ("estimate", "variance", "counts")
    )
    if len(is_after) >= LEAST_PERIODS:
        law = stats.t(len(is_after) - 2)
        dispersion = np.array([effect.dispersion(is_after) for effect in effects.values()])
    else:
        law, dispersion = stats.norm(), np.ones(len(effects))
        crimedb.note(
            f"The interval assumes Poisson counts. Give period, with {LEAST_PERIODS} or more, to "
            "allow for overdispersion."
        )
    error = np.sqrt(variance * dispersion)
    margin, p_value = law.isf(alpha / 2) * error, 2 * law.sf(np.abs(estimate) / error)
    return Effects(
        effect=np.array(list(effects), dtype=object),
        estimate=estimate,
        std_error=error,
        ci_low=estimate - margin,
        ci_high=estimate + margin,
        p_value=p_value,
        direction=count_tests.verdicts(p_value, alpha, estimate > 0, "up", "down"),
        dispersion=dispersion,
        n_before=counts[:, 0],
        n_after=counts[:, 1],
        n_control_before=counts[:, 2],
        n_control_after=counts[:, 3],
        n_dropped=source.n_dropped,
    )


def _periods(
    source: crimedb.Table, after: crimedb.Booleans, period: Any
) -> tuple[crimedb.Integers, crimedb.Booleans]:
    """Each row's period, and whether each period is after."""
    keys = after if period is None else period.to_numpy(zero_copy_only=False)
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    if (is_split := after != after[first][codes]).any():
        raise crimedb.InputError(
            f"a period is both before and after in {source.describe(is_split)}; leave out the "
            "period in which the operation began"
        )
    return codes, after[first]


def _series(
    source: crimedb.Table,
    zone: crimedb.Texts,
    count: crimedb.Integers,
    codes: crimedb.Integers,
    after: crimedb.Booleans,
) -> dict[str, crimedb.Numbers]:
    """Each zone's count in each period."""
    plain = {name: " ".join(name.lower().replace("_", " ").split()) for name in set(zone)}
    names = np.array(list(map(plain.get, zone)))
    if (is_unknown := ~np.isin(names, ZONES)).any():
        raise crimedb.InputError(
            f"zone is {zone[is_unknown][0]!r} in {source.describe(zone == zone[is_unknown][0])}; "
            f"make it one of {', '.join(map(repr, ZONES))}, or NULL to leave the row out"
        )
    series = {}
    for name in ZONES if np.isin(names, PAIRS["displacement"]).any() else PAIRS["direct"]:
        rows = names == name
        for phase, word in (~after, "before"), (after, "after"):
            if not (rows & phase).any():
                raise crimedb.CannotAnalyzeError(
                    f"the zone {name!r} has no row {word} the operation; add it, with a count of 0 "
                    "if it had no incident"
                )
        series[name] = np.bincount(codes[rows], count[rows], codes.max() + 1).astype(float)
    return series


def _effect(
    pair: tuple[str, str],
    series: dict[str, crimedb.Numbers],
    is_after: crimedb.Booleans,
    scales: bool | None,
) -> Effect:
    own, control = (series[zone] for zone in pair)
    counts = np.array([s[phase].sum() for s in (own, control) for phase in (~is_after, is_after)])
    before, after, control_before, control_after = counts
    if not counts.any() or (scales and not (before and control_before and control_after)):
        raise crimedb.CannotAnalyzeError(
            f"the zones {pair[0]!r} and {pair[1]!r} have too few incidents to compare; take a "
            "longer time or more offences"
        )
    if scales:
        expected, size = before * control_after / control_before, own.sum() / control.sum()
        variance = after + expected**2 * (1 / before + 1 / control_before + 1 / control_after)
    else:
        smaller, larger = sorted([before, control_before])
        is_unlike = larger - smaller > MISMATCH_Z * np.sqrt(larger + smaller)
        if scales is None and is_unlike and larger > MISMATCH_RATIO * smaller:
            raise crimedb.CannotAnalyzeError(
                f"{pair[0]!r} had {before:,.0f} incidents before and {pair[1]!r} "
                f"{control_before:,.0f}, so a trend in both would pass for an effect; add "
                "scale_controls := true, or choose a control of the same size"
            )
        lengths, size = is_after.sum() / (~is_after).sum(), 1.0
        expected = control_after + lengths * (before - control_before)
        variance = after + control_after + lengths**2 * (before + control_before)
    return Effect(after - expected, variance, own - size * control, own + size**2 * control, counts)
