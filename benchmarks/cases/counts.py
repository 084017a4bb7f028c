import numpy as np
import pyarrow as pa
import statsmodels.api as sm

import crimedb
from benchmarks.harness import Race, case, query
from crimedb import Numbers


def simulated_counts(rows: int, predictors: int) -> tuple[Numbers, Numbers]:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, predictors))
    mean = np.exp(1 + x @ np.linspace(-0.2, 0.2, predictors))
    return x, random.poisson(mean * random.gamma(2, 0.5, rows)).astype(float)


def nb_race(groups: int, rows: int, predictors: int) -> Race:
    x, y = simulated_counts(groups * rows, predictors)
    columns = {f"x{number}": values for number, values in enumerate(x.T)}
    con = crimedb.connect()
    con.register("given", pa.table(columns | {"y": y, "area": np.arange(len(y)) // rows}))
    con.execute("CREATE TABLE t AS FROM given")
    parts = list(zip(np.split(y, groups), np.split(sm.add_constant(x), groups), strict=True))

    def peer() -> Numbers:
        fits = [sm.NegativeBinomial(*part).fit(disp=0, maxiter=200) for part in parts]
        return np.array([[fit.params[1], fit.bse[1]] for fit in fits])

    def agree(ours: pa.Table, theirs: Numbers) -> bool:
        slopes = [each[1] for each in ours["coefficients"].to_pylist()]
        return np.allclose([[s["estimate"], s["std_error"]] for s in slopes], theirs, atol=1e-3)

    by = ", by := area" if groups > 1 else ""
    return Race(query(con, f"FROM nb_fit(t, 'y ~ {' + '.join(columns)}'{by})"), peer, agree)


@case("NB2 with errors, 1M rows x 20", "statsmodels", target=5)
def large(scale: float) -> Race:
    return nb_race(1, int(1_000_000 * scale), 20)


@case("1,000 NB2 fits of 100 rows x 3 with `by`", "statsmodels in a loop", target=10)
def grouped(scale: float) -> Race:
    return nb_race(int(1000 * scale), 100, 3)
