"""The conformance check passes sound functions of each form and catches each kind of fault."""

import itertools
from typing import Annotated

import numpy as np
import pytest

import crimedb
from crimedb.testing import ConformanceError, check_conformance

PANEL = "WITH t AS (FROM demo_data('nc_murders') WHERE year = 1996)"


class Answer(crimedb.Summary):
    answer: float


def with_example(example):
    def document(function):
        function.__doc__ = (
            f"A function for tests.\n\nExample:\n    {example.format(function.__name__)}"
        )
        return function

    return document


on_panel = with_example(PANEL + " FROM {}(t, murders)")


@on_panel
@crimedb.table_function
def sound(source: crimedb.Relation, value: crimedb.Column) -> crimedb.Query[Answer]:
    return crimedb.Query(f"SELECT {source.group} grp, avg({value}) answer FROM {source} GROUP BY 1")


@with_example("SELECT {}(murders, 3, plus := 1) FROM demo_data('nc_murders')")
@crimedb.scalar_function
def scaled(x: float, factor: float, plus: int = 0) -> float:
    return x * factor + plus


@with_example("SELECT {}('a')")
@crimedb.scalar_function
def shouted(text: crimedb.Texts) -> crimedb.Texts:
    return text + "!"


@on_panel
@crimedb.table_function
def by_position(source: crimedb.Relation, value: crimedb.Column) -> crimedb.Query[Answer]:
    return crimedb.Query(
        f"SELECT {source.group} grp, first({value}) answer FROM {source} GROUP BY 1"
    )


def total_of_all_groups(source, value):
    return crimedb.Query(
        f"SELECT DISTINCT {source.group} grp, sum({value}) OVER () answer FROM {source}"
    )


@on_panel
@crimedb.table_function
def leaking(source: crimedb.Relation, value: crimedb.Column) -> crimedb.Query[Answer]:
    return total_of_all_groups(source, value)


@on_panel
@crimedb.table_function(groups_share=True)
def sharing(source: crimedb.Relation, value: crimedb.Column) -> crimedb.Query[Answer]:
    return total_of_all_groups(source, value)


@on_panel
@crimedb.table_function
def null_as_zero(source: crimedb.Relation, value: crimedb.Column) -> crimedb.Query[Answer]:
    mean = f"avg(coalesce({value}, 0))"
    return crimedb.Query(f"SELECT {source.group} grp, {mean} answer FROM {source} GROUP BY 1")


@on_panel
@crimedb.table_function
def crashing(
    source: crimedb.Table, value: Annotated[crimedb.Numbers, crimedb.KeepMissing]
) -> Answer:
    return Answer(answer=int(np.sum(value)))


COUNTER = itertools.count()


@on_panel
@crimedb.table_function
def unseeded(source: crimedb.Table, value: crimedb.Numbers) -> Answer:
    return Answer(answer=next(COUNTER))


@with_example("FROM {}(absent, x)")
@crimedb.table_function
def stale(source: crimedb.Table, value: crimedb.Numbers) -> Answer:
    return Answer(answer=0)


@with_example("SELECT 1")
@crimedb.table_function
def uncalled(source: crimedb.Table, value: crimedb.Numbers) -> Answer:
    return Answer(answer=0)


@pytest.mark.parametrize("function", [sound, sharing, scaled, shouted])
def test_a_sound_function_passes(function):
    check_conformance(function)


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (by_position, "'row_order': shuffled rows"),
        (unseeded, "'row_order'"),
        (leaking, "'by': a group differs"),
        (null_as_zero, "'nulls': a row with a NULL value changes"),
        (crashing, "'nulls': .*ValueError"),
        (stale, "'example': .*absent does not exist"),
        (uncalled, "'example': the example must end with a query that calls"),
        ("absent", "not installed"),
    ],
)
def test_a_fault_is_caught(function, complaint):
    with pytest.raises(ConformanceError, match=complaint):
        check_conformance(function)


def test_a_scalar_that_looks_at_its_batch_fails():
    @crimedb.scalar_function
    def centred(value: crimedb.Numbers) -> crimedb.Numbers:
        """Subtract the mean.

        Example:
            SELECT centred(murders) FROM demo_data('nc_murders')
        """
        return value - value.mean()

    with pytest.raises(ConformanceError, match="depends on the others in its batch"):
        check_conformance(centred, checks=["row_order"])


class Doubled(crimedb.PerRow):
    twice: crimedb.Numbers


def test_an_example_may_nest_shout_and_have_a_grp_of_its_own():
    @crimedb.table_function
    def doubled(source: crimedb.Table, value: crimedb.Numbers) -> Doubled:
        """Double each value.

        Example:
            FROM (WITH t AS (SELECT range AS x, x % 2 AS kind, 1 AS grp FROM range(9))
                  FROM DOUBLED(t, x, BY := kind))
        """
        return Doubled(twice=2 * value)

    check_conformance(doubled, checks="by")
    with pytest.raises(crimedb.InputError, match="no check 'nul'; choose from schema"):
        check_conformance(doubled, checks=["nul"])
