"""A job past each limit, by the limit's row in docs/conventions.md.

Run as a program, it caps its own memory and prints how each job ends, as a line of JSON. Its
argument chooses the `sql` jobs or the `commands`: a command opens a database of its own, and what
that reserves would count against the jobs after it.
"""

import faulthandler
import json
import resource
import sys

MEMORY = 4 * 2**30
HANG_SECONDS = 60

SETUP = """
CREATE MACRO points(n) AS TABLE
    SELECT i, (hash(i) % 9)::INT AS v, DATE '2020-01-01' + (i % 900)::INT AS day,
        ST_SetCRS(ST_Point(400_000 + i % 1000, 300_000 + i // 1000), 'EPSG:27700') AS geom
    FROM range(n) t(i);
CREATE MACRO links(n, k) AS TABLE
    SELECT i AS focal, (i + step) % n AS neighbor, step AS weight
    FROM range(n) t(i), range(1, k + 1) s(step);
CREATE MACRO people(n) AS TABLE SELECT i, i AS kind, i % 2 AS victim FROM range(n) t(i);
CREATE MACRO census(zones, kinds, size) AS TABLE
    SELECT i % zones AS zone, 'kind' AS variable, i % kinds AS category, size AS count
    FROM range(greatest(zones, kinds)) t(i);
CREATE TABLE few AS FROM points(100);
CREATE TABLE many AS FROM points(500_000);
CREATE TABLE net AS WITH t AS (SELECT v, i % 2 AS odd FROM few) FROM bbn_learn(t);
"""


def columns(number, value):
    return ", ".join(f"{value.format(n)} AS x{n}" for n in range(number))


def terms(number):
    return " + ".join(f"x{n}" for n in range(number))


def over(call, **tables):
    return f"WITH {', '.join(f'{name} AS ({sql})' for name, sql in tables.items())} FROM {call}"


def formula(right):
    return over(f"ols_fit(t, 'v ~ {right}')", t=f"SELECT v, {columns(80, 'i')} FROM few")


def chart(kind, arguments, table="many"):
    return f"FROM save_chart({table}, '{kind}', 'chart.png', {arguments})"


def frontier(periods):
    rows = f"SELECT v + sin(i) AS y, i // {periods} AS id, i % {periods} AS year FROM many"
    return over("sfa_fit(t, 'y ~ 1', id := id, period := year)", t=rows)


def microsim(records, kinds, zones, size, method):
    call = f"microsim(s, i, c, method := '{method}')"
    return over(
        call,
        s=f"SELECT i, i % {kinds} AS kind FROM people({records})",
        c=f"FROM census({zones}, {kinds}, {size})",
    )


def shuffled(function, permutations):
    call = f"{function}(t, i, v, w, permutations := {permutations})"
    return over(call, t="FROM points(100_000)", w="FROM links(100_000, 2)")


def history(area, period):
    return over(f"emerging_hotspots(many, {area}, {period}, v, w)", w="FROM links(500_000, 1)")


# Evidence on a child of each pair of six variables ties all six together.
PAIRS = [(one, other) for one in range(6) for other in range(one)]
TIED = over(
    f"bbn_query(m, 'x0', evidence := { {f'x{6 + n}': 1 for n in range(len(PAIRS))} })",
    t=f"SELECT {columns(21, 'hash(i, {}) % 30')} FROM points(2000)",
    e="SELECT * FROM (VALUES "
    + ", ".join(f"('x{parent}', 'x{6 + n}')" for n, pair in enumerate(PAIRS) for parent in pair)
    + ") e(parent, child)",
    m="FROM bbn_fit(t, e)",
)
REPORTS = "SELECT day, day + v AS reported FROM few"

