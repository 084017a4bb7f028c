"""Every example in the manual runs, and every link leads somewhere."""

import os
import re
import subprocess
import sys
import types
from pathlib import Path

import pytest

from crimedb._cli.shell import Shell
from support import ROOT

# The examples in the reference are the docstrings', which test_catalogue.py runs.
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs/reference.md"})]
# .ci/run does the installing, and timings have no place in a test.
RUN_ELSEWHERE = ("pip ", "python -m benchmarks")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(con, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = types.ModuleType("manual")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for language, code in re.findall(
        r"(?ms)^```(\w*)\n(.*?)^```", page.read_text(encoding="utf-8")
    ):
        assert language in ("sql", "python", "sh", "text", "toml")
        if language == "sql":
            Shell(con, "table").run(code, page.name)
        elif language == "python":
            exec(compile(code, page.name, "exec"), vars(module))
        elif language == "sh":
            script = "\n".join(
                line for line in code.split("\n") if not line.startswith(RUN_ELSEWHERE)
            )
            subprocess.run(["bash", "-ec", script], check=True, env=os.environ | {"PATH": path})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme
    ] == []
