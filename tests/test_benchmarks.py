import pytest

from benchmarks import pages
from benchmarks.sweep import calls
from support import column


def test_the_sweep_calls_every_function(con):
    swept = {calls.name_of(call) for call in calls.CALLS}
    assert swept == set(column(con, "SELECT name FROM crimedb_functions()"))


@pytest.mark.parametrize("name", ["benchmarks.md", "sweep.md"])
def test_a_new_table_replaces_the_old_one_and_nothing_else(tmp_path, name):
    text = (pages.DOCS / name).read_text(encoding="utf-8")
    page = tmp_path / name
    page.write_text(text, encoding="utf-8")
    pages.write_table(page, ["| old |"])
    pages.write_table(page, ["| new |"])
    written = page.read_text(encoding="utf-8")
    assert written.startswith(text.split(pages.START)[0])
    assert written.endswith(f"| new |\n\n{pages.END}{text.split(pages.END)[1]}")
    assert "| old |" not in written
