"""Learning, fitting and updating from SQL."""

import json
import re

import numpy as np
import pytest

from support import column, one, refused, rows


def states(con, network, variable):
    return column(con, f"SELECT state FROM bbn_query({network}, '{variable}')")


def edges(con, call):
    sql = f"WITH n AS (FROM {call}) SELECT parent, child FROM bbn_edges(n)"
    return set(con.execute(sql).fetchall())


def test_the_simulated_links_are_found(survey):
    found = {frozenset(edge) for edge in edges(survey, "net")}
    true = ["home insured", "age home", "area home", "crime_type reported_police", "weapon injury"]
    assert {frozenset(pair.split()) for pair in true} <= found
    assert frozenset(["sex", "area"]) not in found


def test_ids_constants_and_copies_are_left_out_with_notes(survey):
    survey.execute("""CREATE OR REPLACE TABLE t AS
        SELECT *, id + 500 AS serial, 'case ' || id AS reference, 2024 AS year, NULL::INT AS empty,
               lower(sex[1]) AS gender, [1, id] AS items, ST_Point(id, 1) AS place,
               (id // 2) * 1e20 AS household, DATE '2020-01-01' + (id % 900)::INT AS day,
               (hash(id) % 90000)::INT AS income, if(id % 9 = 0, 'NA', (id % 70)::VARCHAR) AS hours
        FROM s""")
    survey.execute("CREATE OR REPLACE TABLE messy AS FROM bbn_learn(t, weight := weight)")
    assert {
        "Left out as an id: id, serial, reference, household.",
        "Left out as a constant: year, empty.",
        "Left out as a copy of sex: gender.",
        "Left out as a list, struct or shape: items, place.",
    } < set(one(survey, "FROM messy")["notes"])
    assert states(survey, "messy", "hours")[-2:] == ["56 and over", "NA"]
    assert len(states(survey, "messy", "income")) == len(states(survey, "messy", "day")) == 5
    assert rows(survey, "FROM bbn_query(messy, 'sex', evidence := {day: DATE '2020-02-02'})")
    with refused("gender, which the network left out as a copy of sex"):
        survey.execute("FROM bbn_query(messy, 'gender')")
    kept = one(survey, "FROM bbn_learn(t, target := 'Gender', max_parents := 0)")
    assert "Left out as a copy of gender: sex." in kept["notes"]


def test_bins_hold_what_their_names_say(con):
    con.execute("""CREATE TABLE t AS SELECT if(i < 700, 0, sqrt(i)) AS loss, i / 7 AS x
                   FROM range(1000) r(i)""")
    con.execute("CREATE TABLE net AS FROM bbn_learn(t, max_parents := 0, prior := 0)")
    for variable in "loss", "x":
        for row in rows(con, f"FROM bbn_query(net, '{variable}')"):
            low, high = re.fullmatch(r"([\d.]*)\D*?(?:under (.+))?", row["state"]).groups()
            inside = f"{variable} >= {low or 0} AND {variable} < {high or 1e9}"
            share = one(con, f"SELECT avg(({inside})::INT) AS share FROM t")["share"]
            assert row["probability"] == pytest.approx(share)


@pytest.mark.parametrize("kind", ["INTEGER", "VARCHAR"])
@pytest.mark.parametrize("code", [99, 999, -9])
def test_a_code_that_first_appears_after_the_fit_is_in_no_bin(con, kind, code):
    con.execute(f"""
        CREATE TABLE t AS SELECT 20 + i % 50 AS age, age >= 60 AS is_old FROM range(500) r(i);
        CREATE TABLE net AS FROM bbn_learn(t, prior := 0);
        CREATE TABLE later AS SELECT unnest([{code}, 85, 5])::{kind} AS age, true AS is_old""")
    coded, old, young = rows(con, "FROM bbn_predict(net, later, 'is_old')")
    assert (coded["predicted"], coded["probability"]) == ("false", pytest.approx(0.8))
    assert "age is taken as unknown" in coded["notes"][0]
    assert [(row["predicted"], row["probability"]) for row in (old, young)] == [
        ("true", 1),
        ("false", 1),
    ]
    with refused(f"gives age the state '{code}', which it lacks"):
        con.execute(f"FROM bbn_query(net, 'is_old', evidence := {{age: {code}}})")
    con.execute("CREATE TABLE twice AS FROM bbn_update(net, later)")
    assert states(con, "twice", "age")[4:] == ["60 and over", str(code)]


