"""The data are drawn from the standard networks that come with pgmpy."""

import gzip
import importlib.resources
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyagrum
import pyarrow as pa

import crimedb
from benchmarks.harness import Race, case, query

Edges = list[tuple[str, str]]

FOLDER = tempfile.TemporaryDirectory()
# R stays open, with the data loaded, and searches again at each line that it is sent.
BNLEARN = """
    d <- read.csv(commandArgs(TRUE), colClasses = "factor"); input <- file("stdin", "r")
    while (length(readLines(input, 1))) cat(t(bnlearn::hc(d, maxp = 4)$arcs), "\\n")
"""
HAS_BNLEARN = bool(shutil.which("Rscript")) and not (
    subprocess.run(["Rscript", "-e", "library(bnlearn)"], capture_output=True).returncode
)
EVIDENCE = ["BP", "CVP", "EXPCO2", "HISTORY", "HRBP", "MINVOL", "PAP", "PCWP", "PRESS", "SAO2"]


def drawn_from(name: str, rows: int) -> tuple[Any, Any]:
    """A database with the network as `net` and rows from it as `sample`; and pyAgrum's network."""
    packed = importlib.resources.files("pgmpy") / f"utils/example_models/{name}.bif.gz"
    path = Path(FOLDER.name, f"{name}.bif")
    path.write_bytes(gzip.decompress(packed.read_bytes()))
    network = pyagrum.loadBN(str(path))
    pyagrum.initRandom(7)
    frame, _ = pyagrum.generateSample(network, rows, with_labels=True)
    # The order of the columns would give away the order of the graph. bnlearn refuses constants.
    varying = sorted(frame.columns[frame.nunique() > 1])
    con = crimedb.connect()
    con.register("given", pa.table(frame[np.random.default_rng(7).permutation(varying)]))
    con.execute("CREATE TABLE sample AS FROM given")
    con.execute(f"CREATE TABLE net AS FROM read_bif({crimedb.literal(path)})")
    return con, network


def bnlearn_search(path: Path) -> Callable[[], Edges]:
    process = subprocess.Popen(
        ["Rscript", "-e", BNLEARN, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )

    def search() -> Edges:
        print(file=process.stdin, flush=True)
        ends = process.stdout.readline().split()
        return list(zip(ends[::2], ends[1::2], strict=True))

    return search


def pyagrum_search(path: Path) -> Callable[[], Edges]:
    learner = pyagrum.BNLearner(str(path), [], False)
    learner.useGreedyHillClimbing().useScoreBIC().useNoPrior().setMaxIndegree(4)
    return lambda: [tuple(map(learner.nameFromId, arc)) for arc in learner.learnDAG().arcs()]


@case("Network search, 223 variables x 25k rows", "bnlearn" if HAS_BNLEARN else "pyAgrum", 10)
def search(scale: float) -> Race:
    con, _ = drawn_from("andes", int(25_000 * scale))
    path = Path(FOLDER.name, "sample.csv")
    con.execute(f"COPY sample TO {crimedb.literal(path)}")

    def scores_as_well(ours: Any, edges: Edges) -> bool:
        con.register("found", pa.table(list(zip(*edges, strict=True)), ["parent", "child"]))
        [(peer,), (truth,)] = con.execute("""
            WITH true_edges AS (FROM bbn_edges(net) WHERE list_has_all(
                (SELECT list(column_name) FROM (DESCRIBE sample)), [parent, child]))
            SELECT score FROM bbn_fit(sample, found)
            UNION ALL SELECT score FROM bbn_fit(sample, true_edges)
        """).fetchall()
        score = ours["score"][0].as_py()
        print(f"BIC: ours {score:,.0f}, peer {peer:,.0f}, true graph {truth:,.0f}", file=sys.stderr)
        return score >= peer

    peer_search = bnlearn_search if HAS_BNLEARN else pyagrum_search
    return Race(query(con, "FROM bbn_learn(sample)"), peer_search(path), scores_as_well)


def posteriors(network: Any, rows: list[dict[str, str]]) -> Callable[[], Any]:
    engine = pyagrum.LazyPropagation(network)
    engine.addTarget("HYPOVOLEMIA")
    engine.setNumberOfThreads(1)  # Its threads cost more than they save on so small a network.

    def loop() -> Any:
        answers = []
        for row in rows:
            engine.updateEvidence(row)
            answers.append(engine.posterior("HYPOVOLEMIA").toarray())
        return np.array(answers)

    return loop


@case("Network posteriors, 100k rows of evidence, 37 nodes", "pyAgrum", target=20)
def batch(scale: float) -> Race:
    con, network = drawn_from("alarm", int(100_000 * scale))
    con.execute(f"CREATE TABLE evidence AS SELECT {', '.join(EVIDENCE)} FROM sample")

    def agree(ours: Any, peer: Any) -> bool:
        found = ours["posterior"].combine_chunks().items.to_numpy()
        return np.allclose(found, peer.ravel(), rtol=0, atol=1e-6)

    return Race(
        query(con, "FROM bbn_predict(net, evidence, 'HYPOVOLEMIA')"),
        posteriors(network, con.table("evidence").to_arrow_table().to_pylist()),
        agree,
    )


@case("Network query from SQL, 37 nodes", "pyAgrum", target=np.inf, allowance=0.02)
def single(scale: float) -> Race:
    con, network = drawn_from("alarm", 1_000)
    [row] = (
        con.sql(f"SELECT {', '.join(EVIDENCE)} FROM sample LIMIT 1").to_arrow_table().to_pylist()
    )
    return Race(
        query(con, f"FROM bbn_query(net, 'HYPOVOLEMIA', evidence := {row})"),
        posteriors(network, [row]),
        lambda ours, peer: np.allclose(ours["probability"], peer[0], rtol=0, atol=1e-6),
    )
