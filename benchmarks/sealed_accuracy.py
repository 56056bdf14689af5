"""Held-out accuracy of the sealed protocol, against the standard mode on the same splits.

The sealed guest and its host are threads of this process, which on small tables is quicker than
gRPC. The standard mode gives the model of the joined table, as `accuracy` checks, so that is
trained in its place.
"""

import time
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import accuracy
import made_up
import numpy as np
import pandas as pd
from measure import record
from sklearn import metrics
from sklearn.model_selection import ShuffleSplit
from workloads import DATA

from hetero_boost import Guest, Host, Params
from hetero_transfer import memory_pair

TABLES = [*accuracy.TABLES, *made_up.TABLES]
DEPTH = 4
BINS = 16
TWEEDIE_POWER = 1.5
AUC_TOLERANCE = 0.003
LOSS_TOLERANCE = 0.02  # a fraction of the standard mode's figure
METRICS = {
    "binary": "AUC",
    "multiclass": "log loss",
    "squared": "RMSE",
    "poisson": "deviance",
    "tweedie": "deviance",
}
HEADER = """\
| Table | Metric | Sealed | Standard | Difference | Its standard error | Within | Seconds |
| --- | --- | --: | --: | --: | --: | --- | --: |"""


def run(tables: Sequence[str] = TABLES, trees: int = 20, splits: int = 5) -> None:
    print(HEADER, flush=True)
    for name in tables:
        if name in made_up.TABLES:
            table = made_up.TABLES[name]()
        elif DATA.exists():
            table = accuracy.read(name)
        else:
            print(f"{name} is skipped: HETERO_BOOST_DATA has no public tables")
            continue
        compare(name, table, trees, ShuffleSplit(splits, test_size=0.25, random_state=0))


def million(trees: int = 10, splits: int = 1) -> None:
    """One split is the default here, since it holds out over a hundred thousand rows."""
    print(HEADER, flush=True)
    compare(
        "million", made_up.million(), trees, ShuffleSplit(splits, test_size=0.1, random_state=0)
    )


def compare(name: str, table: made_up.Table, rounds: int, splitter: ShuffleSplit) -> None:
    """Train both ways on each split, and print the table's line."""
    started = time.perf_counter()
    objective, ours, theirs, y = table
    splits = list(splitter.split(y))
    settings = {"objective": objective, "rounds": rounds, "depth": DEPTH, "bins": BINS}
    if objective == "tweedie":
        settings["tweedie_power"] = TWEEDIE_POWER
    joined = ours.join(theirs)
    standard = [_held_out(Guest(), Params(**settings), joined, y, split) for split in splits]
    sealed_params = Params(**settings, protocol="sealed")
    sealed = [_sealed_held_out(sealed_params, ours, theirs, y, split) for split in splits]

    metric = METRICS[objective]
    result = {"metric": metric, "rounds": rounds, "sealed": sealed, "standard": standard}
    record(f"sealed-accuracy-{name}", result, quiet=True)
    cells = [name, metric, f"{np.mean(sealed):,.4f}", f"{np.mean(standard):,.4f}"]
    cells += [*_judge(metric, sealed, standard), f"{time.perf_counter() - started:.0f}"]
    print("|", " | ".join(cells), "|", flush=True)


def _sealed_held_out(
    params: Params, ours: pd.DataFrame, theirs: pd.DataFrame, y: pd.Series, split
) -> float:
    """Do as `_held_out` does, with a host that serves its two jobs on a thread."""
    guests_end, hosts_end = memory_pair()
    host = Host(hosts_end)

    def serve() -> None:
        host.fit(theirs)
        host.predict(theirs)

    with ThreadPoolExecutor(1) as thread:
        served = thread.submit(serve)
        figure = _held_out(Guest({"host": guests_end}), params, ours, y, split)
        served.result()
    return figure


def _held_out(guest: Guest, params: Params, X: pd.DataFrame, y: pd.Series, split) -> float:
    """Train on a split's first rows, and return scikit-learn's metric of the others' scores."""
    training, held_out = split
    # Doubts about the columns, such as rare categories, would break up the printed table.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = guest.fit(X.iloc[training], y.iloc[training], params)
        scores = guest.predict(model, X.iloc[held_out])
    truth = y.iloc[held_out]
    if params.objective == "binary":
        return metrics.roc_auc_score(truth, scores.probability)
    if params.objective == "multiclass":
        return metrics.log_loss(truth, scores.filter(like="probability"))
    if params.objective == "squared":
        return metrics.root_mean_squared_error(truth, scores.prediction)
    power = 1 if params.objective == "poisson" else TWEEDIE_POWER
    return metrics.mean_tweedie_deviance(truth, scores.prediction, power=power)


def _judge(metric: str, sealed: list[float], standard: list[float]) -> tuple[str, str, str]:
    """Return the mean difference, its standard error, and whether it is within the tolerance."""
    differences = np.subtract(sealed, standard)
    if metric == "AUC":
        tolerance = AUC_TOLERANCE
        form = ".4f"
        is_better = differences.mean() > 0
    else:
        differences /= np.mean(standard)
        tolerance = LOSS_TOLERANCE
        form = ".2%"
        is_better = differences.mean() < 0

    if abs(differences.mean()) <= tolerance:
        verdict = "yes"
    else:
        verdict = "no, better" if is_better else "NO, WORSE"
    error = ""
    if len(differences) > 1:
        error = format(differences.std(ddof=1) / np.sqrt(len(differences)), form)
    return format(differences.mean(), f"+{form}"), error, verdict
