"""Summaries of delays that allow for the reports that an extract can't hold yet."""

import datetime
from typing import Annotated, Any, Literal

import numpy as np

import crimedb
from crimedb_delays.law import Floats, Law, scale_band, wilson
from crimedb_delays.tally import MAX_DAYS, Tally, tally_query

Days = Annotated[int, crimedb.Range(at_least=0, at_most=MAX_DAYS)]
Unit = Literal["day", "week", "month", "quarter", "year"]
# Shares that differ by less are equal but for rounding.
ROUNDING = 1e-12


class Basis(crimedb.Summary):
    n_since: int
    longest_delay: int | None
    since: datetime.date
    as_of: datetime.date

    last_columns = ("n_since", "longest_delay", "since", "as_of")


class Shares(Basis):
    within_days: crimedb.Integers
    n: int
    n_dropped: int
    observed_share: crimedb.Numbers
    share: crimedb.Numbers
    ci_low: crimedb.Numbers
    ci_high: crimedb.Numbers
    comparable_share: crimedb.Numbers
    comparable_low: crimedb.Numbers
    comparable_high: crimedb.Numbers


@crimedb.table_function(groups_share=True)
def delay_shares(
    source: crimedb.Relation,
    occurred: crimedb.Column,
    reported: crimedb.Column,
    within_days: list[Days] = [1, 30],  # noqa: B006 (it is only read)
    since: datetime.date | None = None,
    as_of: datetime.date | None = None,
) -> crimedb.Query[Shares]:
    """Estimate the share of crimes that are reported within some days.

    `observed_share` is the plain share of the `n` valid rows. An extract lacks the late reports of
    recent crimes, so that is too high. `share` corrects it (Lynden-Bell), from the `n_since` crimes
    that occurred from `since` on, with a 95% interval. It is a share of the crimes that are
    reported within `longest_delay`, the longest delay that these rows could show.

    That delay differs between groups such as months, so compare groups by `comparable_share`, which
    takes the delays that a group can't show from the whole input. Groups made from the report date
    get no `share`, since their late reports are in other groups.

    Args:
        source: One row for each reported crime.
        occurred: When it happened.
        reported: When it was reported.
        within_days: The delays, in calendar days. 0 is the same day.
        since: The first day whose crimes the extract holds from their start. By default the first
            report date in the whole input, but for strays.
        as_of: The day of the extract. By default the last report date, likewise.

    Example:
        WITH reports AS (FROM demo_data('simulated_reports'))
        FROM delay_shares(reports, occurred_at, reported_at)
    """
    within = np.array(_listed("within_days", within_days))

    def finish(tally: Tally) -> Shares:
        own, comparable = np.full((2, 3, len(within)), np.nan)
        observed = _cumulative(tally)
        observed = observed[np.minimum(within, len(observed) - 1)]
        if since is None and _is_one_day(tally):
            own = comparable = wilson(observed, np.full(len(within), tally.observed.sum()))
        elif law := _law(tally):
            is_long, is_cut = within >= law.longest, within < law.gap
            at, known = np.minimum(within, law.longest), ~(is_long | is_cut)
            own[:, known] = law.band()[:, at[known]]
            if tally.whole_share > 0 and np.isfinite(tally.whole_variance):
                comparable = scale_band(own, tally.whole_share, tally.whole_variance)
            _note_condition(law, known)
            crimedb.note(
                f"No share: these crimes are at most {law.longest:,} days old at as_of, so a "
                "longer delay can't show. If the extract was made later, give as_of.",
                is_long,
            )
            _note_gap(law, is_cut)
            crimedb.note(
                "The correction rests on very few old crimes. If the extract really begins after "
                f"{tally.since}, give since.",
                known & (law.variance[at] > 0.1) & (np.cumsum(tally.delays)[at] > 30),
            )
            if tally.whole_share < 0.99:
                crimedb.note("This group can't show all delays: compare by comparable_share.")
        return Shares(
            within_days=within,
            n=int(tally.observed.sum()),
            n_dropped=tally.n_dropped,
            observed_share=observed,
            **dict(zip(("share", "ci_low", "ci_high"), own, strict=True)),
            comparable_share=comparable[0],
            comparable_low=comparable[1],
            comparable_high=comparable[2],
            **_basis(tally),
        )

    return tally_query(source, occurred, reported, since, as_of, finish)


