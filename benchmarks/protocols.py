"""The lattice protocol beside Paillier and SecretFlow. Every time includes the set-up."""

import tempfile
from collections.abc import Sequence
from typing import Any

import ours
import pandas as pd
import peers
from measure import record
from relay import THIN_LINK, reroute
from workloads import BINS, available, files

from hetero_boost import Guest, Params
from hetero_pipelines import connect

TREES = 30
PEER_TREES = {"credit": TREES, "large": 4}  # enough for its set-up to count for little
# Workloads with depths: a tiny table, a usual one, and deep trees.
LINK_JOBS = (("breast", 3), ("credit", 5), ("credit", 7))


def beside_secretflow(workloads: Sequence[str] = ("credit", "large")) -> None:
    """Time lattice before, between and after the peer and Paillier, as a machine's pace drifts."""
    python = peers.install("secretflow")
    for workload in filter(available, workloads):
        runs = [_lattice(workload)]
        peer = peers.run(python, "secretflow", "ou", workload, PEER_TREES[workload])
        runs.append(_lattice(workload))
        paillier = ours.train(workload, TREES)
        runs.append(_lattice(workload))
        if any(run["auc"] != paillier["auc"] for run in runs):
            raise RuntimeError("the two protocols gave different models")
        ours.record_median([paillier])
        lattice = ours.record_median(runs)
        comparison = {
            "seconds_a_tree": lattice["seconds"],
            "secretflow_ou_over_lattice": peer["seconds"] / lattice["seconds"],
            "paillier_over_lattice": paillier["seconds"] / lattice["seconds"],
            "lattice_mb": TREES * lattice["wire_mb"],
            "paillier_mb": TREES * paillier["wire_mb"],
        }
        record(f"lattice-{workload}", comparison)


def scaling(small: str = "large", big: str = "million") -> None:
    """Time the big workload between two runs of the small one."""
    before = _lattice(small)
    result = _lattice(big)
    after = _lattice(small)
    ours.record_median([result])
    small_seconds = (before["seconds"] + after["seconds"]) / 2
    guest_mb, *others_mb = result["peak_mb_each"]
    comparison = {
        "seconds_a_tree": result["seconds"],
        f"over_{small}": result["seconds"] / small_seconds,
        "guest_peak_mb": guest_mb,
        "host_peak_mb": max(others_mb),
    }
    record(f"lattice-scaling-{big}", comparison)


def links(jobs: Sequence[tuple[str, int]] = LINK_JOBS, trees: int = TREES) -> None:
    """Time each protocol with a local host, directly and through the relay. Print table rows."""
    rows = []
    for workload, depth in jobs:
        if not available(workload):
            continue
        for protocol in ("paillier", "lattice"):
            params = Params(rounds=trees, depth=depth, bins=BINS, l2=0.1, protocol=protocol)
            near, far = _near_and_far(workload, params)
            result = {
                "trees": trees,
                "loopback_seconds": near["seconds"]["fit"],
                "relay_seconds": far["seconds"]["fit"],
                "mb": sum(near["bytes"].values()) / 1e6,
            }
            record(f"links-{workload}-{depth}-{protocol}", result)
            rows.append(
                f"| `{workload}` | {depth} | {protocol} | {result['loopback_seconds']:.1f} "
                f"| {result['relay_seconds']:.1f} | {result['mb']:,.0f} |"
            )
    print(*rows, sep="\n")


def _lattice(workload: str) -> dict[str, Any]:
    return ours.train(workload, TREES, "--protocol", "lattice")


def _near_and_far(workload: str, params: Params) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the summaries of one job without the relay, and with it."""
    guest_file, host_file = files(workload)
    X = pd.read_csv(guest_file, index_col="id")
    y = X.pop("y")
    with (
        tempfile.TemporaryDirectory() as folder,
        connect({"host": host_file}, model_dir=folder) as hosts,
    ):
        near = Guest(hosts).fit(X, y, params)
        reroute(hosts["host"].endpoint, f"{folder}/relay", THIN_LINK)
        far = Guest(hosts).fit(X, y, params)
    return near.summary, far.summary
