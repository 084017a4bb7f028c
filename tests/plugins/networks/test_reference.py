"""Against bnlearn's scores, pgmpy's and pyAgrum's posteriors, and the real surveys."""

import gzip
import json
import re
import warnings

import numpy as np
import pytest

import crimedb
from crimedb_networks.network import Network
from support import column, create, one, rows

with warnings.catch_warnings():
    # SWIG's types warn as they are made, and crash if that is an error.
    warnings.simplefilter("ignore")
    import pyagrum

NETWORKS = [
    *("alarm", "andes", "asia", "cancer", "child", "earthquake", "hailfinder", "hepar2"),
    *("insurance", "pigs", "sachs", "survey", "win95pts"),
]


def load(con, shared, name):
    reference = json.loads((shared / f"reference/bn_{name}.json").read_text())
    path = shared / f"reference/{name}.csv.gz"
    con.execute(f"CREATE TABLE d AS FROM read_csv('{path}', all_varchar = true, header = true)")
    parents, children = zip(*reference["arcs"], strict=True)
    create(con, "e", parent=parents, child=children)
    return reference


@pytest.mark.parametrize("name", ["asia", "alarm"])
def test_scores_and_posteriors_match_the_reference(con, shared, name):
    reference = load(con, shared, name)
    for key, options in {
        "bic": "score := 'bic'",
        "aic": "score := 'aic'",
        "k2": "score := 'k2'",
        "bdeu_iss1": "score := 'bdeu'",
        "bdeu_iss10": "score := 'bdeu', prior := 10",
    }.items():
        row = one(con, f"FROM bbn_fit(d, e, {options})")
        assert row["score"] == pytest.approx(reference[key]["value"], abs=1e-8, rel=0)
    assert row["loglik"] == pytest.approx(reference["loglik"]["value"], abs=1e-8, rel=0)
    assert (row["n"], row["parameters"]) == (reference["n"], reference["n_parameters"])
    con.execute("CREATE TABLE net AS FROM bbn_fit(d, e, prior := 0)")
    for asked in json.loads((shared / f"reference/bn_{name}_posteriors.json").read_text())[
        "queries"
    ]:
        call = f"bbn_query(net, '{asked['target']}', evidence := {asked['evidence']})"
        found = dict(con.execute(f"SELECT state, probability FROM {call}").fetchall())
        assert found == pytest.approx(asked["posterior"], abs=1e-12)


@pytest.mark.parametrize("order", [sorted, list, reversed])
def test_the_search_reaches_the_true_graphs_score_in_any_order_of_columns(con, shared, order):
    reference = load(con, shared, "alarm")
    con.execute(f"CREATE VIEW v AS SELECT {', '.join(order(con.table('d').columns))} FROM d")
    assert one(con, "FROM bbn_learn(v)")["score"] > reference["bic"]["value"]


def test_hill_climbing_finds_what_bnlearns_does(con, shared):
    reference = load(con, shared, "alarm")
    found = one(con, "FROM bbn_learn(d, method := 'hc')")
    assert found["score"] == pytest.approx(reference["hc"]["bic"], abs=1e-6, rel=0)