def test_an_update_with_larger_amounts_makes_an_amount_of_999(con):
    con.execute("""
        CREATE TABLE t AS SELECT i % 50 AS loss, loss > 9 AS told FROM range(500) r(i);
        CREATE TABLE later AS SELECT unnest([999, 1200]) AS loss, true AS told;
        CREATE TABLE net AS FROM bbn_learn(t);
        CREATE TABLE twice AS FROM bbn_update(net, later)""")
    assert states(con, "twice", "loss") == states(con, "net", "loss")


@pytest.mark.parametrize("kind", ["INTEGER", "DOUBLE", "VARCHAR", "DECIMAL(9, 1)::VARCHAR"])
@pytest.mark.parametrize("codes", [[98, 99], [998, 999], [-9, -1], [-99, 888]])
def test_codes_for_a_missing_answer_are_in_no_bin(con, kind, codes):
    con.execute(f"""CREATE TABLE t AS
        SELECT if(i < 500, 20 + i % 50, {codes}[1 + i % 2])::{kind} AS age, i >= 500 AS refused
        FROM range(600) r(i)""")
    con.execute("CREATE TABLE net AS FROM bbn_learn(t, prior := 0)")
    con.execute("CREATE TABLE twice AS FROM bbn_update(net, t)")
    for net in "net", "twice":
        assert states(con, net, "age")[4:] == ["60 and over", *map(str, codes)]
        shares = column(con, f"SELECT probability * 600 FROM bbn_query({net}, 'age')")
        assert shares == pytest.approx([100] * 5 + [50] * 2)
    for age, share in (21, 0), (65, 0), (codes[0], 1):
        answer = f"bbn_query(net, 'refused', evidence := {{age: {age}}}) WHERE state = 'true'"
        assert one(con, f"FROM {answer}")["probability"] == share
    assert not rows(con, "FROM bbn_predict(net, t, 'refused') WHERE predicted::BOOL <> refused")


@pytest.mark.parametrize("amount", ["i % 100", "i % 100 - 50", "-(i % 100)", "96 + i % 100"])
def test_amounts_that_only_look_like_codes_are_binned(con, amount):
    con.execute(f"CREATE TABLE t AS SELECT {amount} AS x FROM range(500) r(i)")
    con.execute("CREATE TABLE net AS FROM bbn_learn(t, prior := 0)")
    assert column(con, "SELECT probability FROM bbn_query(net, 'x')") == pytest.approx([0.2] * 5)


def test_ids_in_blocks_and_second_weights_are_left_out(survey):
    survey.execute("""CREATE OR REPLACE TABLE t AS
        SELECT sex, weight, weight * if(id % 50 = 0, 6, 1) AS series_wgt, id // 3 AS hhid,
               id % 7 * 10000000 + id * 10 AS ref, hash(id) % 500 / 10 AS drug_weight FROM s""")
    net = one(survey, "FROM bbn_learn(t, weight := weight)")
    assert net["variables"] == 2
    assert "Left out as an id: hhid, ref." in net["notes"]
    assert "Left out as a survey weight: series_wgt." in net["notes"]
    assert "add weight := weight." in " ".join(one(survey, "FROM bbn_learn(t)")["notes"])


def test_a_whole_number_is_one_state_however_it_is_padded(con):
    con.execute("CREATE TABLE old AS FROM (VALUES (-1), (0.5), (10), (1)) v(x)")
    con.execute("CREATE TABLE new AS FROM (VALUES ('-1.0'), ('0.5'), ('10.0'), ('01')) v(x)")
    con.execute("CREATE TABLE first AS FROM bbn_learn(old)")
    con.execute("CREATE TABLE net AS FROM bbn_update(first, new)")
    assert states(con, "net", "x") == ["-1", "0.5", "1", "10"]


def test_states_are_labels_and_blank_is_one(con):
    con.execute("""CREATE TABLE t AS SELECT a::ENUM('low', 'mid', 'high') AS a, b, c
        FROM (VALUES ('high', 10, 'Male'), ('low', 2, ' Male'), ('low', NULL, ''),
                     ('low', 0, 'male'), (NULL, 2, NULL), ('low', 10, 'Female')) v(a, b, c)""")
    con.execute("CREATE TABLE net AS FROM bbn_learn(t, prior := 0, max_parents := 0)")
    assert states(con, "net", "a") == ["low", "mid", "high", "(blank)"]
    assert states(con, "net", "b") == ["0", "2", "10", "(blank)"]
    assert states(con, "net", "c") == ["Female", "Male", "(blank)"]
    assert column(con, "SELECT probability * 6 FROM bbn_query(net, 'c')") == pytest.approx(
        [1, 3, 2]
    )
    assert one(con, "FROM net")["notes"] == ["In c, letter case is ignored: 'male' as 'Male'."]
    with refused("gives b the state '1', which it lacks"):
        con.execute("FROM bbn_query(net, 'a', evidence := {b: 1})")


