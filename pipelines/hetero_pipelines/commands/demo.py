"""`hetero-boost demo`: a guest and a local host train on scikit-learn's breast cancer table.

A local host is one that the guest starts itself, as a child process, instead of calling a service.
"""

import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.datasets import load_breast_cancer

from hetero_boost.guest.guest import Guest
from hetero_boost.model.description import describe_metrics
from hetero_boost.params import Params
from hetero_pipelines.cli.console import say
from hetero_pipelines.cli.progress import ProgressBar
from hetero_pipelines.connecting.connect import connect

_GUESTS_COLUMNS = "texture|smoothness|symmetry|fractal"  # the weaker ones
_KNOWN_FRACTION = 0.95  # of the patients, at each party, so that not all ids match
_TRAINING_ROWS = 380


def run() -> dict[str, Any]:
    """Train with and without the host. Print and return both models' held-out metrics."""
    started = time.perf_counter()
    guest_table, host_table, y = _parties_tables()
    say(
        f"Breast cancer: the guest has the diagnosis and {guest_table.shape[1]} columns for "
        f"{len(guest_table)} patients, and the host has {host_table.shape[1]} other columns for "
        f"{len(host_table)}."
    )
    train = guest_table.iloc[:_TRAINING_ROWS]
    held_out = guest_table.iloc[_TRAINING_ROWS:]
    params = Params(rounds=20, depth=3)

    with tempfile.TemporaryDirectory() as folder:
        host_file = Path(folder, "host.csv")
        host_table.to_csv(host_file)
        with connect({"lab": host_file}, model_dir=folder) as hosts, closing(ProgressBar()) as bar:
            guest = Guest(hosts)
            joint_model = guest.fit(train, y[train.index], params, callbacks=[bar])
            # Both models are measured on the same rows: those that the host knows too.
            is_matched = guest.predict(joint_model, held_out)["matched"]
            test = held_out[is_matched]
            joint = guest.evaluate(joint_model, test, y[test.index])["metrics"]
    own_model = Guest().fit(train, y[train.index], params)
    alone = Guest().evaluate(own_model, test, y[test.index])["metrics"]

    summary = joint_model.summary
    say(
        f"Trained on {summary['rows']} matched patients, with {summary['key_bits']}-bit Paillier "
        f"on the {summary['backend']} back end, in {summary['seconds']['fit']:.1f} s."
    )
    say(f"On {len(test)} held-out patients:")
    say(f"  guest alone: {describe_metrics(alone)}")
    say(f"  joint:       {describe_metrics(joint)}")
    seconds = {"total": time.perf_counter() - started}
    return {"guest_alone": alone, "joint": joint, "seconds": seconds}


def _parties_tables() -> tuple[pd.DataFrame, pd.DataFrame, "pd.Series[int]"]:
    """Return the guest's table, the host's table and the labels, all indexed by made-up ids."""
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    ids = "patient-" + X.index.astype(str).rename("id")
    X.index = ids
    y.index = ids
    guest_table = X.filter(regex=_GUESTS_COLUMNS).sample(frac=_KNOWN_FRACTION, random_state=1)
    host_table = X.drop(columns=guest_table.columns).sample(frac=_KNOWN_FRACTION, random_state=2)
    return guest_table, host_table, y
