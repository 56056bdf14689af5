"""The sealed protocol's time, bytes and memory, beside SecretFlow and against its targets.

A time a tree includes the set-up, and does not include reading the tables or matching ids.
"""

import tempfile
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
import peers
from measure import record
from relay import THIN_LINK
from sealed_host import Job, SealedHost, serving
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from workloads import WORKLOADS, files, read

from hetero_boost import Guest, Params
from hetero_boost.sealed_trees import LEAF
from hetero_pipelines import load

TREES = 10
HELD_OUT = 0.1
SCORING_RUNS = 3


def beside_ss_xgb(workload: str, speedup: float, trees: int = TREES, peer_trees: int = 2) -> None:
    """Time ours, and then SecretFlow's boosting on secret shares."""
    python = peers.install("secretflow")
    ours = _timed(workload, trees)
    peer = peers.run_ss_xgb(python, workload, peer_trees)
    _compare(workload, ours, peer, speedup)
    _held_out_auc(workload, trees)


def beside_ou(
    workload: str, speedup: float, most_mb: float, trees: int = TREES, peer_trees: int = 2
) -> None:
    """Time ours, and then SecretFlow's SecureBoost with its fastest encryption."""
    python = peers.install("secretflow")
    ours = _timed(workload, trees)
    peer = peers.run(python, "secretflow", "ou", workload, peer_trees)
    _compare(workload, ours, peer, speedup)
    _at_most(f"{workload}: MB a tree", ours["wire_mb"], most_mb)
    _held_out_auc(workload, trees)


def thin_link(workload: str = "tall", trees: int = TREES) -> None:
    """Time a job through a relay of 200 Mbit/s each way, with a round trip of 20 ms."""
    with serving(files(workload)[1]) as near, near.behind(THIN_LINK) as far:
        job = _train(far, workload, trees)
        result = _facts(far, job, trees)
    # The link carries both directions at once, so no job can be faster than the fuller of them.
    most_bits = 8 * max(job.report["bytes"].values())
    result["link_seconds"] = most_bits / THIN_LINK.bits_per_second / trees
    record(f"sealed-link-{workload}", result)
    _at_most(f"{workload}: seconds a tree through the relay", result["seconds"], 25)


def scaling(small: str = "large", big: str = "million", trees: int = 2) -> None:
    """Time the big workload between two runs of the small one, which has the same columns."""
    before = _timed(small, trees)
    result = _timed(big, trees)
    after = _timed(small, trees)
    ratio = result["seconds"] / mean([before["seconds"], after["seconds"]])
    record(
        f"sealed-scaling-{big}",
        {"over_small": ratio, "small_seconds": [before["seconds"], after["seconds"]]},
    )
    _at_most(f"{big}: time over {small}'s", ratio, WORKLOADS[big].rows / WORKLOADS[small].rows)
    for party in ("guest", "host"):
        _at_most(f"{big}: the {party}'s peak MB", result[f"{party}_peak_mb"], 8000)