def test_the_scale_of_the_weights_changes_nothing(survey):
    survey.execute("CREATE OR REPLACE TABLE t AS SELECT * REPLACE (weight / 4096 AS weight) FROM s")
    scaled, raw = one(survey, "FROM bbn_learn(t, weight := weight)"), one(survey, "FROM net")
    assert (scaled["score"], scaled["parameters"]) == pytest.approx(
        (raw["score"], raw["parameters"])
    )


def test_rows_without_weight_are_counted(survey):
    row = one(survey, "FROM bbn_learn(s, weight := if(id <= 10, NULL, (id > 30)::INT))")
    assert (row["n"], row["n_dropped"]) == (7970, 30)


@pytest.mark.parametrize("weight", ["", ", weight := weight"])
def test_an_update_equals_a_refit(survey, weight):
    survey.execute(f"""
        CREATE OR REPLACE TABLE t AS SELECT * EXCLUDE (age, id{", weight" * (not weight)}) FROM s;
        CREATE OR REPLACE TABLE old AS FROM t WHERE area <> 'City' AND injury IS NOT NULL;
        CREATE OR REPLACE TABLE new AS FROM t WHERE area = 'City' OR injury IS NULL;
        CREATE OR REPLACE TABLE e AS FROM bbn_edges(net) WHERE 'age' NOT IN (parent, child);
        CREATE OR REPLACE TABLE first AS FROM bbn_fit(old, e, prior := 3{weight})""")
    updated = one(survey, f"FROM bbn_update(first, new{weight})")
    refit = one(survey, f"FROM bbn_fit(t, e, prior := 3{weight})")
    assert "area has new states: 'City'." in updated["notes"]
    assert updated["score"] == pytest.approx(refit["score"], rel=1e-12)
    updated, refit = (json.loads(row["model"])["state"] for row in (updated, refit))
    counts = [np.concatenate(state.pop("counts")) for state in (updated, refit)]
    np.testing.assert_allclose(*counts, rtol=1e-12)
    assert updated == refit


def test_an_update_knows_a_state_that_another_file_spells_otherwise(survey):
    survey.execute("""CREATE OR REPLACE TABLE t AS
        SELECT * REPLACE (injury::BOOLEAN AS injury, upper(sex) AS sex) FROM s""")
    row = one(survey, "FROM bbn_update(net, t, weight := weight)")
    assert (row["n"], row["parameters"]) == (16_000, one(survey, "FROM net")["parameters"])


def test_a_fit_keeps_columns_that_no_edge_names(con):
    con.execute(
        "CREATE TABLE t AS SELECT i % 2 a, i % 3 b, i % 2 AS same, 1 AS one FROM range(9) r(i)"
    )
    con.execute("CREATE TABLE e AS SELECT 'A' AS parent, 'b' AS child")
    con.execute("CREATE TABLE net AS FROM bbn_fit(t, e, prior := 6)")
    assert one(con, "FROM net")["variables"] == 4
    first = rows(con, "FROM bbn_tables(net, variable := 'b')")[0]
    assert first == {
        "variable": "b",
        "given": [("a", "0")],
        "state": "0",
        "probability": pytest.approx((2 + 1) / (5 + 3)),
        "n": 5,
    }


@pytest.mark.parametrize("method", ["tabu", "hill_climbing", "k2", "tan", "pc"])
def test_required_and_forbidden_edges(survey, method):
    survey.execute("""
        CREATE OR REPLACE TABLE must AS SELECT 'sex' AS parent, 'area' AS child;
        CREATE OR REPLACE TABLE never AS
        FROM (VALUES ('home', 'insured'), ('insured', 'home'), ('id', 'sex')) v(parent, child)""")
    options = f"method := '{method}', required := must, forbidden := never, target := 'injury'"
    found = edges(survey, f"bbn_learn(s, weight := weight, {options})")
    assert ("sex", "area") in found
    assert not found & {("home", "insured"), ("insured", "home")}