class Quantiles(Basis):
    quantile: crimedb.Numbers
    n: int
    n_dropped: int
    observed_days: crimedb.Integers
    days: crimedb.Integers
    ci_low: crimedb.Integers
    ci_high: crimedb.Integers


@crimedb.table_function(groups_share=True)
def delay_quantiles(
    source: crimedb.Relation,
    occurred: crimedb.Column,
    reported: crimedb.Column,
    quantiles: list[crimedb.Level] = [0.5, 0.75, 0.9],  # noqa: B006 (it is only read)
    since: datetime.date | None = None,
    as_of: datetime.date | None = None,
) -> crimedb.Query[Quantiles]:
    """Estimate the median delay, and other quantiles.

    `days` is the shortest delay at which the `share` of `delay_shares` reaches the quantile, with a
    95% interval. `observed_days` is the same without the correction.

    Args:
        source: One row for each reported crime.
        occurred: When it happened.
        reported: When it was reported.
        quantiles: Between 0 and 1.
        since: As in `delay_shares`.
        as_of: As in `delay_shares`.

    Example:
        WITH reports AS (FROM demo_data('simulated_reports'))
        FROM delay_quantiles(reports, occurred_at, reported_at)
    """
    levels = np.array(_listed("quantiles", quantiles))

    def reach(curve: Floats) -> Any:
        days = np.searchsorted(np.maximum.accumulate(curve), levels - ROUNDING)
        return np.minimum(days, len(curve) - 1)

    def invert(band: Floats) -> list[Any]:
        share, least, most = band
        # Where few crimes are at risk the band is wide, but a share can't fall as days pass.
        return [reach(share), reach(np.minimum.accumulate(most[::-1])[::-1]), reach(least)]

    def finish(tally: Tally) -> Quantiles:
        days = low = high = np.full(len(levels), np.nan)
        observed = _cumulative(tally)
        if since is None and _is_one_day(tally):
            days, low, high = invert(wilson(observed, np.full(len(observed), tally.observed.sum())))
        elif law := _law(tally):
            is_cut = np.full(len(levels), law.gap > 0)
            days, low, high = np.where(is_cut, np.nan, invert(law.band()))
            _note_condition(law, ~is_cut)
            _note_gap(law, is_cut)
        return Quantiles(
            quantile=levels,
            n=int(tally.observed.sum()),
            n_dropped=tally.n_dropped,
            observed_days=reach(observed),
            days=days,
            ci_low=low,
            ci_high=high,
            **_basis(tally),
        )

    return tally_query(source, occurred, reported, since, as_of, finish)


class Nowcast(Basis):
    period_start: crimedb.Dates
    reported_so_far: crimedb.Integers
    expected_total: crimedb.Numbers
    ci_low: crimedb.Numbers
    ci_high: crimedb.Numbers
    days_covered: crimedb.Integers
    is_whole: crimedb.Booleans
    n_dropped: int


