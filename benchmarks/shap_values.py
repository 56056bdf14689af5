"""SHAP values of 100 trees once every row's sides have arrived, beside XGBoost's on one thread."""

import json
import statistics
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
import xgboost
from measure import record
from workloads import files

from hetero_boost import Guest, Params
from hetero_boost.model.xgboost import XGBoostExport

ROWS = 5000
RUNS = 3


def median_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def run() -> None:
    guest_table, host_table = (pd.read_csv(file, index_col="id") for file in files("credit"))
    X = guest_table.join(host_table, rsuffix="_host")
    y = X.pop("y")
    record("shap", {f"depth {depth}": at_depth(X, y, depth) for depth in (3, 5, 8)})


def at_depth(X: pd.DataFrame, y: pd.Series, depth: int) -> dict[str, float]:
    """Time a whole `predict` with no host, which also reads the table and finds the sides."""
    guest = Guest(workers=1)
    model = guest.fit(X, y, Params(rounds=100, depth=depth))
    document = json.dumps(XGBoostExport(model, {}).document())
    booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(document.encode()))
    rows = X[:ROWS]
    matrix = xgboost.DMatrix(rows)

    theirs = booster.predict(matrix, pred_contribs=True)[:, :-1]
    columns = [f"contribution_{name}" for name in X]
    ours = guest.predict(model, rows, shap=True).reindex(columns=columns, fill_value=0)
    return {
        "seconds": median_seconds(lambda: guest.predict(model, rows, shap=True)),
        "xgboost_seconds": median_seconds(lambda: booster.predict(matrix, pred_contribs=True)),
        "largest_difference": float(np.abs(ours.to_numpy() - theirs).max()),
    }
