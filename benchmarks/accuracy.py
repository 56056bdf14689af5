"""Held-out accuracy on the public tables: ours, XGBoost on the joined table, the guest alone."""

import tempfile

import numpy as np
import pandas as pd
import xgboost
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import ShuffleSplit
from workloads import DATA

from hetero_boost import Guest, Params
from hetero_pipelines import connect

PAIRS = {
    "breast": "binary",
    "credit": "binary",
    "ionosphere": "binary",
    "vehicle": "multiclass",
    "student": "squared",
    "motor": "squared",
    "dvisits": "poisson",
}
RAW = {"adult.data": "Y", "bank-additional.csv": "conversion", "telco-churn.csv": "Churn"}
RAW_FILES = {file.split(".")[0]: file for file in RAW}
TABLES = [*PAIRS, *RAW_FILES]
OBJECTIVES = {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "squared": "reg:squarederror",
    "poisson": "count:poisson",
}
ROUNDS, DEPTH, BINS = 30, 4, 32


def read(name: str) -> tuple[str, pd.DataFrame, pd.DataFrame, pd.Series]:
    """A public table's objective, the guest's columns, the host's columns and the labels."""
    if name in PAIRS:
        ours, theirs = (
            pd.read_csv(DATA / "pairs" / f"{name}_{party}.csv", index_col=0).rename_axis("id")
            for party in ("guest", "host")
        )
        return PAIRS[name], ours.iloc[:, 1:], theirs.add_prefix("host "), ours.iloc[:, 0]
    file = RAW_FILES[name]
    separator = ";" if file.startswith("bank") else ","
    table = pd.read_csv(DATA / "raw" / file, sep=separator, skipinitialspace=True, na_values="?")
    table = table.drop(columns="customerID", errors="ignore").rename_axis("id")
    y = pd.Series(pd.factorize(table.pop(RAW[file]), sort=True)[0], table.index)
    return "binary", table.iloc[:, ::2], table.iloc[:, 1::2], y


def score(objective: str, y: pd.Series, predicted: np.ndarray) -> float:
    if objective in ("binary", "multiclass"):
        return roc_auc_score(y, predicted, multi_class="ovr")
    return root_mean_squared_error(y, predicted)


def with_guest(guest: Guest, objective: str, X: pd.DataFrame, y: pd.Series, split) -> float:
    train, test = split
    # The model does not depend on the key's length, so a short one saves time here.
    params = Params(
        objective=objective, rounds=ROUNDS, depth=DEPTH, bins=BINS, key_bits=512, insecure_key=True
    )
    scores = guest.predict(guest.fit(X.iloc[train], y.iloc[train], params), X.iloc[test])
    chances = scores.filter(like="probability")
    return score(objective, y.iloc[test], chances.squeeze() if chances.size else scores.prediction)


def with_xgboost(objective: str, X: pd.DataFrame, y: pd.Series, split) -> float:
    X = X.astype(dict.fromkeys(X.select_dtypes("str"), "category"))
    train, test = (xgboost.DMatrix(X.iloc[r], y.iloc[r], enable_categorical=True) for r in split)
    options = {
        "objective": OBJECTIVES[objective],
        "max_depth": DEPTH,
        "max_bin": BINS,
        "nthread": 1,
    }
    options |= {"num_class": y.nunique()} if objective == "multiclass" else {}
    return score(objective, y.iloc[split[1]], xgboost.train(options, train, ROUNDS).predict(test))


def run() -> None:
    print("| Table | Metric | hetero-boost | XGBoost, joined | Guest alone | Spread of splits |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in TABLES:
        objective, ours, theirs, y = read(name)
        splits = list(ShuffleSplit(5, test_size=0.25, random_state=0).split(ours))
        runs = [
            (
                with_guest(Guest(), objective, ours.join(theirs), y, split),
                with_xgboost(objective, ours.join(theirs), y, split),
                with_guest(Guest(), objective, ours, y, split),
            )
            for split in splits
        ]
        # Training across parties gives the joined table's model. One split has to show that.
        with (
            tempfile.TemporaryDirectory() as folder,
            connect({"host": theirs}, model_dir=folder) as hosts,
        ):
            if with_guest(Guest(hosts), objective, ours, y, splits[0]) != runs[0][0]:
                raise AssertionError(f"on {name}, two parties and the joined table disagree")
        figures = [*np.mean(runs, axis=0), np.std(runs, axis=0, ddof=1)[1]]
        metric = "AUC" if objective in ("binary", "multiclass") else "RMSE"
        print(
            f"| {name} | {metric} | " + " | ".join(f"{x:.4f}" for x in figures) + " |", flush=True
        )
