"""Give each column of a text table the narrowest type that holds all its values."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import crimedb
from crimedb import identifier, literal
from crimedb_readers import dates, numbers
from crimedb_readers.sources import (
    Connection,
    Source,
    column_types,
    keep_sample,
    once,
    stacked,
)

DATE_KINDS = {"date", "either_order", "day_first", "month_first"}
# Codes such as 1.2.10 and 10-12-14 are no dates.
DATE_SHAPE = r"\d{4}|\d/\d\d?/\d|\d[- ][A-Za-z]{3}[- ]\d"
ZONED = r":\d\d(\.\d+)?" + dates.ZONE
TOTAL_ROW = "a row begins with 'Total' and may sum the others; give total_row as 'drop' or 'keep'"
TOTALS = [
    spelled + colon
    for word in ("total", "totals", "grand total")
    for spelled in dict.fromkeys((word, word.upper(), word.title(), word.capitalize()))
    for colon in ("", ":")
]


@dataclass(frozen=True)
class Choices:
    date_formats: Sequence[str] = ()
    decimal_mark: numbers.Mark | None = None
    text: Sequence[str] = ()
    total_row: str | None = None


@dataclass
class Profile:
    """The kinds of value in one column, with an example of each.

    Attributes:
        has_bare_number: Whether some number has neither brackets nor a trailing minus. Without
            one, they are more likely codes such as (1), or bands such as 65-.
    """

    examples: dict[str, str] = field(default_factory=dict)
    has_times: bool = False
    has_bare_number: bool = False

    def holds_only(self, kinds: Collection[str]) -> bool:
        found = self.examples.keys() - {"blank"}
        return bool(found) and all(kind in kinds for kind in found)

    @property
    def is_numeric(self) -> bool:
        return self.has_bare_number and self.holds_only(numbers.KINDS)


def typed(con: Connection, sources: Sequence[Source], choices: Choices) -> str:
    rows = stacked([source.sql for source in sources])
    names = list(column_types(con, rows))
    as_text = {name.lower() for name in choices.text}
    if unknown := as_text - {name.lower() for name in names}:
        raise crimedb.InputError(
            f"text names {min(unknown)!r}, which is none of {names}; correct it"
        )
    if choices.total_row == "drop":
        rows = without_total(rows, names)
    sample = keep_sample(con, rows)
    question = (choices.total_row, *choices.date_formats)
    n_files = sum(source.n_files for source in sources)
    profiles = once(
        sources, question, lambda: _profile_all(con, rows, sample, names, choices, n_files)
    )
    unnamed = {name for source in sources for name in source.unnamed}
    separators = {source.separator for source in sources}
    selected = [
        identifier(name)
        if name.lower() in as_text
        else f"{_converted(con, sample, name, profiles, choices, separators)} AS {identifier(name)}"
        for name in names
        if profiles[name].examples or name not in unnamed
    ]
    return f"(SELECT {', '.join(selected)} FROM {rows})"


def _profile_all(
    con: Connection, rows: str, sample: str, names: Sequence[str], choices: Choices, n_files: int
) -> dict[str, Profile]:
    """The first rows settle most text columns. The others are checked to the last row."""
    formats = choices.date_formats
    first = profile(con, sample, [identifier(name) for name in names], formats)
    profiles = dict(zip(names, first, strict=True))
    doubtful = {name: own for name, own in profiles.items() if "text" not in own.examples}
    news = [
        f"if({_is_no_news(con, sample, identifier(name), own, formats)}, NULL, {identifier(name)})"
        for name, own in doubtful.items()
    ]
    total = f"if({is_total(names)}, 'total', NULL)"
    *later, totals = profile(con, rows, [*news, total], formats)
    for own, more in zip(doubtful.values(), later, strict=True):
        own.examples = more.examples | own.examples
        own.has_times |= more.has_times
        own.has_bare_number |= more.has_bare_number
    if totals.examples and choices.total_row is None:
        _refuse_lone_totals(con, rows, names, n_files)
    return profiles


def _is_no_news(
    con: Connection, sample: str, cell: str, known: Profile, formats: Sequence[str]
) -> str:
    """SQL that quickly passes the cells which could not change how their column is read."""
    if known.is_numeric and not formats:
        shown = [mark for mark in ".," if f"fraction {mark}" in known.examples]
        fraction = rf"([{shown[0]}]\d+)?" if shown else ""
        return rf"regexp_full_match({cell}, '-?(0|[1-9]\d{{0,17}}){fraction}')"
    if not known.holds_only(DATE_KINDS):
        return "false"
    orders = [order for order in dates.OTHER_ORDER if order in known.examples]
    usual = dates.usual_formats(con, sample, cell, orders[0] if orders else "day_first")
    settled = [each for each in usual if orders or each.startswith("%Y")]
    # Until a time of day has been seen, only midnight is no news.
    moment = dates.in_formats(cell, settled)
    return f"{moment} IS NOT NULL" if known.has_times else f"({moment})::TIME = '00:00'"


def profile(
    con: Connection, rows: str, columns: Sequence[str], date_formats: Sequence[str] = ()
) -> list[Profile]:
    """The profile of each of these SQL expressions."""
    profiles = [Profile() for _ in columns]
    values = ", ".join(f"({sql})::VARCHAR AS cell{place}" for place, sql in enumerate(columns))
    names = ", ".join(f"cell{place}" for place in range(len(columns)))
    cells = f"""SELECT DISTINCT unnest({list(range(len(columns)))}) AS place,
        unnest([{names}]) AS cell
        FROM (SELECT DISTINCT {values} FROM {rows})"""
    kind = rf"""coalesce(
        if({dates.in_formats("cell", date_formats)} IS NOT NULL, 'date', NULL),
        {numbers.kind_of("plain")},
        CASE WHEN {numbers.is_blank("cell")} THEN 'blank'
            WHEN lower(cell) IN ('true', 'false') THEN 'boolean'
            WHEN regexp_full_match(cell, '([01]?\d|2[0-3]):[0-5]\d:[0-5]\d') THEN 'time'
            WHEN regexp_matches(cell, {literal(ZONED)})
                THEN if(TRY_CAST(cell AS TIMESTAMPTZ) IS NOT NULL, 'zoned', NULL)
            WHEN regexp_full_match(cell, '\d{{4}}-\d\d-\d\d([ T][\d:.]+)?')
                AND TRY_CAST(cell AS TIMESTAMP) IS NOT NULL THEN 'date'
            WHEN regexp_matches(cell, {literal(DATE_SHAPE)}) THEN {dates.order_shown("cell")} END,
        'text')"""
    midnight = r"[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? AM)$"
    has_time = f"contains(cell, ':') AND NOT regexp_matches(cell, {literal(midnight)})"
    is_bare = f"NOT {numbers.is_accounting('cell')}"
    for place, found, example, has_times, has_bare in con.execute(f"""
        SELECT place, {kind} AS kind, min(cell), bool_or({has_time}), bool_or({is_bare})
        FROM (SELECT *, {numbers.plain("cell")} AS plain FROM ({cells}) WHERE cell IS NOT NULL)
        GROUP BY place, kind""").fetchall():
        profiles[place].has_bare_number |= has_bare and found in numbers.KINDS
        profiles[place].examples[found] = example
        profiles[place].has_times |= has_times
    return profiles


def is_total(columns: Collection[str]) -> str:
    """The word often stands under the names, with the codes before it left blank."""
    first_filled = f"coalesce({', '.join(map(identifier, columns))})"
    return f"{first_filled} IN ({', '.join(map(literal, TOTALS))})"


def without_total(rows: str, columns: Collection[str]) -> str:
    return f"(FROM {rows} WHERE ({is_total(columns)}) IS NOT TRUE)"


def _refuse_lone_totals(con: Connection, rows: str, columns: Sequence[str], n_files: int) -> None:
    # Where a file has many such rows, it is one of a column's categories.
    found = con.execute(f"SELECT 1 FROM {rows} WHERE {is_total(columns)} LIMIT {n_files + 1}")
    if 0 < len(found.fetchall()) <= n_files:
        raise crimedb.InputError(TOTAL_ROW)


def _converted(
    con: Connection,
    sample: str,
    name: str,
    profiles: dict[str, Profile],
    choices: Choices,
    separators: Collection[str | None],
) -> str:
    own, text = profiles[name], identifier(name)
    if "blank" in own.examples:
        text = f"if({numbers.is_blank(text)}, NULL, {text})"
    for kind, sql_type in (("boolean", "BOOLEAN"), ("time", "TIME"), ("zoned", "TIMESTAMPTZ")):
        if own.holds_only({kind}):
            return f"CAST({text} AS {sql_type})"
    given = {choices.decimal_mark} if choices.decimal_mark else set()
    if own.is_numeric and len(numbers.marks_shown(own.examples) | given) < 2:
        numeric = (each for each in profiles.values() if each.is_numeric)
        elsewhere = numbers.marks_shown([kind for each in numeric for kind in each.examples])
        mark = numbers.choose_mark(name, own.examples, given or elsewhere, separators)
        return numbers.read(
            text, mark, "BIGINT" if numbers.is_whole(own.examples, mark) else "DOUBLE"
        )
    if own.holds_only(DATE_KINDS):
        if not choices.date_formats:
            dates.refuse_year_first(con, sample, text, name)
        order = _order(name, profiles, dates.order_of(choices.date_formats))
        if dates.OTHER_ORDER[order] not in own.examples:
            formats = [*choices.date_formats, *dates.usual_formats(con, sample, text, order)]
            spelled = dates.in_any_spelling(text, order, choices.date_formats)
            moment = f"coalesce({dates.in_formats(text, formats)}, {spelled})"
            has_times = own.has_times or any("%M" in each for each in choices.date_formats)
            return moment if has_times else f"CAST({moment} AS DATE)"
    return with_plain_spaces(identifier(name))


def _order(name: str, profiles: dict[str, Profile], given: dates.Order | None) -> dates.Order:
    own = profiles[name].examples
    dated = (each for each in profiles.values() if each.holds_only(DATE_KINDS))
    for kinds in (own, [given], [kind for each in dated for kind in each.examples]):
        shown = [order for order in dates.OTHER_ORDER if order in kinds]
        if len(shown) == 1:
            return shown[0]
    if example := own.get("either_order") or own.get("day_first"):
        raise crimedb.InputError(dates.ambiguous(name, example))
    return "day_first"


def with_plain_spaces(text: str) -> str:
    """A no-break space looks like any other, and would keep a name from matching."""
    plain = f"nullif(trim(replace({text}, chr(160), ' ')), '')"
    return f"if(contains({text}, chr(160)), {plain}, {text})"
