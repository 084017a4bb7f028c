"""Queries, checks, files and pictures from SQL."""

import json
import math

import numpy as np
import pytest

from support import column, one, refused, rows

# a -> b -> c, and d on its own. b is never 'on' when a is 'off'.
CHAIN = """network chain { }
variable a { type discrete [ 2 ] { on, off }; }
variable b { type discrete [ 2 ] { on, off }; }
variable c { type discrete [ 3 ] { 2, 1, 0 }; }
variable d { type discrete [ 2 ] { yes, no }; }
probability ( a ) { table 0.25, 0.75; }
probability ( b | a ) {
  (off) 0.0, 1.0;
  (on) 0.8, 0.2;
}
probability ( c | b ) {
  (on) 0.5, 0.3, 0.2;
  (off) 0.1, 0.1, 0.8;
}
probability ( d ) { table 0.5, 0.5; }"""
# As the first release stored it. Later ones must still read it.
STORED = """{"format":1,"kind":"bayesian_network","version":1,"state":{"variables":[
{"name":"age","states":["under 30","30 and over"],"cuts":[30.0],"is_enum":false},
{"name":"told","states":["No","Yes"],"cuts":[],"is_enum":false}],"parents":[[],[0]],
"counts":[[4,6],[3,1,2,4]],"n":10,"prior":0.0,"score":"bic","is_weighted":false,"left_out":{}}}"""


@pytest.fixture
def chain(con, tmp_path):
    (tmp_path / "chain.bif").write_bytes(CHAIN.replace("\n", "\r\n").encode("utf-8-sig"))
    con.execute(f"CREATE TABLE net AS FROM read_bif('{tmp_path}/chain.bif')")
    return con


def ask(con, target, evidence, network="net"):
    call = f"bbn_query({network}, '{target}', evidence := {evidence})"
    return column(con, f"SELECT probability FROM {call}")


def test_a_query_by_hand(chain):
    on = rows(chain, "FROM bbn_query(net, 'B', evidence := {C: [2, 1], d: true})")[0]
    assert on["probability"] == pytest.approx(0.2 * 0.8 / (0.2 * 0.8 + 0.8 * 0.2))
    assert (on["state"], on["baseline"]) == ("on", pytest.approx(0.2))
    assert on["ignored_evidence"] == ["d"]
    assert "b doesn't depend on d" in on["notes"][0]
    assert ask(chain, "b", "{c: 0}")[0] == pytest.approx(0.04 / (0.04 + 0.64))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'d', evidence := {c: 1, a: 'off', b: 'on'}", "impossible.* a = off with b = on a prob"),
        ("'a', evidence := {b: 'of'}", "state 'of', which it lacks; the nearest are 'off'"),
        ("'a', evidence := {bb: 'on'}", "nearest names are 'b'"),
        ("'a', evidence := {b: NULL}", r"state '\(blank\)', which it lacks"),
        ("'a', evidence := {b: []}", "empty list"),
        ("'a', evidence := {a: 'on'}", "names the target"),
        ("'a', evidence := 'b = on'", "must be a struct"),
    ],
)
def test_wrong_queries_are_explained(chain, arguments, message):
    with refused(message):
        chain.execute(f"FROM bbn_query(net, {arguments})")


def test_predictions_with_unknown_strange_and_impossible_rows(chain):
    chain.execute("""CREATE TABLE t AS FROM (VALUES ('on', NULL, 1), ('on', 'maybe', 1),
        ('off', 'on', 1), (NULL, 'ON', NULL)) v(a, b, c)""")
    unknown, strange, impossible, given = rows(chain, "FROM bbn_predict(net, t, 'c')")
    assert [each for _, each in unknown["posterior"]] == pytest.approx(ask(chain, "c", "{a: 'on'}"))
    assert (strange["posterior"], unknown["notes"]) == (unknown["posterior"], [])
    assert "b is taken as unknown" in strange["notes"][0]
    assert [impossible[name] for name in ("predicted", "probability", "posterior")] == [None] * 3
    assert "probability of 0" in impossible["notes"][0]
    assert (given["predicted"], given["probability"]) == ("2", pytest.approx(0.5))
    with refused("no column of evidence"):
        chain.execute("WITH u AS (SELECT c FROM t) FROM bbn_predict(net, u, 'c')")