@crimedb.table_function(groups_share=True)
def delay_nowcast(
    source: crimedb.Relation,
    occurred: crimedb.Column,
    reported: crimedb.Column,
    unit: Unit = "week",
    since: datetime.date | None = None,
    as_of: datetime.date | None = None,
) -> crimedb.Query[Nowcast]:
    """Estimate how many crimes each period will have once the late reports are in.

    There is a row for each period from `since` to `as_of`. If `as_of` is not given and the extract
    was cut by occurrence date, they end with its last crime. `expected_total` counts the reports
    that come within `longest_delay`, with a 95% prediction interval. The first and last periods may
    be cut short: see `is_whole` and `days_covered`. Days still ahead are not forecast.

    Args:
        source: One row for each reported crime.
        occurred: When it happened.
        reported: When it was reported.
        unit: The periods. Weeks begin on Monday.
        since: As in `delay_shares`.
        as_of: As in `delay_shares`. Reports after it are left out, so an earlier day replays what
            was known then.

    Example:
        WITH reports AS (FROM demo_data('simulated_reports'))
        FROM delay_nowcast(reports, occurred_at, reported_at, unit := 'month')
    """

    def finish(tally: Tally) -> Nowcast:
        from crimedb_delays.nowcast import Periods, like_the_late, still_to_come

        is_one_day = since is None and _is_one_day(tally)
        if not is_one_day and (obstacle := _obstacle(tally)):
            raise crimedb.CannotAnalyzeError(obstacle)
        span = (tally.as_of - tally.since).days + 1
        crimedb.check_limit(span, MAX_DAYS, "days of history", "correct since or as_of")
        periods = Periods.between(tally.since, as_of or tally.until, tally.as_of, unit)
        counts = np.pad(tally.ages, (0, span - len(tally.ages)))
        so_far = periods.total(counts)
        if is_one_day:
            to_come = like_the_late(tally.observed[1:].sum())
        else:
            law = Law.estimate(tally.delays, tally.ages)
            to_come = still_to_come(law, counts, periods.of_age, tally.whole_longest)[:, ::-1]
            if law.gap:
                crimedb.note(
                    f"Too few crimes show how common a delay of {law.gap:,} days is, so the total "
                    "may be too low."
                )

        crimedb.note("The data covers only a part of this period.", ~periods.is_whole)
        crimedb.note("No estimate: no crime was ever reported this soon.", np.isnan(to_come[0]))
        crimedb.note(
            "No crime in the input is this recent; check that the extract covers this period.",
            periods.starts > np.datetime64(tally.until),
        )
        return Nowcast(
            period_start=periods.starts,
            reported_so_far=so_far,
            expected_total=so_far + to_come[0],
            ci_low=so_far + to_come[1],
            ci_high=so_far + to_come[2],
            days_covered=periods.total(np.ones_like(counts)),
            is_whole=periods.is_whole,
            n_dropped=tally.n_dropped,
            **_basis(tally),
        )

    return tally_query(source, occurred, reported, since, as_of, finish)


def _listed(name: str, values: list[Any]) -> list[Any]:
    if not values:
        raise crimedb.InputError(f"{name} is an empty list; give at least one value")
    return sorted(set(values))


def _cumulative(tally: Tally) -> Floats:
    return np.cumsum(tally.observed) / float(tally.observed.sum())


def _basis(tally: Tally) -> dict[str, Any]:
    return {
        "n_since": int(tally.ages.sum()),
        "longest_delay": len(tally.ages) - 1 if len(tally.ages) else None,
        "since": tally.since,
        "as_of": tally.as_of,
    }


def _obstacle(tally: Tally) -> str | None:
    """Why the correction can't be made."""
    if tally.is_cohort:
        return (
            "this group is made from the report date, so the late reports of its crimes are in "
            "other groups; group by the date of the crime"
        )
    if tally.is_by_crime_day and tally.since == tally.as_of:
        return "in one day's reports the date of a crime fixes its delay; use a longer extract"
    if not len(tally.ages):
        return f"no crime occurred from since ({tally.since}) on; give an earlier since"
    return None


def _is_one_day(tally: Tally) -> bool:
    """Whether these are a single day's reports, in which every delay can show."""
    # Within one day's reports, the day of a crime is its delay.
    is_by_date = tally.is_cohort or tally.is_by_crime_day
    is_one_day = tally.since == tally.as_of and tally.whole_has_late and not is_by_date
    if is_one_day:
        crimedb.note(
            "Among one day's reports. Those of earlier crimes stand in for the ones still to come."
        )
    return is_one_day


def _law(tally: Tally) -> Law | None:
    if obstacle := _obstacle(tally):
        crimedb.note(f"Not corrected: {obstacle}.")
        return None
    return Law.estimate(tally.delays, tally.ages)


def _note_condition(law: Law, rows: Any) -> None:
    crimedb.note(
        f"Among crimes reported within {law.longest:,} days, the longest observable delay.", rows
    )


def _note_gap(law: Law, rows: Any) -> None:
    crimedb.note(
        f"Not corrected: no crime that is {law.gap:,} days old was reported sooner than that, so "
        "nothing shows how common such a delay is. Use larger groups, or a later since.",
        rows,
    )
