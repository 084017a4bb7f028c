"""Directed graphs, as a list of each variable's parents, and the rules that a search obeys."""

import graphlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import crimedb

Parents = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Rules:
    """For each variable, bit masks of the parents that it must have and of those that it may."""

    required: list[int]
    allowed: list[int]
    max_parents: int


def parents_first(parents: Parents) -> list[int]:
    return list(graphlib.TopologicalSorter(dict(enumerate(parents))).static_order())


def refuse_cycle(parents: Parents, names: Sequence[str], argument: str) -> None:
    try:
        parents_first(parents)
    except graphlib.CycleError as error:
        cycle = " -> ".join(names[variable] for variable in error.args[1])
        raise crimedb.InputError(
            f"{argument} has the cycle {cycle}; remove or reverse one of these edges"
        ) from None


def with_ancestors(parents: Parents, variables: Iterable[int]) -> set[int]:
    found = set(variables)
    pending = list(found)
    while pending:
        new = set(parents[pending.pop()]) - found
        found |= new
        pending += new
    return found


def components(links: Iterable[Iterable[int]]) -> list[set[int]]:
    """Merge the sets that overlap."""
    owners: dict[int, set[int]] = {}
    for link in links:
        parts = [owners.setdefault(variable, {variable}) for variable in link]
        largest = max(parts, key=len, default=set())
        for part in parts:
            if part is not largest:
                largest |= part
                owners |= dict.fromkeys(part, largest)
    return list({id(part): part for part in owners.values()}.values())


def markov_blanket(parents: Parents, variable: int) -> dict[int, str]:
    """The variables that, once known, make all others irrelevant to this one, with their roles."""
    children = [child for child, family in enumerate(parents) if variable in family]
    roles = dict.fromkeys(parents[variable], "parent") | dict.fromkeys(children, "child")
    others = {other for child in children for other in parents[child]} - {variable, *roles}
    return roles | dict.fromkeys(sorted(others), "other parent of a child")


def descends(parents: Sequence[int], variables: int, ancestor: int) -> bool:
    """Whether any of these variables is `ancestor` or below it. The sets are bit masks."""
    seen = variables
    while variables and not seen >> ancestor & 1:
        above = 0
        for variable in members(variables):
            above |= parents[variable]
        variables, seen = above & ~seen, seen | above
    return bool(seen >> ancestor & 1)


def members(mask: int) -> list[int]:
    found = []
    while mask:
        found.append((mask & -mask).bit_length() - 1)
        mask &= mask - 1
    return found


def mask_of(variables: Iterable[int]) -> int:
    return sum(1 << int(variable) for variable in variables)
