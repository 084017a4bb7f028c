"""Driven by the catalogue, so a function is covered by being declared."""

import pytest

import crimedb
from crimedb._declare.documentation import document
from crimedb._reference import reference
from crimedb._sessions import session_of
from crimedb.testing import check_conformance
from support import ROOT

with crimedb.connect() as connection:
    FUNCTIONS = session_of(connection).functions
REFERENCE = reference()
BUILT_IN = [name for name in FUNCTIONS if f"### {name}\n" in REFERENCE]


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_example_conforms_and_agrees_between_sql_and_ibis(name):
    check_conformance(name)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_argument_is_explained(name):
    assert [each for each, _, meaning in document(FUNCTIONS[name]).arguments if not meaning] == []


def test_the_reference_is_current():
    current = (ROOT / "docs/reference.md").read_text(encoding="utf-8") == REFERENCE
    assert current, "run: python -m crimedb._reference > docs/reference.md"
