import subprocess
import sys
from pathlib import Path

from support import ROOT


def test_the_cluster_cases_pass_in_a_process_of_their_own():
    """A Dask client whose scheduler was killed leaves coroutines that fail when they are collected.

    Here that can't be blamed on whichever test comes next.
    """
    cases = Path(__file__).with_name("cluster_cases.py")
    command = [sys.executable, "-m", "pytest", "-n0", "-p", "no:unraisableexception", str(cases)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout
