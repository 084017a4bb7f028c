import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import column, create, one, rows


def test_unmatched_keys_come_with_their_losses_and_spellings(con):
    create(con, "t", place=["ABAETE", "ABAETE", "Uba", None, "Zzz"], n=[30, 30, 25, 10, 5])
    create(con, "u", name=["Abaeté", "Uba", "Uba", None])
    found = rows(con, "FROM audit_join(t, place, u, name, events := n)")
    assert [(r["side"], r["key"], r["n_rows"], r["event_share"], r["nearest"]) for r in found] == [
        ("source", "ABAETE", 2, 0.6, ["Abaeté"]),
        ("source", None, 1, 0.1, []),
        ("source", "Zzz", 1, 0.05, []),
        ("other", "Abaeté", 1, None, ["ABAETE"]),
        ("other", None, 1, None, []),
    ]
    assert (found[0]["share_of_rows_lost"], found[0]["share_of_events_lost"]) == (0.8, 0.75)
    assert "a join multiplies rows" in found[0]["notes"][0]


def test_keys_match_as_ids_do(con):
    create(con, "t", code=["7", "03"], state=["a", "b"])
    create(con, "u", number=[7.0, 3.0], region=["a", "b"])
    lost = one(con, "FROM audit_join(t, code, u, number) WHERE side = 'source'")
    assert (lost["key"], lost["nearest"], lost["n_events"]) == ("03", ["3"], None)
    assert rows(con, "FROM audit_join(t, struct_pack(state), u, struct_pack(region))") == []


KEYS = st.lists(st.none() | st.integers(0, 6), min_size=1)


@pytest.mark.parametrize("key", ["(code, year)", "[code, year]"])
def test_a_key_of_several_columns_matches_as_in_a_join(con, key):
    create(con, "t", code=[1.0, 2.5, None], year=[2020, 2020, 2020])
    create(con, "u", code=[1, 2, None], year=[2020, 2020, 2020])
    lost = column(con, f"SELECT key FROM audit_join(t, {key}, u, {key}) WHERE side = 'source'")
    assert lost == ["[2.5, 2020]", "[NULL, 2020]"]


@pytest.mark.parametrize("key", ["day", "(area, day)"])
def test_a_date_matches_its_midnight(con, key):
    con.execute("CREATE TABLE t AS SELECT 'a' AS area, DATE '2024-01-31' AS day")
    con.execute("CREATE TABLE u AS SELECT area, day::TIMESTAMP AS day FROM t")
    assert rows(con, f"FROM audit_join(t, {key}, u, {key})") == []


@given(KEYS, KEYS)
def test_the_loss_is_that_of_a_real_join(module_con, ours, theirs):
    create(module_con, "t", k=pa.array(ours, pa.int64()))
    create(module_con, "u", k=pa.array(theirs, pa.int64()))
    lost = column(module_con, "SELECT n_rows FROM audit_join(t, k, u, k) WHERE side = 'source'")
    assert [sum(lost)] == column(module_con, "SELECT count(*) FROM t ANTI JOIN u USING (k)")


def test_a_name_join_loses_most_of_malaysias_car_thefts(con, shared):
    con.execute(f"""
        CREATE TABLE districts AS FROM read_areas('{shared}/data/malaysia/districts.geojson');
        CREATE TABLE thefts AS FROM read_table('{shared}/data/malaysia/crime_district.csv')
        WHERE type = 'theft_vehicle_motorcar' AND district <> 'All'""")
    key = "[state, district]"
    audit = f"audit_join(thefts, {key}, districts, {key}, events := crimes)"
    lost = rows(con, f"FROM {audit} WHERE side = 'source'")
    [kept] = column(con, "SELECT sum(crimes) FROM thefts JOIN districts USING (state, district)")
    [total] = column(con, "SELECT sum(crimes) FROM thefts")
    assert lost[0]["share_of_events_lost"] == pytest.approx(1 - kept / total)
    assert lost[0]["share_of_events_lost"] > 0.6
    nearest = {row["key"]: row["nearest"] for row in lost}
    assert nearest["[Pahang, Cameron Highland]"][0] == "[Pahang, Cameron Highlands]"
