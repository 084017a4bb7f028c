"""Each limit is in the docs, and refuses a job that is past it under a cap on memory and time."""

import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import crimedb
import limit_cases
from crimedb._declare.kinds import Range
from crimedb._sessions import session_of
from support import ROOT, one

SCALES = {"": 1, " million": 10**6, " billion": 10**9, " trillion": 10**12}
# The cap counts what threads and allocators merely reserve, which grows with the machine's cores.
FRUGAL = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}
# Whole-number options with no upper bound of their own, and what bounds their work.
UNBOUNDED = {
    "k": "Links in new weights",
    "n": "Values from `bbn_sample`",
    "neighbors": "Pairs of known point and target in `idw`",
    "min_neighbors": "Pairs of known point and target in `idw`",
    "max_parents": "Variables of a network",
}


def documented():
    """Each row of the table of limits, with its figure as a message gives it."""
    section = (ROOT / "docs/conventions.md").read_text(encoding="utf-8").split("## Limits")[1]
    figures = {}
    for what, limit in re.findall(r"(?m)^\| (.*?) \| (.*?) \|", section)[1:]:
        number, scale = re.match(r"([\d,e]*\d)( \w+illion|)", limit).groups()
        figures[what] = f"{float(number.replace(',', '')) * SCALES[scale]:,.0f}"
        if "e" in number:
            figures[what] = f"{float(number):g}"
    return figures


def checks_in_source():
    for package in ("crimedb", "plugins"):
        for path in (ROOT / package).rglob("*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("check_limit"):
                    yield path, node.lineno


def test_the_docs_and_the_cases_list_the_same_limits():
    assert documented().keys() == limit_cases.CASES.keys()
    assert set(UNBOUNDED.values()) <= documented().keys()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_a_job_past_a_limit_is_refused_with_the_documented_figure(tmp_path):
    environment = os.environ | FRUGAL
    endings, figures = [], documented()
    for part in "sql", "commands":
        command = [sys.executable, limit_cases.__file__, part]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        endings += [json.loads(line) for line in done.stdout.splitlines()]
    assert len(endings) == sum(map(len, limit_cases.CASES.values()))
    assert [
        each
        for each in endings
        if not re.search(rf" {re.escape(figures[each['limit']])}(?!,?\d)", each["message"])
        or "Traceback" in each["message"]
    ] == []
    reached = {(Path(file), line) for each in endings for file, line in each["checks"]}
    assert set(checks_in_source()) - reached == set(), "add a case and a row of the docs for these"
    assert list(tmp_path.iterdir()) == []


def test_every_whole_number_option_has_an_upper_bound():
    with crimedb.connect() as con:
        options = [o for each in session_of(con).functions.values() for o in each.options]
    assert UNBOUNDED.keys() == {
        option.name
        for option in options
        if option.hint.base is int and (option.hint.marker(Range) or Range()).at_most is None
    }


@pytest.mark.parametrize("method", ["pc", "tabu", "k2"])
def test_a_search_ends_however_many_parents_it_may_try(con, method):
    survey = "SELECT sex, offender, injury, weapon FROM demo_data('simulated_victims')"
    call = f"""WITH t AS ({survey})
        SELECT score FROM bbn_learn(t, method := '{method}', max_parents := {{}})"""
    assert one(con, call.format(10**15)) == one(con, call.format(3))
