import contextlib
import os
from pathlib import Path

import hypothesis
import pytest

import crimedb

SHARED = Path(__file__).resolve().parents[2] / "shared"
# Checking spatial's signature is most of a connection's cost. The tests of `connect` do check it.
QUICK = {"allow_unsigned_extensions": True}

hypothesis.settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=40
)
hypothesis.settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    for item in items:
        if "shared" in item.fixturenames:
            item.add_marker(pytest.mark.shared)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CRIMEDB_FORBID_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and reference values beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("../shared is absent")
    return SHARED


@pytest.fixture
def con():
    with crimedb.connect(config=QUICK) as connection:
        yield connection


@pytest.fixture(scope="module")
def module_con():
    """For property-based tests, whose examples share their fixtures."""
    with crimedb.connect(config=QUICK) as connection:
        yield connection


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_checkout(tmp_path_factory):
    """A demo writes its report into the current folder."""
    with contextlib.chdir(tmp_path_factory.mktemp("current")):
        yield
