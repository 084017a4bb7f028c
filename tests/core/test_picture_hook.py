"""A plugin's kind of chart, from SQL."""

import xml.etree.ElementTree as ET

import pytest

import crimedb
from support import column, refused

seen = []


def draw(canvas, rows, focus=None):
    seen.append((rows["parent"].to_pylist(), len(canvas.all_rows), canvas.names["x"], focus))
    names = rows["parent"].to_pylist()
    canvas.tooltips([canvas.axes.text(0, 0, name) for name in names], names)
    canvas.resize(2, 1)


class Graphs:
    @crimedb.hookimpl
    def crimedb_pictures(self):
        return [crimedb.Picture("graph", "Links.", draw, ["parent"], {"x": "strength"}, ["focus"])]


@pytest.fixture(scope="module")
def con():
    with crimedb.connect(plugins=[Graphs()]) as con:
        con.execute("""CREATE TABLE t AS FROM (VALUES ('z', 1, 1), ('<a>', 2, 1), (NULL, 3, 1),
                       ('m', 4, 2)) v(Parent, strength, part)""")
        yield con


def test_the_picture_gets_each_panel_in_order_and_its_tooltips_stay_text(con, tmp_path):
    path = tmp_path / "graph.svg"
    call = f"save_chart(t, 'graph', '{path}', by := part, options := {{focus: 'z'}})"
    assert con.execute(f"SELECT n, n_dropped FROM {call}").fetchall() == [(3, 1)]
    assert seen == [(["z", "<a>"], 3, "Strength", "z"), (["m"], 3, "Strength", "z")]
    assert [each.text for each in ET.parse(path).iterfind(".//{*}title")] == ["z", "<a>", "m"]
    assert "graph" in column(con, "SELECT kind FROM chart_kinds()")


def test_a_wrong_call_names_the_choices(con, tmp_path):
    with refused("has no option zoom; choose from focus"):
        con.execute(f"FROM save_chart(t, 'graph', '{tmp_path}/g.svg', options := {{zoom: 1}})")
    with refused("'grahp' is unknown; choose from .*graph"):
        con.execute(f"FROM save_chart(t, 'grahp', '{tmp_path}/g.svg')")
    assert not list(tmp_path.iterdir())
