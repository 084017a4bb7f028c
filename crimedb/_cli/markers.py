"""The comment lines, such as `@map(geom, rate)`, that say how a report shows a result."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from crimedb._errors import InputError

TABLE, HIDE = "table", "hide"
# Indented lines continue a marker. Any other word after an @, as in "@author Ann", is prose.
_MARKER = re.compile(
    rf"(?im)^[ \t]*@(?:({TABLE}|{HIDE})[ \t\r]*$"
    r"|(\w+(?=\()|map\b|chart\b)(.*(?:\n[ \t]+[^@\s].*)*))\n?"
)


@dataclass(frozen=True)
class Marker:
    """`call` is what follows the name: the arguments, in their brackets."""

    name: str
    call: str


def prose(comment: str) -> str:
    return _MARKER.sub("", comment).strip("\n")


def find(comment: str) -> list[Marker]:
    return [
        Marker((plain or name).lower(), call.strip().removesuffix(";"))
        for plain, name, call in _MARKER.findall(comment)
    ]


def refuse_misplaced(script: str, names: Iterable[str]) -> None:
    """A marker beside its query would be passed over, and show the rows that it was to hide."""
    beside = rf"(?im)^[ \t]*(?!--)\S.*?--[ \t]*@({'|'.join(names)})\b"
    if found := re.search(beside, script):
        line = script.count("\n", 0, found.start()) + 1
        raise InputError(f"line {line}: @{found[1]} stands beside SQL; put it above the query")
