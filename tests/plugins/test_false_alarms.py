"""A small version of the simulations whose full figures are in docs/briefing.md."""

import runpy

import numpy as np
import pytest
from scipy import stats

from support import ROOT

STUDIES = runpy.run_path(str(ROOT / "benchmarks/false_alarms.py"))["STUDIES"]
SLOW = ("concentration", "near_repeat", "emerging", "kde", "period_change: any")


@pytest.mark.parametrize("name", STUDIES)
def test_noise_raises_few_alarms(module_con, name):
    rounds = 20 if name.startswith(SLOW) else 100
    alarms = STUDIES[name](module_con, np.random.default_rng(1), rounds)
    assert alarms <= stats.binom.ppf(0.995, rounds, 0.05) / rounds
