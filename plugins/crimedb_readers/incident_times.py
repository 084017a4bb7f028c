"""SQL for an incident's dates and times."""

import re
from collections.abc import Mapping, Sequence

import crimedb
from crimedb import literal
from crimedb_readers import dates, numbers
from crimedb_readers.sources import Connection

TIME_OF = {
    "occurred_at": "occurred_time",
    "occurred_until": "until_time",
    "reported_at": "reported_time",
}
DAY_AND_MONTH_IN_FIGURES = r"^\d\d?[-/. ]+\d\d?[-/. ]+\d"
# A spreadsheet writes the time 2130 as 2,130.
WITH_THOUSANDS = rf"(1[,.{numbers.GAPS}]\d|2[,.{numbers.GAPS}][0-3])[0-5]\d"
EVIDENCE_ROWS = 200_000
MISTYPED_SHARE = 0.05


def find_order(
    con: Connection,
    rows: str,
    headers: Mapping[str, str],
    formats: Sequence[str],
    usual: str | None,
) -> dates.Order | None:
    """Whether day or month comes first. The file's dates overrule its layout's `usual` format."""
    if given := dates.order_of(formats):
        return given
    shown: dict[str, tuple[str, str]] = {}
    for limit in (EVIDENCE_ROWS, "ALL"):
        cells = f"""SELECT DISTINCT unnest({literal(list(headers.values()))}) AS header,
            unnest([{", ".join(headers)}]) AS cell FROM (FROM {rows} LIMIT {limit})"""
        shown = dict(
            con.execute(f"""
                SELECT {dates.order_shown("cell")} AS shown, min((header, cell)) FROM ({cells})
                WHERE regexp_matches(cell, {literal(DAY_AND_MONTH_IN_FIGURES)})
                    AND {dates.in_formats("cell", formats)} IS NULL
                GROUP BY shown""").fetchall()
        )
        orders = [order for order in dates.OTHER_ORDER if order in shown]
        if len(orders) == 2:
            examples = (shown[order][1] for order in orders)
            raise crimedb.InputError(_mixed(shown["day_first"][0]) + " and ".join(examples))
        if orders or "either_order" not in shown:
            return orders[0] if orders else dates.order_of([usual or ""])
    if order := dates.order_of([usual or ""]):
        return order
    raise crimedb.InputError(dates.ambiguous(*shown["either_order"]))


def _mixed(header: str) -> str:
    return (
        f"the order of day and month is unclear in the column {header!r}; give date_format as "
        "'%d/%m/%Y' or '%m/%d/%Y' to settle it for dates such as "
    )


def date(
    con: Connection,
    sample: str,
    field: str,
    header: str,
    formats: Sequence[str],
    order: dates.Order | None,
) -> str:
    """SQL for a date column's timestamp, or NULL where it is unreadable."""
    if not formats:
        dates.refuse_year_first(con, sample, field, header)
    usual = dates.usual_formats(con, sample, field, order or "day_first")
    if order is None:
        usual = [each for each in usual if each.startswith("%Y")]
    doubt = ""
    if dates.order_of(formats) is None:
        # The order came from the first rows, and a later one can still contradict it.
        against = f"= {literal(dates.OTHER_ORDER[order])}" if order else "= 'either_order'"
        doubt = f"""WHEN {dates.order_shown(field)} {against}
            THEN {crimedb.refusal(literal(_mixed(header)), field)}"""
    spelled = [
        dates.in_any_spelling(field, each, formats)
        for each in ([order] if order else dates.OTHER_ORDER)
    ]
    moment = rf"""coalesce({dates.in_formats(field, [*formats, *usual])}, CASE
        WHEN {field} IS NULL THEN NULL
        WHEN {is_month(field)} THEN try_strptime({field}, ['%Y-%m', '%Y/%m'])
        WHEN regexp_full_match({field}, '[2-6]\d{{4}}(\.\d+)?')
            THEN TIMESTAMP '1899-12-30' + to_seconds(round({field}::DOUBLE * 86400))
        WHEN regexp_full_match({field}, '(19|20)\d{{6}}') THEN try_strptime({field}, '%Y%m%d')
        {doubt}
        ELSE coalesce({", ".join(spelled)}) END)"""
    unread = f"SELECT min({field}) FROM {sample} HAVING count({moment}) = 0 AND count({field}) > 0"
    if field == "occurred_at" and not usual and (found := con.execute(unread).fetchall()):
        example = found[0][0]
        raise crimedb.InputError(
            f"the column {header!r} holds no date that can be read, only such as {example!r}; "
            "give date_format, as in '%d/%m/%Y', or map another column"
        )
    return moment


def is_month(text: str) -> str:
    return rf"(strlen({text}) = 7 AND regexp_full_match({text}, '\d{{4}}[-/]\d\d'))"


def has_no_day(header: str, formats: Sequence[str]) -> str:
    """SQL for whether only the month of occurrence is known."""
    tests = [is_month("occurred_at")]
    if header.lower() == "month":  # A spreadsheet turns 2018-07 into the first of July.
        tests.append("occurred_at_read = date_trunc('month', occurred_at_read)")
    monthly = [each for each in formats if re.fullmatch(r"(\W*%-?[YymbB]){2}", each)]
    tests += [f"{dates.in_formats('occurred_at', monthly)} IS NOT NULL"] * bool(monthly)
    return f"({' OR '.join(tests)}) AND occurred_at_read IS NOT NULL"


def are_hours(con: Connection, sample: str, rows: str, text: str) -> bool:
    """Some forces give only the hour, so that 17 is not 00:17. Unreadable values have no say."""
    is_hour = rf"regexp_full_match({text}, '([01]?\d|2[0-4])(\.0)?')"
    has_minutes = f"NOT {is_hour} AND ({time(text, is_hours=False)}) IS NOT NULL"
    is_rare = f"""count(*) FILTER ({has_minutes})
        <= {MISTYPED_SHARE} * count(*) FILTER ({is_hour})"""
    # The first rows may all be at 00:01.
    return all(
        con.execute(f"SELECT {is_rare} FROM {each}").fetchall()[0][0] for each in (sample, rows)
    )


def time(text: str, is_hours: bool) -> str:
    """SQL for the interval since midnight. Without a colon, 330 is half past three."""
    number = f"TRY_CAST({text} AS USMALLINT)::INTEGER * {100 if is_hours else 1}"
    # A workbook gives a time of day a date of its own.
    dated = f"regexp_extract({text}, {literal(dates.CLOCK_IN_TEXT)}, 1)"
    return rf"""CASE
        WHEN contains({text}, ':') THEN coalesce({dates.clock(text)}, {dates.clock(dated)})
        WHEN {number} <= 2400 AND {number} % 100 < 60
            AND (NOT contains({text}, '.') OR suffix({text}, '.0'))
            THEN to_minutes({number} // 100 * 60 + {number} % 100)
        WHEN regexp_full_match({text}, {literal(WITH_THOUSANDS)})
            THEN to_minutes(({text}[1] || {text}[3])::INTEGER * 60 + {text}[4:5]::INTEGER) END"""
