"""Judge one group's tallies."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import binom

import crimedb
from crimedb_audit.tallies import COLUMNS, EXAMPLES, LONGEST_YEARS

Tallies = dict[str, list[dict[str, Any]]]

# A heap must be both large and beyond chance.
HEAP_RATIO = 1.3
HEAP_P_VALUE = 0.001
# A month with under this share of the usual count is thin, where the usual count is large enough.
THIN_SHARE = 0.25
LEAST_FOR_THIN = 20
LEAST_FOR_MISSING = 8
PLACEHOLDER_SHARE = 0.9
LEAST_REPEATS = 10
CROWDED_SHARE = 0.25
LEAST_CROWD = 50

# What every row that a tally counts is guilty of, and the column without which it says nothing.
PLAIN = {
    "duplicate_id": ("incident_id", "These are further copies of an id; keep one row for each."),
    "possible_duplicate": (
        "geom",
        "These repeat another row's offence, minute and place; they may be its further victims.",
    ),
    "missing_location": ("geom", "These have no location, so maps and counts by area omit them."),
    "far_points": ("geom", "These lie far from all the rest, and stretch any grid or map."),
    "missing_date": ("occurred_at", "These have no date of occurrence that could be read."),
    "month_only": ("flags", "Only the month is known, so days and hours can't be analysed."),
    "unreadable_value": (
        "flags",
        "A value is unreadable or impossible; extra.unread has its text.",
    ),
    "reported_before_occurred": ("reported_at", "These were reported before they occurred."),
    "ends_before_start": ("occurred_until", "These end before they begin."),
    "impossible_delay": (
        "reported_at",
        f"These were reported over {LONGEST_YEARS} years later; the year is likely mistyped.",
    ),
}


@dataclass(frozen=True)
class Finding:
    name: str
    count: int
    share: float
    examples: list[str]
    detail: str


def of(table: Any) -> list[Finding]:
    tallies: Tallies = defaultdict(list)
    for row in table.to_pylist():
        tallies[row["tally"]].append(row | {key: int(row[key] or 0) for key in ("n", "size")})
    present = set(tallies["columns"][0]["examples"])
    if not present & {"incident_id", "occurred_at", "geom"}:
        raise crimedb.InputError(
            f"source needs some of the columns {', '.join(COLUMNS)}; read it with read_incidents, "
            "or rename its columns"
        )
    found = [
        _of_rows(tallies, name, detail)
        for name, (column, detail) in PLAIN.items()
        if column in present and _count(tallies, name)
    ]
    return [*found, *_placeholders(tallies), *_heaps(tallies), *_gaps(tallies)]


def _count(tallies: Tallies, name: str) -> int:
    return sum(row["n"] for row in tallies[name])


def _of_rows(tallies: Tallies, name: str, detail: str) -> Finding:
    [row] = tallies[name]
    return Finding(
        name, row["n"], row["n"] / _count(tallies, "rows"), row["examples"] or [], detail
    )


def _placeholders(tallies: Tallies) -> Iterator[Finding]:
    """Forces move sensitive offences to the station house, and unknown addresses to one spot."""
    by_offence = defaultdict(list)
    for row in tallies["area_offence"]:
        by_offence[row["offence"] or "any offence"].append(row)
    moved = []
    for offence, areas in by_offence.items():
        # An area's first row says nothing: it is always at the area's commonest point.
        repeats, chances = (sum(row[key] - 1 for row in areas) for key in ("n", "size"))
        if repeats >= max(LEAST_REPEATS, PLACEHOLDER_SHARE * chances):
            count = sum(row["n"] for row in areas)
            moved.append((count, f"{offence}: {count:,} rows at {len(areas):,} points"))
    detail = "These offences lie at one point in each area, so use their area and not their point."
    yield from _largest(tallies, "placeholder_points", moved, detail)
    crowded = [
        (
            row["n"],
            f"{row['examples'][0]}: {row['n']:,} of {row['size']:,} in {row['area'] or 'all'}",
        )
        for row in tallies["area"]
        if row["n"] >= max(LEAST_CROWD, CROWDED_SHARE * row["size"])
    ]
    if sum(count for count, _ in crowded) > sum(count for count, _ in moved):
        detail = "One point holds much of its area's crime; check that it is not a default address."
        yield from _largest(tallies, "crowded_points", crowded, detail)


def _largest(
    tallies: Tallies, name: str, parts: list[tuple[int, str]], detail: str
) -> Iterator[Finding]:
    if count := sum(size for size, _ in parts):
        examples = [text for _, text in sorted(parts, reverse=True)[:EXAMPLES]]
        yield Finding(name, count, count / _count(tallies, "rows"), examples, detail)


def _heaps(tallies: Tallies) -> Iterator[Finding]:
    if not (_count(tallies, "dated") and tallies["calendar"]):
        return
    [calendar] = tallies["calendar"]
    # An extract of a few days has more or fewer firsts than a year has.
    first, last = (np.datetime64(calendar[end]) for end in ("first_day", "last_day"))
    span = np.arange(first, last + np.timedelta64(1, "D"))
    firsts = np.mean(span == span.astype("datetime64[M]")) if len(span) > 1 else 0
    # People round to the hour, so a placeholder must stand out from the other hours.
    has_times = _count(tallies, "heaped_at_midnight") < _count(tallies, "timed")
    for name, size, chance, excess in (
        ("heaped_on_first", _count(tallies, "dated"), max(firsts, 12 / 365), HEAP_RATIO),
        ("heaped_at_noon", _count(tallies, "on_the_hour"), 1 / 24, HEAP_RATIO**2),
        ("heaped_at_midnight", _count(tallies, "near_the_hour") * has_times, 1 / 24, HEAP_RATIO**2),
    ):
        count, expected = _count(tallies, name), size * chance
        if size and count > excess * expected and binom.sf(count - 1, size, chance) < HEAP_P_VALUE:
            detail = f"About {expected:,.0f} were to be expected; the rest may stand for 'unknown'."
            yield _of_rows(tallies, name, detail)


def _gaps(tallies: Tallies) -> Iterator[Finding]:
    """Months between the first and last of the usual size. Stray old dates don't widen that."""
    if not tallies["calendar"]:
        return
    [calendar] = tallies["calendar"]
    months = np.array(calendar["months"], "datetime64[M]")
    counts = np.bincount((months - months.min()).astype(int), calendar["monthly"])
    usual = np.quantile(counts, 0.5, weights=counts, method="inverted_cdf")
    full = np.flatnonzero(counts >= THIN_SHARE * usual)
    span = np.arange(full[0], full[-1] + 1)
    is_thin = (counts[span] > 0) & ~np.isin(span, full)
    for name, least, lacks, cause in (
        ("missing_months", LEAST_FOR_MISSING, counts[span] == 0, "no incidents"),
        ("thin_months", LEAST_FOR_THIN, is_thin, "under a quarter as many"),
    ):
        if usual >= least and (count := int(lacks.sum())):
            examples = [str(month) for month in months.min() + span[lacks][:EXAMPLES]]
            detail = (
                f"A usual month has {usual:,.0f} rows and these have {cause}; check the export."
            )
            yield Finding(name, count, count / len(span), examples, detail)