def test_an_explanation_leaves_out_one_piece_at_a_time(chain):
    found = rows(chain, "FROM bbn_explain(net, 'b', {d: 'no', c: 2, a: 'on'}, state := 'on')")
    assert [(row["variable"], row["ignored"]) for row in found] == [
        ("a", False),
        ("c", False),
        ("d", True),
    ]
    assert found[0]["without"] == pytest.approx(ask(chain, "b", "{c: 2}")[0])
    assert found[0]["alone"] == pytest.approx(0.8)
    assert found[1]["change"] == pytest.approx(0.4 / 0.42 - 0.8)
    assert found[2]["change"] == 0


def test_strength_is_mutual_information_and_the_blanket_has_roles(chain):
    def entropy(share):
        return -share * math.log2(share) - (1 - share) * math.log2(1 - share)

    strongest = rows(chain, "FROM bbn_edges(net)")[0]
    assert strongest == {
        "parent": "a",
        "child": "b",
        "strength": pytest.approx(entropy(0.2) - 0.25 * entropy(0.8)),
        "score_gain": None,
    }
    blanket = chain.execute("FROM bbn_markov_blanket(net, 'b')").fetchall()
    assert blanket == [("a", "parent"), ("c", "child")]
    assert rows(chain, "FROM bbn_markov_blanket(net, 'd')") == []


def test_the_score_gain_is_what_a_fit_without_the_edge_loses(survey):
    survey.execute("CREATE OR REPLACE TABLE e AS FROM bbn_edges(net) WHERE child <> 'insured'")
    gain = one(survey, "FROM bbn_edges(net) WHERE child = 'insured'")["score_gain"]
    without = one(survey, "FROM bbn_fit(s, e, weight := weight)")["score"]
    assert one(survey, "FROM net")["score"] - without == pytest.approx(gain)


def test_a_check_shows_the_difference_that_the_graph_ignores(survey):
    survey.execute("""CREATE OR REPLACE TABLE sparse AS
                      FROM bbn_learn(s, weight := weight, max_parents := 0)""")
    call = "bbn_check(sparse, s, 'reported_police', evidence := {injury: 'Yes'}, weight := weight)"
    found = one(survey, f"FROM {call} WHERE state = 'Yes'")
    expected = one(
        survey,
        """SELECT count(*) AS n, weighted_avg((reported_police = 'Yes')::INT, weight) AS observed
           FROM s WHERE injury = 'Yes'""",
    )
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert (found["agrees"], found["ignored_evidence"]) == (False, ["injury"])
    assert found["probability"] < found["ci_low"] < found["observed"] < found["ci_high"]


def test_evidence_that_no_row_has_is_pointed_out(survey):
    call = "bbn_check(net, s, 'sex', evidence := {weapon: NULL, injury: 'Yes'}, weight := weight)"
    found = rows(survey, f"FROM {call}")[0]
    assert (found["n"], found["observed"], found["agrees"]) == (0, None, None)
    assert found["notes"][0].startswith("No row of the data had")


def test_validation_agrees_with_the_fit_and_the_predictions(survey):
    survey.execute("""
        CREATE OR REPLACE TABLE exact AS FROM bbn_learn(s, weight := weight, prior := 0);
        CREATE OR REPLACE TABLE v AS FROM bbn_validate(exact, s, weight := weight, queries := 60)
    """)
    found = {(row["measure"], row["variable"]): row for row in rows(survey, "FROM v")}
    apart = one(survey, "FROM bbn_learn(s, weight := weight, max_parents := 0)")["loglik"]
    likelihood = found["log_likelihood", None]
    assert likelihood["network"] == pytest.approx(one(survey, "FROM exact")["loglik"] / 8000)
    assert likelihood["baseline"] == pytest.approx(apart / 8000)
    expected = one(
        survey,
        """SELECT weighted_avg((predicted = home)::INT, weight) AS accuracy,
                  weighted_avg(-ln(posterior[home]), weight) AS log_loss
           FROM bbn_predict(exact, s, 'home')""",
    )
    assert {name: found[name, "home"]["network"] for name in expected} == pytest.approx(expected)
    gaps = column(survey, "SELECT abs(network - observed) FROM v WHERE measure = 'share'")
    assert (len(gaps), found["share_error", None]["network"]) == (60, pytest.approx(np.mean(gaps)))
    assert (
        found["share_coverage", None]["network"] > 0.9 > found["share_coverage", None]["baseline"]
    )


def test_validation_gives_no_figure_for_impossible_rows(chain):
    chain.execute("""CREATE TABLE t AS FROM (VALUES ('off', 'on', 1, 'no'), ('on', 'on', 1, 'no'),
        ('on', 'on', 7, 'no')) v(a, b, c, d)""")
    found = one(chain, "FROM bbn_validate(net, t) WHERE measure = 'log_likelihood'")
    assert (found["n"], found["network"]) == (2, None)
    assert "lacks, in c: 1." in found["notes"][0]
    assert "impossible" in found["notes"][-1]