def test_k2_follows_the_ordering(survey):
    found = edges(survey, "bbn_learn(s, method := 'k2', score := 'k2', ordering := ['insured'])")
    assert ("insured", "home") in found
    assert "insured" not in {child for _, child in found}


def test_the_bootstrap_is_sure_of_strong_links_only(survey):
    survey.execute("CREATE OR REPLACE TABLE t AS FROM s WHERE id <= 1500")
    call = "bbn_bootstrap(t, replicates := 12, weight := weight, restarts := 1)"
    found = {(row["parent"], row["child"]): row for row in rows(survey, f"FROM {call}")}
    assert found["home", "insured"]["confidence"] == 1
    assert found["home", "insured"]["direction"] + found["insured", "home"]["direction"] == 1
    assert min(row["confidence"] for row in found.values()) < 0.5


def test_networks_by_group_are_asked_by_group(survey):
    survey.execute(
        "CREATE OR REPLACE TABLE nets AS FROM bbn_learn(s, weight := weight, by := area)"
    )
    call = "bbn_query(nets, 'crime_type', by := grp)"
    robbery = dict(
        survey.sql(f"SELECT grp, probability FROM {call} WHERE state = 'Robbery'").fetchall()
    )
    assert robbery["City"] > 2 * robbery["Rural"]
    assert len(rows(survey, "FROM bbn_predict(nets, s, 'injury', by := area)")) == 8000
    with refused("holds 3 groups"):
        survey.execute("FROM bbn_query(nets, 'sex')")


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        (
            "bbn_fit(s, loop)",
            "edges has the cycle (sex -> area -> home -> sex|area -> home|home -> s)",
        ),
        ("bbn_learn(s, required := loop)", "required has the cycle"),
        ("bbn_learn(s, required := two, forbidden := two)", "and so has forbidden"),
        ("bbn_learn(s, required := two, max_parents := 1)", "gives sex 2 parents"),
        ("bbn_learn(s, required := two, method := 'k2')", "put the parent first"),
        ("bbn_learn(s, method := 'tan')", "add target"),
        ("bbn_learn(s, target := 'injry')", "nearest names are 'injury'"),
        ("bbn_learn(s, ordering := ['sex'])", "ordering is for method := 'k2'"),
        ("bbn_learn(s, score := 'bdeu', prior := 0)", "undefined with prior 0"),
        ("bbn_learn(s, weight := -weight)", "weight must be at least 0"),
        ("bbn_learn(s, weight := 0)", "weight is 0 in every row"),
        ("bbn_learn(ids)", "only ids and constants"),
        ("bbn_learn(endless)", r"x is infinite in 1 row \(row 1\)"),
        ("bbn_update(net, s)", "fitted with weights; add weight"),
        ("bbn_update(net, ids, weight := 1)", "source has no column sex"),
    ],
)
def test_wrong_calls_are_explained(survey, sql, message):
    tables = """loop(parent, child) AS (VALUES ('sex', 'area'), ('area', 'home'), ('home', 'sex')),
                two(parent, child) AS (VALUES ('area', 'sex'), ('home', 'sex')),
                ids AS (SELECT id FROM s), endless AS (SELECT 1 / i AS x FROM range(3) r(i))"""
    with refused(message):
        survey.execute(f"WITH {tables} FROM {sql}")


def test_an_empty_table_of_edges_means_none(con):
    con.execute("""
        CREATE OR REPLACE TABLE few AS SELECT sex, injury, weapon
            FROM demo_data('simulated_victims');
        CREATE OR REPLACE TABLE no_edges (parent VARCHAR, child VARCHAR)""")
    assert rows(con, "SELECT variables, edges FROM bbn_fit(few, no_edges)") == [
        {"variables": 3, "edges": 0}
    ]
    for call in ("bbn_learn(few{})", "bbn_bootstrap(few, replicates := 2{})"):
        given = call.format(", required := no_edges, forbidden := no_edges")
        assert rows(con, f"FROM {given}") == rows(con, f"FROM {call.format('')}")


def test_a_group_with_no_network_leaves_the_others_edges(con):
    found = rows(
        con,
        """WITH t AS (SELECT injury, weapon, id > 1 AS rest FROM demo_data('simulated_victims')),
                net AS (FROM bbn_learn(t, by := rest))
           SELECT grp, parent IS NULL AS is_blank FROM bbn_edges(net, by := grp) ORDER BY grp""",
    )
    assert found == [{"grp": False, "is_blank": True}, {"grp": True, "is_blank": False}]
