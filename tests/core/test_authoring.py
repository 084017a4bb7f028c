"""The plugin author's commands. `.ci/run` also installs a new plugin with pip."""

import os
import re
import subprocess
import sys
import tomllib

import pytest
from click.testing import CliRunner

from crimedb import _hooks
from crimedb._cli import main
from support import ROOT, install_plugin


def crimedb_with(folder, *arguments, module="crimedb"):
    return subprocess.run(
        [sys.executable, "-m", module, *arguments],
        env=os.environ | {"PYTHONPATH": str(folder)},
        cwd=folder,
        capture_output=True,
        text=True,
    )


def test_a_new_plugin_passes_its_own_test(tmp_path):
    folder = tmp_path / "crimedb-My-City"
    assert CliRunner().invoke(main, ["plugin", "new", str(folder)]).exit_code == 0
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    [module] = project["entry-points"]["crimedb"].values()
    install_plugin(folder, module, (folder / f"{module}.py").read_text())
    assert "1 passed" in crimedb_with(folder, "-q", module="pytest").stdout
    assert "share of the total" in crimedb_with(folder, "help", "my_city_share").stdout


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("taken", "exists already"),
        ("2 words", "can't name a plugin"),
        ("weights", "installed plugin"),
    ],
)
def test_a_new_plugin_overwrites_nothing(tmp_path, monkeypatch, name, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").mkdir()
    assert cause in CliRunner().invoke(main, ["plugin", "new", name]).stderr
    assert [path.name for path in tmp_path.rglob("*")] == ["taken"]


def test_the_list_shows_versions_failures_clashes_and_demos_run(tmp_path):
    install_plugin(tmp_path, "broken", "import a_missing_library")
    install_plugin(
        tmp_path,
        "rival",
        '''
        import crimedb

        @crimedb.scalar_function
        def moran(x: int) -> int:
            """Clash.

            Example:
                SELECT moran(1)
            """
            return x + 41

        @crimedb.hookimpl
        def crimedb_functions():
            return [moran]

        @crimedb.hookimpl
        def crimedb_demos():
            return [crimedb.Demo("ours", "A demo", "SELECT moran(1)")]
        ''',
    )
    listing = crimedb_with(tmp_path, "plugin", "list").stdout
    assert "broken (broken 1.2)\n    plugin 'broken' failed to load (ModuleNotFoundError" in listing
    assert (
        "rival (rival 1.2)\n    moran\n    moran clashes with plugin 'autocorrelation'" in listing
    )
    done = crimedb_with(tmp_path, "--exclude-plugin", "autocorrelation", "demo", "ours")
    assert "42" in done.stdout.split()
    assert done.stderr.startswith("Warning: plugin 'broken' failed to load")


@pytest.mark.parametrize("hook", [name for name in vars(_hooks) if name.startswith("crimedb_")])
def test_every_hook_is_documented_and_tested(hook):
    assert f"`{hook}()`" in (ROOT / "docs/plugin-api.md").read_text(encoding="utf-8")
    tests = (path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    assert any(f"def {hook}(" in source for source in tests)


def test_every_public_name_is_documented():
    import crimedb

    manual = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md"))
    undocumented = [
        name
        for name in crimedb.__all__
        if f"`{name}" not in manual and f"crimedb.{name}" not in manual
    ]
    assert undocumented == []


@pytest.mark.parametrize(
    "name", ["Table", "Frame", "Weights", "Space", "Values", "Formula", "Design", "Column", "stats"]
)
def test_what_plugins_are_handed_is_documented(name):
    import crimedb

    page = (ROOT / "docs/plugin-api.md").read_text(encoding="utf-8")
    owner = getattr(crimedb, name)
    members = {*vars(owner), *vars(owner).get("__annotations__", ())}
    if name == "stats":
        members = {
            each
            for each in members
            if getattr(vars(owner)[each], "__module__", "") == "crimedb.stats"
        }
    public = [each for each in members if not each.startswith("_")]
    assert public
    assert [each for each in public if not re.search(rf"[`.]{each}\b", page)] == []


def test_the_tutorial_shows_the_real_example_in_under_25_lines():
    tutorial = (ROOT / "docs/plugin-tutorial.md").read_text(encoding="utf-8")
    folder = ROOT / "examples/crimedb-quotient"
    for name in ("crimedb_quotient.py", "test_quotient.py", "pyproject.toml"):
        assert (folder / name).read_text() in tutorial
    assert len((folder / "crimedb_quotient.py").read_text().splitlines()) < 25
