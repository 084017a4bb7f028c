"""Run as a module, this scores both sides on all 77 areas, which the timed case does not."""

import warnings

import numpy as np
import pyarrow as pa
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.model_selection import KFold, cross_val_predict

import crimedb
from benchmarks.harness import Race, case, query

FEATURES, FOLDS_TIMED = 12, 4


def areas(size: int, seed: int):
    """Simulated: two features and the place bear on the outcome. Also gives our side."""
    random = np.random.default_rng(seed)
    x, places = random.normal(size=(size, FEATURES)), random.random((size, 2))
    y = x[:, 0] + 0.7 * np.abs(x[:, 1]) + np.sin(5 * places[:, 0]) + random.normal(0, 0.5, size)
    columns = {f"x{n}": x[:, n] for n in range(FEATURES)}
    con = crimedb.connect()
    con.from_arrow(
        pa.table(columns | {"y": y, "east": places[:, 0], "north": places[:, 1]})
    ).create("areas")
    call = f"areas, 'y ~ {' + '.join(columns)}', ST_Point(east, north), crs := 'planar'"
    return x, places, y, query(con, f"SELECT step_1, predicted FROM two_step_predictions({call})")


def peer_fold(x, places, y, held: int) -> tuple[float, float]:
    """The same job with scikit-learn's defaults: 100 trees, and inner fits on 80% of the rows."""
    train = np.arange(len(y)) != held
    inner = KFold(5, shuffle=True, random_state=0)
    residuals = {
        model: y[train] - cross_val_predict(model, x[train], y[train], cv=inner)
        for model in (
            RandomForestRegressor(random_state=0),
            GradientBoostingRegressor(random_state=0),
        )
    }
    best = min(residuals, key=lambda model: np.mean(residuals[model] ** 2))
    [first] = best.fit(x[train], y[train]).predict(x[[held]])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        process = GaussianProcessRegressor(ConstantKernel() * RBF(0.3) + WhiteKernel())
        [second] = process.fit(places[train], residuals[best]).predict(places[[held]])
    return first, first + second


@case("Nested leave-one-out, 77 areas", "scikit-learn, extrapolated from 4 folds", target=10)
def nested(scale: float) -> Race:
    x, places, y, ours = areas(int(77 * scale), seed=0)

    def agree(found, peer) -> bool:
        """The learners differ, so the predictions must be closer than the noise in the outcome."""
        gaps = found["predicted"].to_numpy()[:FOLDS_TIMED] - np.array(peer)[:, 1]
        return np.sqrt(np.mean(gaps**2)) < 0.5

    return Race(
        ours,
        lambda: [peer_fold(x, places, y, held) for held in range(FOLDS_TIMED)],
        agree,
        peer_factor=len(y) / FOLDS_TIMED,
    )


if __name__ == "__main__":
    for seed in range(8):
        x, places, y, ours = areas(77, seed)
        sides = {
            "crimedb": ours().to_pandas().to_numpy(),
            "scikit-learn": np.array([peer_fold(x, places, y, held) for held in range(77)]),
        }
        for name, predicted in sides.items():
            first, both = 1 - np.mean((predicted.T - y) ** 2, axis=1) / y.var()
            print(f"seed {seed}, {name}: R2 {first:.2f} after step 1, {both:.2f} after both")
