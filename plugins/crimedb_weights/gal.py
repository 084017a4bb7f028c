"""The GAL format: a header, then for each area a line `id count` and a line of neighbours."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import crimedb


def parse(text: str) -> dict[str, tuple[str, ...]]:
    # An island's line of neighbours is blank or absent, so blank lines carry nothing.
    lines = (
        (number, line.split()) for number, line in enumerate(text.splitlines(), 1) if line.strip()
    )
    number, header = next(lines, (1, [""]))
    # The header is the number of areas alone, or `0 areas layer id_name`.
    declared = header[1] if len(header) > 1 and header[0] == "0" else header[0]
    if not declared.isdecimal() or int(declared) == 0:
        raise _malformed(f"line {number} should give the number of areas")
    # Python's garbage collector would walk over lists again and again as they pile up.
    neighbors: dict[str, tuple[str, ...]] = {}
    for number, words in lines:
        if len(words) != 2 or not words[1].isdecimal():
            raise _malformed(f"line {number} should give an id and its number of neighbours")
        area, count = words[0], int(words[1])
        if area in neighbors:
            raise _malformed(f"line {number} repeats the area {area}")
        number, others = next(lines, (number + 1, [])) if count else (number, [])
        neighbors[area] = tuple(others)
        if not len(others) == len(set(others)) == count:
            raise _malformed(f"line {number} should list {count} different neighbours of {area}")
    if len(neighbors) != int(declared):
        raise _malformed(f"the header promises {declared} areas and {len(neighbors)} follow")
    if unknown := set().union(*neighbors.values()).difference(neighbors):
        raise _malformed(f"the neighbour {min(unknown)} is not one of its areas")
    return neighbors


def are_whole_numbers(ids: Iterable[str]) -> bool:
    return all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", each) for each in ids)


def render(ids: list[str], matrix: Any, id_name: str) -> str:
    for word in [id_name, *ids]:
        if word.split() != [word]:
            raise crimedb.InputError(
                f"GAL separates ids by spaces, so it can't hold {word!r}; use a code as the id"
            )
    lines = [f"0 {len(ids)} crimedb {id_name}"]
    neighbors = [ids[column] for column in matrix.indices.tolist()]
    for area, (start, end) in zip(ids, pairwise(matrix.indptr.tolist()), strict=True):
        lines += [f"{area} {end - start}", " ".join(neighbors[start:end])]
    return "\n".join(lines) + "\n"


def _malformed(cause: str) -> crimedb.InputError:
    return crimedb.InputError(f"path is not a whole GAL file: {cause}; export it again")