# A tuple is the command line's arguments.
CASES = {
    "Size of a number": ["FROM smooth_rates(few, 1e61, 1)"],
    "Links in new weights": [
        "FROM knn_weights(many, i, geom, k := 400_000)",
        "FROM distance_weights(many, i, geom)",
        "FROM distance_weights(many, i, geom, max_distance := 1e6)",
        over(
            "contiguity_weights(t, i, ST_Expand(geom, 0.1), tolerance := 1e6, crs := 'planar')",
            t="SELECT i, geom::GEOMETRY AS geom FROM points(50_000)",
        ),
    ],
    "Cells over a grid's bounding box": ["FROM make_grid(many, geom, 0.001)"],
    "`permutations` in a test of autocorrelation": [shuffled("moran", 10**12)],
    "Links times `permutations`; a local test counts only unequal weights": [
        shuffled(function, 10**8) for function in ("moran", "local_moran")
    ],
    "Periods in `emerging_hotspots`": [history("i % 10", "i // 10")],
    "Areas times periods in `emerging_hotspots`": [history("i", "i % 1000")],
    "Characters of a formula": [formula(terms(5000))],
    "Products that a formula expands through": [formula(f"({terms(80)})^9")],
    "Terms of a formula": [formula(f"({terms(80)})^2")],
    "Degree of `poly`, and steps of `lag`": [formula("poly(x0, 1000000000)")],
    "Coefficients": ["FROM ols_fit(many, 'v ~ C(i)')"],
    "Rows times coefficients": [over("ols_fit(t, 'v ~ C(k)')", t="SELECT v, i % 4000 k FROM many")],
    "Period effects of a frontier": [frontier(50_000)],
    "Rows times period effects": [frontier(1000)],
    "Pairs of known point and target in `idw`": ["FROM idw(many, geom, v, many, geom)"],
    "Pairs in `idw` with `max_distance` alone": ["FROM idw_cv(many, geom, v, max_distance := 1e6)"],
    "Decays that `idw_cv` compares": [
        "FROM idw_cv(many, geom, v, neighbors := 8, decay_distances := range(1, 9999))"
    ],
    "Rows from `microsim`, which for `'ipf'` are zones times records": [
        microsim(20_000, 2, 20_000, 1e6, method) for method in ("ipf", "trs")
    ],
    "Whole people in one zone": [microsim(2, 2, 1, 1e10, "anneal")],
    "Zones times census categories": [microsim(2, 100_000, 100_000, 1, "trs")],
    "Different survey records times categories, in annealing": [
        microsim(40_000, 40_000, 1, 1, "anneal")
    ],
    "Different survey records times `replicates`": [
        over(
            "small_area_estimates(s, c, victim, replicates := 100_000)",
            s="FROM people(20_000)",
            c="FROM census(1, 20_000, 9)",
        )
    ],
    "Days from `since` to `as_of`": [
        over(f"{function}(t, day, reported, {dates})", t=REPORTS)
        for function, dates in [
            ("delay_shares", "as_of := '9999-01-01'"),
            ("delay_nowcast", "since := '0001-01-01'"),
        ]
    ],
    "Cells of `kde`": ["FROM kde(many, geom, bandwidth := 10, cell_size := 0.3)"],
    "Nodes of the lattice of `kde`": ["FROM kde(many, geom, bandwidth := 0.001)"],
    "Bands of distance or time in `near_repeat`": [
        "FROM near_repeat(many, geom, day, days := range(30_000))"
    ],
    "Nearby pairs times `permutations` in `near_repeat`": ["FROM near_repeat(many, geom, day)"],
    "Crimes in `concentration`": ["FROM concentration(few, i, v * 10**12)"],
    "Areas in `two_step_cv`": ["FROM two_step_cv(many, 'v ~ i', geom)"],
    "Events in `classify_cv`": [over("classify_cv(t, 'victim ~ i')", t="FROM people(1_000_001)")],
    "Rows times `folds`": ["FROM feature_importance(many, 'v ~ i', folds := 1000)"],
    "Panels of a map or chart": [
        chart("histogram", "x := v, by := day"),
        "FROM save_map(few, geom, v, 'map.png', by := i)",
    ],
    "Series of a chart": [chart("scatter", "x := i, y := v, series := i % 20_000")],
    "Names on a chart's axis": [chart("bars", "x := v, label := day")],
    "Bins of a histogram": [chart("histogram", "x := v, options := {bins: 1000000000}", "few")],
    "Cells of a heat grid": [chart("heat_grid", "x := i % 1000, y := i // 1000, value := v")],
    "Variables of a network": [over("bbn_learn(t)", t=f"SELECT {columns(2001, 'v')} FROM few")],
    "States of a network's variable": [
        over("bbn_update(net, t)", t="SELECT 'a' || i AS v, 1 AS odd FROM points(50_000)")
    ],
    "Cells of all a network's tables": [
        over(
            "bbn_fit(t, e)",
            t=f"SELECT {columns(9, 'hash(i, {}) % 30')} FROM points(2000)",
            e="SELECT 'x' || range AS parent, 'x8' AS child FROM range(8)",
        )
    ],
    "Cells that an exact query of a network works through": [TIED],
    "Sets of tests in one round of PC": [
        over(
            "bbn_learn(t, method := 'pc')",
            t=f"SELECT {columns(720, '(i % 2 = 0) <> (hash(i, {}) % 9 = 0)')} FROM points(300)",
        )
    ],
    "`replicates` times `restarts` in `bbn_bootstrap`": [
        "FROM bbn_bootstrap(few, replicates := 10_000, restarts := 10_000)"
    ],
    "Values from `bbn_sample`": ["FROM bbn_sample(net, 1e12)"],
    "Edges in a picture": [
        over(
            "save_chart(e, 'network', 'chart.png')",
            e="SELECT 'a' || i AS parent, 'b' || i AS child FROM points(2000)",
        )
    ],
    "Rows of an Excel export": [("export", "FROM range(1_000_000_000_000)", "-o", "a.xlsx")],
    "Columns of an Excel export": [("export", f"SELECT {columns(16_385, '1')}", "-o", "a.xlsx")],
    "Characters in a cell of Excel": [("export", "SELECT repeat('x', 40_000)", "-o", "a.xlsx")],
    # Last, since the memory that its input takes stays reserved.
    "Links in `spatial_fit`": [
        over("spatial_fit(t, i, 'v ~ 1', w)", t="FROM points(4000)", w="FROM links(4000, 2501)")
    ],
}


def run(con, job):
    """The message of the job's refusal."""
    import duckdb
    from click.testing import CliRunner

    from crimedb._cli import main

    if isinstance(job, tuple):
        return CliRunner().invoke(main, job).stderr
    try:
        con.execute(job).fetchall()
    except duckdb.Error as error:
        return str(error)
    return "it was not refused"


def main(part):
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    import crimedb

    checks = []

    def note_the_check(error, *_):
        if sys._getframe(1).f_code is crimedb.check_limit.__code__:
            caller = sys._getframe(2)
            checks.append([caller.f_code.co_filename, caller.f_lineno])

    crimedb.InputError.__init__ = note_the_check
    with crimedb.connect(config={"threads": 2}) as con:
        con.execute(SETUP)
        for limit, jobs in CASES.items():
            for job in jobs:
                if isinstance(job, tuple) != (part == "commands"):
                    continue
                print(limit, file=sys.stderr)
                faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
                checks.clear()
                ending = {"limit": limit, "message": run(con, job), "checks": checks}
                print(json.dumps(ending), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
