"""What one incident's dates say."""

import datetime
import functools
from typing import Annotated, Any

import numpy as np

import crimedb

FEATURES = (
    "STRUCT(weekday VARCHAR, weekend BOOLEAN, season VARCHAR, public_holiday BOOLEAN, "
    "holiday VARCHAR, special_day VARCHAR, first_or_15th BOOLEAN)"
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
SEASONS = ("winter", "spring", "summer", "autumn")
SPECIAL_DAYS = {
    (2, 14): "Valentine's Day",
    (3, 17): "Saint Patrick's Day",
    (10, 31): "Halloween",
    (12, 24): "Christmas Eve",
    (12, 31): "New Year's Eve",
}
# Countries and territories where most people live south of the equator.
SOUTHERN = (
    "AO AQ AR AS AU BI BO BR BV BW CC CD CG CK CL CX EC FJ FK GS HM ID IO KE KM LS MG MU MW MZ NA "
    "NC NF NR NU NZ PE PF PG PN PY RE RW SB SC SH SZ TF TK TL TO TV TZ UY VU WF WS YT ZA ZM ZW"
)


@crimedb.scalar_function
def reporting_delay(occurred: crimedb.Dates, reported: crimedb.Dates) -> crimedb.Integers:
    """Count the calendar days from a crime to its report.

    A report on the same day gives 0, and one just after midnight 1. A report that is dated before
    its crime gives a negative number.

    Args:
        occurred: When the crime happened.
        reported: When it was reported.

    Example:
        SELECT reporting_delay(occurred_at, reported_at) FROM demo_data('simulated_reports')
    """
    return (reported - occurred).astype(np.int64)


@crimedb.scalar_function
def calendar_features(
    date: crimedb.Dates, country: crimedb.Texts
) -> Annotated[Any, crimedb.SqlType(FEATURES)]:
    """Describe a day: weekend, season, public holiday, and days such as Halloween.

    The struct holds `weekday`; `weekend`, by the country's own week; `season`, by whole months and
    the country's hemisphere; `public_holiday` and its name in `holiday`; `special_day` (Valentine's
    Day, Saint Patrick's Day, Halloween, Christmas Eve or New Year's Eve); and `first_or_15th`, the
    days that stand in for an unknown one. `public_holiday` is NULL in a year whose holidays are
    not known.

    Args:
        date: The day.
        country: An ISO 3166 code, with a subdivision if you like: `'US'`, `'US-NY'`, `'GB-ENG'`.

    Example:
        SELECT calendar_features(occurred_at, 'US') FROM demo_data('simulated_reports')
    """
    return [_describe(day, code) for day, code in zip(date.tolist(), country, strict=True)]


@functools.lru_cache(maxsize=50_000)
def _describe(day: datetime.date, code: str) -> dict[str, Any]:
    # NumPy gives a number for a year that Python's dates can't hold.
    if not isinstance(day, datetime.date):
        raise crimedb.InputError("date is outside the years 1 to 9999; filter those rows out")
    calendar = _calendar(code, day.year)
    is_known = calendar.start_year <= day.year <= calendar.end_year
    is_southern = calendar.country in SOUTHERN.split()
    return {
        "weekday": WEEKDAYS[day.weekday()],
        "weekend": calendar.is_weekend(day),
        "season": SEASONS[(day.month // 3 + 2 * is_southern) % 4],
        "public_holiday": day in calendar if is_known else None,
        "holiday": calendar.get(day),
        "special_day": SPECIAL_DAYS.get((day.month, day.day)),
        "first_or_15th": day.day in (1, 15),
    }


@functools.lru_cache(maxsize=1024)
def _calendar(code: str, year: int) -> Any:
    import holidays

    country, _, part = code.strip().upper().partition("-")
    if country not in holidays.list_supported_countries():
        raise crimedb.InputError(
            f"country {code!r} is not known; give an ISO 3166 code such as 'US' or 'US-NY'"
        )
    try:
        # A fixed language, or the names would follow the machine's locale.
        return holidays.country_holidays(country, part or None, year, False, language="en_US")
    except NotImplementedError:
        parts = ", ".join(holidays.list_supported_countries()[country]) or "none"
        raise crimedb.InputError(
            f"country {code!r} names an unknown subdivision; those of {country} are {parts}"
        ) from None
