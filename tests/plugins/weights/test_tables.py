"""Summaries and GAL files."""

import libpysal
import pytest

import crimedb
from support import one, refused, rows

EDGES = """CREATE TABLE w AS FROM (VALUES
    ('01', '02', 1), ('02', '01', 1), ('02', 'é', 1), ('é', '02', 1), ('z', 'z', 0)
) v(focal, neighbor, weight)"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_summary(con):
    assert one(con.execute(EDGES), "FROM weights_summary(w)") == {
        "areas": 4,
        "links": 4,
        "islands": 1,
        "components": 2,
        "min_neighbors": 0,
        "mean_neighbors": 1,
        "median_neighbors": 1,
        "max_neighbors": 2,
        "symmetric": True,
        "notes": ["Islands: z."],
    }


def test_gal_round_trip_keeps_islands_and_leading_zeros(con):
    assert one(con.execute(EDGES), "FROM write_gal(w, 'w.gal')")["links"] == 4
    assert rows(con, "FROM read_gal('w.gal') ORDER BY ALL") == rows(con, "FROM w ORDER BY ALL")


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("file", ["columbus/columbus.gal", "stl_homicide/stl.gal"])
def test_gal_agrees_with_libpysal_both_ways(con, shared, file):
    def peer_links(path):
        neighbors = libpysal.io.open(str(path)).read().neighbors
        return sorted(
            (int(focal), int(other), 1) for focal in neighbors for other in neighbors[focal]
        )

    con.execute(
        f"CREATE TABLE w AS FROM read_gal('{shared}/data/{file}'); FROM write_gal(w, 'w.gal')"
    )
    ours = con.execute("FROM w ORDER BY ALL").fetchall()
    assert ours == peer_links(shared / "data" / file) == peer_links("w.gal")


def test_gal_as_other_programs_save_it(con, tmp_path):
    (tmp_path / "w.gal").write_bytes(
        b"\xef\xbb\xbf0 3 my layer ID\r\n3 0\r\n1\t1\r\n 2 \r\n\r\n2 1\r\n1"
    )
    assert con.execute("FROM read_gal('w.gal')").fetchall() == [(3, 3, 0), (1, 2, 1), (2, 1, 1)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1 should give the number of areas"),
        (b"focal,neighbor\n1,2", "line 1 should give the number of areas"),
        (b"3\n1 1\n2\n2 1\n1", "promises 3 areas and 2 follow"),
        (b"2\n1 1\n2\n2 1", "line 5 should list 1 different neighbours of 2"),
        (b"2\n1 0\n1 0", "line 3 repeats the area 1"),
        (b"1\n1 1\n9", "the neighbour 9 is not one of its areas"),
        (b"1\n\xe9 0", "not UTF-8"),
    ],
)
def test_a_damaged_gal_is_refused(con, tmp_path, content, cause):
    (tmp_path / "w.gal").write_bytes(content)
    with refused(cause):
        rows(con, "FROM read_gal('w.gal')")


def test_a_failed_write_leaves_the_old_file(con, tmp_path):
    (tmp_path / "w.gal").write_text("old")
    with refused("can't hold 'New Hanover'"):
        rows(con, "WITH w AS (SELECT 'New Hanover' focal, 'x' neighbor) FROM write_gal(w, 'w.gal')")
    with refused("name a file in an existing folder"):
        rows(con.execute(EDGES), "FROM write_gal(w, 'absent/w.gal')")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("w.gal", "old")]


def test_files_obey_duckdbs_access_settings(tmp_path):
    (tmp_path / "open").mkdir()
    (tmp_path / "closed.gal").write_text("1\n1 0")
    (tmp_path / "open/link.gal").symlink_to(tmp_path / "closed.gal")
    config = {"enable_external_access": False, "allowed_directories": [f"{tmp_path}/open"]}
    with crimedb.connect(config=config) as con:
        con.execute(EDGES).execute("FROM write_gal(w, 'open/w.gal')")
        assert len(rows(con, "FROM read_gal('open/w.gal')")) == 5
        for path in ("closed.gal", "open/../closed.gal", "open/link.gal"):
            for call in (f"read_gal('{path}')", f"write_gal(w, '{path}')"):
                with refused("closed to this connection by enable_external_access"):
                    rows(con, f"FROM {call}")
    assert (tmp_path / "closed.gal").read_text() == "1\n1 0"
