"""What hidden partitions cost, what the audit finds, and what a guest gets by choosing labels."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import ours
import pandas as pd
from measure import record
from workloads import BINS, available, files

from hetero_boost import Guest, Host, Params
from hetero_boost.host.policy import Policy
from hetero_boost.tree.binning import FIRST_VALUE_BIN, bin_numbers
from hetero_transfer import memory_pair

ROUNDS = {"breast": 100, "credit": 30}
KNOWN_IDS = 1000
GUESSED_IDS = 2000


def hidden() -> None:
    """Between two runs of the standard mode, as the machine's pace drifts."""
    for workload in filter(available, ("credit", "mid")):
        runs = [ours.train(workload, 3, *flags) for flags in ([], ["--hide-partitions"], [])]
        facts = {name: [run[name] for run in runs] for name in ("seconds", "wire_mb", "auc")}
        record(f"hidden-{workload}", facts)


def audit() -> None:
    for workload in filter(available, ROUNDS):
        record(f"audit-{workload}", _audit(workload, "--noise", "4e6", "--noise", "4e7"))


def audit_sealed() -> None:
    """The sealed protocol's part of `audit`, alone."""
    for workload in filter(available, ROUNDS):
        record(f"audit-sealed-{workload}", _audit(workload, "--protocol", "sealed"))


def _audit(workload: str, *flags: str) -> dict[str, object]:
    guest, host = files(workload)
    command = [ours.COMMAND, "audit", "--data", guest, "--id", "id", "--label", "y", "--json"]
    command += ["--host", f"host={host}", "--rounds", str(ROUNDS[workload]), *flags]
    return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def chosen_labels() -> None:
    """A guest knows some ids' host values, and trains a sealed model to copy each host column.

    It keeps within the default policy: each model has `min_rounds` rounds, and takes one of each
    id's `max_scorings_per_id` scores. So it tries no more columns than that.
    """
    if not available("credit"):
        return
    policy = Policy()
    table = pd.read_csv(files("credit")[1], index_col="id")
    table = table.sample(KNOWN_IDS + GUESSED_IDS, random_state=0)
    right = {}
    in_fullest = []
    for name in table.columns[: policy.max_scorings_per_id]:
        values = table[name].to_numpy(np.float32)
        known_bins, edges = bin_numbers(values[:KNOWN_IDS], BINS)
        true_bins = np.searchsorted(edges, values[KNOWN_IDS:], side="right").clip(FIRST_VALUE_BIN)
        scores = _train_and_score(table, known_bins.astype(float), policy.min_rounds)
        right[name] = float(np.mean(np.rint(scores) == true_bins))
        in_fullest.append(np.mean(true_bins == np.bincount(known_bins).argmax()))
    facts = {
        "baseline": float(np.mean(in_fullest)),
        "right": float(np.mean(list(right.values()))),
        "right_by_column": right,
    }
    record("chosen-labels-credit", facts)


def _train_and_score(host_table: pd.DataFrame, labels: np.ndarray, rounds: int) -> np.ndarray:
    """Train on the first ids, which have these labels, and return the scores of the others."""
    guest_end, host_end = memory_pair()
    guest = Guest({"host": guest_end})
    host = Host(host_end)
    own = pd.DataFrame({"constant": 0.0}, host_table.index)
    params = Params(
        protocol="sealed", objective="squared", rounds=rounds, bins=BINS, learning_rate=1, l2=0
    )
    with ThreadPoolExecutor(1) as thread:
        thread.submit(host.fit, host_table)
        model = guest.fit(own.iloc[: len(labels)], labels, params)
        thread.submit(host.predict, host_table)
        scores = guest.predict(model, own.iloc[len(labels) :], raw=True)
    return scores["raw_score"].to_numpy()