def test_a_sample_can_be_fitted_again(chain):
    chain.execute("""
        CREATE TABLE t AS PIVOT bbn_sample(net, 20000) ON variable USING first(state);
        CREATE TABLE e AS FROM bbn_edges(net);
        CREATE TABLE again AS FROM bbn_fit(t, e)""")
    off, on = ask(chain, "a", "{c: 2}", "again")
    assert [on, off] == pytest.approx(ask(chain, "a", "{c: 2}"), abs=0.02)
    with refused("drawn values and the limit"):
        chain.execute("FROM bbn_sample(net, 1e10)")


@pytest.mark.parametrize("name", ["net.bif", "net.BIF.gz", "net.xml", "net.xml.gz"])
def test_a_file_keeps_the_probabilities(survey, tmp_path, name):
    survey.execute(f"FROM write_bif(net, '{tmp_path / name}')")
    survey.execute(f"CREATE OR REPLACE TABLE again AS FROM read_bif('{tmp_path / name}')")
    tables = [column(survey, f"SELECT probability FROM bbn_tables({n})") for n in ("net", "again")]
    np.testing.assert_allclose(*tables, rtol=1e-14)
    with refused("holds no counts"):
        survey.execute("FROM bbn_update(again, s)")


def test_awkward_names_stay_text_and_distinct(con, tmp_path):
    labels = ["$50, or {more};", "<b>&", "a b", "a_b", "table", "é"]
    con.execute('CREATE TABLE t AS SELECT unnest(?) AS "what (kind)"', [labels])
    con.execute("CREATE TABLE net AS FROM bbn_learn(t)")
    for ending in "xml", "bif":
        notes = one(con, f"FROM write_bif(net, '{tmp_path}/n.{ending}')")["notes"]
        again = (
            f"WITH n AS (FROM read_bif('{tmp_path}/n.{ending}')) SELECT state FROM bbn_tables(n)"
        )
        found = column(con, again)
        assert (found == labels, len(set(found))) == (not notes, len(labels))
        assert bool(notes) == (ending == "bif")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  (off) 0.0, 1.0;\n", "", "gives b a row of probabilities that is missing"),
        ("0.25, 0.75", "0.25, 0.25", "doesn't sum to 1"),
        ("( a ) { table 0.25, 0.75; }", "( a | b ) { table 0.5, 0.5, 0.5, 0.5; }", "the cycle"),
        ("probability ( d ) { table 0.5, 0.5; }", "", "not a whole network"),
        (CHAIN, "id,name", "not a whole network"),
        (CHAIN, "<BIF>", "not a whole network"),
    ],
)
def test_broken_files_are_refused(con, tmp_path, old, new, message):
    (tmp_path / "bad.bif").write_text(CHAIN.replace(old, new))
    with refused(message):
        con.execute(f"FROM read_bif('{tmp_path}/bad.bif')")


def test_a_stored_network_opens_and_a_damaged_one_is_refused(con):
    con.execute("CREATE TABLE net AS SELECT ? AS model", [STORED])
    assert ask(con, "told", "{age: 29.5}") == pytest.approx([0.75, 0.25])
    for damage in {"parents": [[1], [0]]}, {"counts": [[4, 6], [3]]}, {"prior": "x"}, {"n": -1}:
        stored = json.loads(STORED)
        stored["state"] |= damage
        con.execute("UPDATE net SET model = ?", [json.dumps(stored)])
        with refused("damaged model"):
            ask(con, "told", "NULL")


def test_the_picture_shows_the_graph_or_a_neighbourhood(survey, tmp_path):
    def names(options):
        path = tmp_path / "net.svg"
        call = f"save_chart(e, 'network', '{path}', options := {options})"
        survey.execute(f"WITH e AS (FROM bbn_edges(net)) FROM {call}")
        return {name for name in survey.table("s").columns if f">{name}</text>" in path.read_text()}

    assert len(names("NULL")) == 10
    blanket = column(survey, "SELECT variable FROM bbn_markov_blanket(net, 'insured')")
    assert names("{around: 'Insured'}") == {"insured", *blanket}
    assert names("{around: 'insured', steps: 1}") == {"insured", "home", "reported_police"}
    with refused("nearest names are 'insured'"):
        names("{around: 'insure'}")
