"""SQL that reads dates and times in their many spellings."""

import re
from collections.abc import Sequence
from typing import Literal

import duckdb

import crimedb
from crimedb import literal

Order = Literal["day_first", "month_first"]

OTHER_ORDER: dict[Order, Order] = {"day_first": "month_first", "month_first": "day_first"}
DAY_AND_MONTH = {"day_first": "%d %m", "month_first": "%m %d"}
NAMED_MONTHS = ("%d %b", "%d %B", "%b %d", "%B %d")
CLOCKS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p", "%H:%M:%S.%f")
CLOCK_IN_TEXT = r"[ T]+(\d{1,2}:\d\d.*)$"
ZONE = r"\s*(Z|UTC|[-+]\d\d(:?\d\d)?)$"


def order_of(formats: Sequence[str]) -> Order | None:
    """Which of day and month comes first in the user's own formats."""
    for spelling in formats:
        if found := re.match(r"%-?([dm])\W*%-?[dm]", spelling):
            return "day_first" if found[1] == "d" else "month_first"
    return None


def check_formats(con: duckdb.DuckDBPyConnection, formats: Sequence[str]) -> None:
    for spelling in formats:
        try:
            con.execute(f"SELECT try_strptime('', {literal(spelling)})")
            is_valid = re.search("%[Yyc]", spelling) and not re.search("%[zZ]", spelling)
        except duckdb.Error:
            is_valid = None
        if not is_valid:
            raise crimedb.InputError(
                f"date_format {spelling!r} is not a strptime format with a year and no time zone; "
                "write it like '%d/%m/%Y' or '%m/%d/%Y %H:%M'"
            )


def ambiguous(column: str, example: str) -> str:
    return (
        f"day and month can't be told apart in the column {column!r}, as in {example!r}; give "
        "date_format as '%d/%m/%Y' or '%m/%d/%Y'"
    )


def clock(text: str) -> str:
    """SQL for a time of day with a colon, as the interval since midnight."""
    local = f"regexp_replace({text}, {literal(ZONE)}, '')"
    tidy = rf"regexp_replace({local}, '(?i)\s*([AP])\.?M\.?$', ' \1M')"
    return f"""(coalesce(
        try_strptime({text}, {literal(CLOCKS[:2])}), try_strptime({tidy}, {literal(CLOCKS)}),
        if({text} IN ('24:00', '24:00:00'), TIMESTAMP '1900-01-02', NULL)
    ) - TIMESTAMP '1900-01-01')"""


def refuse_year_first(con: duckdb.DuckDBPyConnection, sample: str, text: str, column: str) -> None:
    """24/01/15 begins with its year if the last figure varies as days do, and the first doesn't."""
    found = con.execute(rf"""SELECT min(cell) FROM (
            SELECT {text} AS cell, cell[:2] AS first, cell[7:8] AS last FROM {sample}
            WHERE regexp_matches(cell, '^\d\d[-/.]\d\d[-/.]\d\d($|[ T])'))
        HAVING min(first) > '12' AND max(first) < '30' AND min(last) > '00' AND max(last) < '32'
            AND count(DISTINCT last) > count(DISTINCT first) + 1""").fetchall()
    if found:
        raise crimedb.InputError(
            f"day and year can't be told apart in the column {column!r}, as in {found[0][0]!r}; "
            "give date_format as '%y/%m/%d' or '%d/%m/%y'"
        )


def in_any_spelling(text: str, order: Order, given: Sequence[str] = ()) -> str:
    """SQL for a timestamp, or NULL. A time zone is ignored, so the clock stays as written."""
    day = f"regexp_replace({text}, {literal(CLOCK_IN_TEXT)}, '')"
    beginnings = (DAY_AND_MONTH[order], *NAMED_MONTHS)
    short = [f"{each} %y" for each in beginnings]
    if any(each.startswith("%y") for each in given):
        short = ["%y %m %d", "%y %b %d"]
    return rf"""([CASE
        WHEN regexp_matches(day, '^\d{{4}} ') THEN try_strptime(day, ['%Y %m %d', '%Y %b %d'])
        WHEN regexp_matches(day, ' \d{{4}}$')
            THEN try_strptime(day, {literal([f"{each} %Y" for each in beginnings])})
        WHEN regexp_matches(day, ' \d\d$') THEN try_strptime(day, {literal(short)})
        END FOR day IN [trim(regexp_replace({day}, '[-/., ]+', ' ', 'g'))]][1]
        + [if(hour = '', INTERVAL 0 HOUR, {clock("hour")})
           FOR hour IN [regexp_extract({text}, {literal(CLOCK_IN_TEXT)}, 1)]][1])"""


def in_formats(text: str, formats: Sequence[str]) -> str:
    if not formats:
        return "NULL::TIMESTAMP"
    # %Y would read the 20 in 1/2/20 as the year 20.
    return f"""[if(moment >= TIMESTAMP '1000-01-01', moment, NULL)
        FOR moment IN [try_strptime({text}, {literal(formats)})]][1]"""


def usual_formats(
    con: duckdb.DuckDBPyConnection, sample: str, text: str, order: Order
) -> list[str]:
    """The formats that the first rows use, commonest first. They are ten times quicker to read."""
    days = [
        each.replace(" ", mark)
        for each in ("%Y %m %d", f"{DAY_AND_MONTH[order]} %Y")
        for mark in "-/."
    ]
    times = ["", *(f" {each}" for each in CLOCKS)]
    formats = [day + time for day in (*days, "%Y %b %d") for time in times]
    formats += [f"%Y-%m-%dT{each}" for each in CLOCKS]
    counts = ", ".join(f"sum(n) FILTER (try_strptime(cell, '{each}') NOTNULL)" for each in formats)
    [found] = con.execute(rf"""SELECT {counts} FROM (
        SELECT min({text}) AS cell, count(*) AS n FROM {sample}
        GROUP BY regexp_replace({text}, '\d', '0', 'g'))""").fetchall()
    used = [(count, each) for count, each in zip(found, formats, strict=True) if count]
    return [each for _, each in sorted(used, reverse=True)]


def order_shown(text: str) -> str:
    """SQL for what a value shows: an order, 'either_order', 'date' if it needs none, or NULL."""
    return f"""[CASE
        WHEN read[1] = read[2] THEN 'date'
        WHEN read[1] <> read[2] THEN 'either_order'
        WHEN read[1] IS NOT NULL THEN 'day_first'
        WHEN read[2] IS NOT NULL THEN 'month_first'
        END FOR read IN [
            [{in_any_spelling(text, "day_first")}, {in_any_spelling(text, "month_first")}]]][1]"""