@pytest.mark.parametrize("name", NETWORKS)
def test_posteriors_match_pyagrums(con, shared, tmp_path, name):
    """pyAgrum refuses states such as `<5`. It reads few digits, so it then gets them all."""
    path = shared / f"data/bayes_nets/{name}.bif.gz"
    text = gzip.decompress(path.read_bytes()).decode()
    text = re.sub(
        r"(?<=\] \{).*(?=\})|(?<=  \().*(?=\))",
        lambda listed: ", ".join(
            f"x{word.strip().encode().hex()}" for word in listed[0].split(",")
        ),
        text,
    )
    (tmp_path / "plain.bif").write_text(text)
    peer = pyagrum.loadBN(str(tmp_path / "plain.bif"))
    con.execute(f"CREATE TABLE net AS FROM read_bif('{path}')")
    ours = Network.restore(json.loads(one(con, "SELECT model FROM net")["model"])["state"])
    states = {variable.name: variable.states for variable in ours.variables}
    for family, table in zip(ours.families, ours.tables, strict=True):
        names = [ours.names[variable] for variable in family]
        theirs = peer.cpt(names[-1])
        precise = table.transpose([names.index(each) for each in reversed(theirs.names)])
        np.testing.assert_allclose(theirs.toarray(), precise, atol=1e-6)
        theirs.fillWith(precise.ravel().tolist())
    drawn = "map(list(variable), list(state)) FROM bbn_sample(net, 3) GROUP BY draw ORDER BY draw"
    random = np.random.default_rng(0)
    for draw in column(con, f"SELECT {drawn}"):
        target, *given = random.permutation(list(states))[:9].tolist()
        engine = pyagrum.LazyPropagation(peer)
        engine.addTarget(target)
        engine.setEvidence({each: states[each].index(draw[each]) for each in given})
        expected = pytest.approx(engine.posterior(target).tolist(), abs=1e-12)
        evidence = {each: draw[each] for each in given}
        call = f"bbn_query(net, '{target}', evidence := {evidence})"
        assert column(con, f"SELECT probability FROM {call}") == expected
        create(con, "t", **{each: [state] for each, state in evidence.items()})
        predicted = one(con, f"FROM bbn_predict(net, t, '{target}')")
        assert [probability for _, probability in predicted["posterior"]] == expected


@pytest.mark.parametrize("ending", ["bif", "xml"])
def test_pyagrum_reads_what_is_written(survey, tmp_path, ending):
    path = tmp_path / f"net.{ending}"
    survey.execute(f"FROM write_bif(net, {crimedb.literal(path)})")
    if ending == "xml":
        # pyAgrum can't read past the document type, which WEKA asks for.
        text = re.sub(r"(?s)<!DOCTYPE.*?\]>", "", path.read_text())
        (path := path.with_suffix(".bifxml")).write_text(text)
    engine = pyagrum.LazyPropagation(pyagrum.loadBN(str(path)))
    engine.setEvidence({"reported_police": "Yes", "area": "City"})
    call = "bbn_query(net, 'age', evidence := {reported_police: 'Yes', area: 'City'})"
    expected = column(survey, f"SELECT probability FROM {call}")
    assert engine.posterior("age").tolist() == pytest.approx(expected, abs=1e-6)


def test_the_ncvs_is_learned_as_it_comes(con, shared):
    con.execute(
        f"CREATE TABLE s AS FROM '{shared}/data/ncvs/ncvs_2016_2019_incident_recoded.csv.gz'"
    )
    con.execute("CREATE TABLE net AS FROM bbn_learn(s, weight := wgt)")
    row = one(con, "FROM net")
    assert row["n"] == 44_841
    assert row["parameters"] < 20_000
    assert {
        "Left out as an id: id.",
        "Left out as a constant: sex_crime.",
        "Left out as a copy of reported_police: response.",
    } < set(row["notes"])
    assert any(note.startswith("age is binned") for note in row["notes"])
    evidence = "{sex: 'Female', crime_type: 'Completed rape'}"
    answer = rows(con, f"FROM bbn_query(net, 'reported_police', evidence := {evidence})")[0]
    assert answer["ignored_evidence"] == ["sex"]


def test_codes_of_crimes_are_not_binned_and_the_wide_file_is_learned(con, shared):
    folder = shared / "data/ncvs"
    con.execute(f"""CREATE TABLE net AS
        FROM bbn_learn('{folder}/ncvs_2021_incident.csv.gz', weight := WGTVICCY)""")
    assert "Left out as an id: IDHH, IDPER." in one(con, "FROM net")["notes"]
    assert len(rows(con, "FROM bbn_query(net, 'V4529', evidence := {V4399: 1})")) == 34
    wide = one(con, f"FROM bbn_learn('{folder}/scs_wide_204col.csv.gz')")
    assert (wide["n"], wide["variables"]) == (4_947, 194)