def scoring(
    workload: str = "narrow", rows: int = 10_000, trees: int = 100, training_rows: int = 1500
) -> None:
    """Time `predict` with full trees, which cost the most. It has no cache."""
    X, _, _ = read(workload)
    depth = WORKLOADS[workload].depth
    # Labels that are coin tosses leave no node pure, and few bins leave no node small.
    tosses = np.random.default_rng(0).integers(2, size=training_rows)
    flags = ["--label", "y", "--protocol", "sealed", "--rounds", trees, "--depth", depth]
    flags += ["--bins", 3, "--learning-rate", 0.05, "--min-child-weight", 0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        X[:training_rows].assign(y=tosses).to_csv(folder / "training.csv")
        X[-rows:].to_csv(folder / "scored.csv")
        with serving(files(workload)[1], folder) as host:
            host.run("train", folder / "training.csv", *flags)
        splits = _splits_per_tree(host)
        print(f"splits per tree, of {2**depth - 1}:", *splits, flush=True)
        if mean(splits) < 0.98 * (2**depth - 1):
            raise RuntimeError("the trees are not full, so their time would flatter")
        with serving(files(workload)[1], folder) as host:  # anew, for its peak memory
            jobs = [
                host.run("predict", folder / "scored.csv", "--out", folder / "scores.csv")
                for _ in range(SCORING_RUNS)
            ]
    if any(job.report["rows"] != rows or job.report["start_round"] for job in jobs):
        raise RuntimeError("not every row was walked through every tree")
    runs = [_seconds_after_matching(job) for job in jobs]
    result = {
        "rows": rows,
        "trees": trees,
        "splits": mean(splits),
        "seconds": median(runs),
        "every_run": runs,
        "wire_mb": jobs[-1].wire_mb,
        "guest_peak_mb": max(job.guest_peak_mb for job in jobs),
        "host_peak_mb": jobs[-1].host_peak_mb,
    }
    record("sealed-scoring", result)
    _at_most(f"seconds to score {rows:,} rows with {trees} trees", result["seconds"], 5)


def _seconds_after_matching(job: Job) -> float:
    seconds = job.report["seconds"]
    return seconds["total"] - seconds["open"] - seconds["match"]


def _timed(workload: str, trees: int) -> dict[str, Any]:
    """Train on all of a workload, with a new service."""
    with serving(files(workload)[1]) as host:
        result = _facts(host, _train(host, workload, trees), trees)
    record(f"sealed-{workload}-{trees}", result)
    return result


def _train(host: SealedHost, workload: str, trees: int) -> Job:
    shape = WORKLOADS[workload]
    flags = ["--label", "y", "--protocol", "sealed", "--rounds", trees]
    flags += ["--depth", shape.depth, "--bins", shape.bins]
    return host.run("train", files(workload)[0], *flags)


def _facts(host: SealedHost, job: Job, trees: int) -> dict[str, Any]:
    """Return a training job's figures. Seconds, bytes and splits are for one tree."""
    return {
        "trees": trees,
        "seconds": job.report["seconds"]["fit"] / trees,
        "wire_mb": job.wire_mb / trees,
        "splits": mean(_splits_per_tree(host)),
        "guest_peak_mb": job.guest_peak_mb,
        "host_peak_mb": job.host_peak_mb,
        "backend": job.report["backend"],
    }


def _splits_per_tree(host: SealedHost) -> list[int]:
    rounds = load(host.model_dir).share.sealed_rounds
    return [len(tree.nodes) - tree.nodes.count(LEAF) for round in rounds for tree in round.trees]


def _held_out_auc(workload: str, trees: int) -> None:
    """Train again without some rows, since the timed job has them all, and score those."""
    ours, theirs, y = read(workload)
    training, held_out = train_test_split(y.index, test_size=HELD_OUT, random_state=0)
    shape = WORKLOADS[workload]

    def auc(guest: Guest, X, **protocol: str) -> float:
        params = Params(rounds=trees, depth=shape.depth, bins=shape.bins, **protocol)
        model = guest.fit(X.loc[training], y[training], params)
        return roc_auc_score(y[held_out], guest.predict(model, X.loc[held_out]).probability)

    with serving(files(workload)[1]) as host, host.guest() as guest:
        sealed = auc(guest, ours, protocol="sealed")
    standard = auc(Guest(), ours.join(theirs))
    record(f"sealed-auc-{workload}", {"trees": trees, "sealed": sealed, "standard": standard})


def _compare(workload: str, ours: dict[str, Any], peer: dict[str, Any], speedup: float) -> None:
    """Compare with the peer's time for as many trees, so that its set-up is spread as ours is."""
    trees = ours["trees"]
    first, *later = peer["tree_seconds"]
    if not later:
        print("the peer grew one tree, so all of its set-up counts in its time a tree")
    peer_seconds = (first + (trees - 1) * mean(later or [first])) / trees
    ratio = peer_seconds / ours["seconds"]
    result = {"seconds": ours["seconds"], "peer_seconds": peer_seconds, "peer_over_ours": ratio}
    record(f"sealed-{workload}-beside-{peer['scheme']}", result)
    _at_least(f"{workload}: times as fast as {peer['scheme']}", ratio, speedup)


def _at_least(what: str, found: float, target: float) -> None:
    _print_verdict(what, found, "at least", target, is_met=found >= target)


def _at_most(what: str, found: float, target: float) -> None:
    _print_verdict(what, found, "at most", target, is_met=found <= target)


def _print_verdict(what: str, found: float, bound: str, target: float, *, is_met: bool) -> None:
    verdict = "met" if is_met else "MISSED"
    ratio = f"{found / target:.2f} times the target of {bound} {target:,g}"
    print(f"{verdict}: {what}: {found:,.2f}, which is {ratio}", flush=True)
