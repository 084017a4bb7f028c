"""From counts by day to the rows of `period_change`. Days are numbered from 1 January 1970."""

import datetime
from typing import Any

import numpy as np
import pyarrow as pa

import crimedb
from crimedb_trends import count_tests, coverage, periods
from crimedb_trends.coverage import SUSPECT_GAP

Day = datetime.date | None


def find_ends(calendar: Any) -> Any:
    """A lookup that gives any row the whole input's first day, last whole day and last day."""
    day, known, size = (calendar[name].to_numpy() for name in ("day", "known", "size"))
    found = [0, 0, 0]
    if len(size):
        first, last = coverage.ends(known, size)[0], coverage.ends(day, size)[1]
        # Only what was known on the day itself, since the last day's later reports are to come.
        is_prompt = known <= day
        is_unfinished = coverage.is_unfinished(last, day[is_prompt], size[is_prompt], first)
        found = [first, last - is_unfinished, last]
    return lambda rows: pa.ListArray.from_arrays(
        np.arange(len(rows) + 1) * len(found), np.tile(found, len(rows))
    )


def _span(rows: Any, since: Day, as_of: Day) -> tuple[datetime.date, datetime.date]:
    """The days to work on: as given, or else as the data shows."""
    ends = [rows[name][0].as_py() for name in ("first", "last_whole", "last")]
    first, last_whole, last = np.array(ends, "datetime64[D]").tolist()
    days, sizes = rows["day"].to_numpy(), rows["size"].to_numpy()
    if as_of is None:
        if strays := sizes[days > np.datetime64(last)].sum():
            crimedb.note(
                f"The data ends on {last}. Stray incidents dated later are left out: {strays:,}. "
                "If their dates are right, give as_of."
            )
        if last_whole < last:
            crimedb.note(
                f"{last} has so few incidents that it seems unfinished, and is left out. If it is "
                "whole, give as_of."
            )
    elif as_of > last:
        recent = sizes[days > np.datetime64(last) - np.timedelta64(coverage.RECENT_DAYS, "D")].sum()
        if recent / coverage.RECENT_DAYS * (as_of - last).days >= SUSPECT_GAP:
            crimedb.note(
                f"The incidents stop on {last}, before as_of. If the data ends there, move as_of: "
                "the missing days look like a fall."
            )
    since, as_of = since or first, as_of or last_whole
    if since > as_of:
        raise crimedb.InputError(f"as_of ({as_of}) is before the data begins ({since}); move it")
    return since, as_of


def compare(
    rows: Any,
    days: list[int],
    year_to_date: bool,
    baseline: str,
    since: Day,
    as_of: Day,
    alpha: float,
) -> dict[str, Any]:
    whole = rows.drop_null()
    if not len(whole):
        raise crimedb.CannotAnalyzeError(
            "every row lacks occurred, reported, area or offence; leave out the one that is empty"
        )
    doubts_start = since is None
    since, as_of = _span(whole, since, as_of)
    codes, names = _series(whole)
    age, known_age = (
        (np.datetime64(as_of) - whole[name].to_numpy()).astype(int) for name in ("day", "known")
    )
    counts = periods.Counts(
        codes, age, known_age, whole["size"].to_numpy(), (as_of - since).days + 1
    )
    dates_seen = np.unique(whole["day"].to_numpy()[(age >= 0) & (age < counts.span)])
    if len(dates_seen) > 1 and (dates_seen == dates_seen.astype("datetime64[M]")).all():
        raise crimedb.CannotAnalyzeError(
            "every date is the 1st, so occurred holds months and days can't be compared; count by "
            "month and use control_bands"
        )
    chosen = [periods.last_days(length, baseline == "last year") for length in dict.fromkeys(days)]
    chosen += [periods.year_to_date(as_of)] * year_to_date
    parts = [periods.compare(counts, period, doubts_start, alpha) for period in chosen]
    columns = {name: np.column_stack([part[name] for part in parts]).ravel() for name in parts[0]}

    def for_each_series(values: list[Any]) -> Any:
        return np.tile(values, counts.series)

    def dates(ages: list[int]) -> Any:
        return np.datetime64(as_of) - for_each_series(ages)

    crimedb.note(
        "The earlier period starts before the data does, or only stray incidents are that old; if "
        "the data covers it, say so with since.",
        np.isnan(columns["previous"]),
    )
    crimedb.note(
        "The past is short, so the dispersion comes from shorter periods and may be too low.",
        columns.pop("is_short"),
    )
    totals = np.array([[part["current"].sum(), part["previous"].sum()] for part in parts])
    crimedb.note(
        "One of the two periods has no incident at all; check that the data covers it.",
        for_each_series(list((totals.min(axis=1) == 0) & (totals.max(axis=1) >= SUSPECT_GAP))),
    )
    p_adjusted = crimedb.stats.fdr(columns["p_value"])
    is_up = columns.pop("is_up")
    return dict(
        **{name: np.repeat(values, len(chosen)) for name, values in names.items()},
        **columns,
        period=for_each_series([period.name for period in chosen]),
        period_start=dates([period.length - 1 for period in chosen]),
        period_end=dates([0] * len(chosen)),
        previous_start=dates([period.reach - 1 for period in chosen]),
        previous_end=dates([period.shift for period in chosen]),
        change=columns["current"] - columns["previous"],
        p_adjusted=p_adjusted,
        direction=count_tests.verdicts(p_adjusted, alpha, is_up, "up", "down"),
        n_dropped=int(rows["size"].to_numpy().sum() - counts.sizes.sum()),
    )


def _series(rows: Any) -> tuple[crimedb.Integers, dict[str, Any]]:
    """Number the pairs of area and offence in their order, and name each."""
    (areas, area), (offences, offence) = (
        crimedb.encode(rows[name]) for name in ("area", "offence")
    )
    pairs, codes = np.unique(area * len(offences) + offence, return_inverse=True)
    area, offence = np.divmod(pairs, len(offences))

    def named(labels: Any) -> Any:
        return np.array([label or None for label in labels.to_pylist()], dtype=object)

    return codes, {"area": named(areas)[area], "offence": named(offences)[offence]}
