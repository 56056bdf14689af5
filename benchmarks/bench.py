"""Run benchmarks one after another. Results are printed, and kept under .bench/results.

Name any of the workloads and the other parts; with no names, everything runs.
"""

import argparse
import collections
import inspect
from collections.abc import Callable
from functools import partial

import accuracy
import breakdown
import delay
import grouping
import matching
import online
import ours
import peers
import plain
import privacy
import protocols
import reading
import rematch
import scale
import scoring
import sealed_accuracy
import sealed_speed
import shap_values
import table
import transfers
from workloads import DATA, SCRATCH, available

import kernel

COMPARED = ["breast", "credit", "mid", "large"]
QUICK = ["kernel", "breast", "credit", "mid", "breakdown", "help"]
SIZES = ["trees", "peer_trees", "splits", "tables"]
PARTS: dict[str, Callable[..., object]] = {
    "kernel": kernel.run,
    "breakdown": lambda: [breakdown.run(name) for name in COMPARED[:3] if available(name)],
    "help": ours.help_time,
    "grouping": lambda: [grouping.run(name) for name in COMPARED if available(name)],
    "pinned": ours.pinned_run,
    "wide": lambda: ours.run("wide", 1),
    "widest": lambda: ours.run("widest", 1),
    "million": lambda: ours.run("million", 1),
    "lattice": protocols.beside_secretflow,
    "lattice-million": protocols.scaling,
    "links": protocols.links,
    "sealed-narrow": partial(sealed_speed.beside_ss_xgb, "narrow", speedup=50),
    "sealed-tall": partial(sealed_speed.beside_ou, "tall", speedup=3, most_mb=300),
    "sealed-large": partial(sealed_speed.beside_ou, "large", speedup=2, most_mb=650),
    "sealed-link": sealed_speed.thin_link,
    "sealed-million": sealed_speed.scaling,
    "sealed-scoring": sealed_speed.scoring,
    "sealed-accuracy": sealed_accuracy.run,
    "sealed-accuracy-million": sealed_accuracy.million,
    "long": ours.long_run,
    "matching": matching.run,
    "transfers": transfers.run,
    "rematch": rematch.run,
    "plain": plain.run,
    "scoring": scoring.run,
    "shap": shap_values.run,
    "online": online.run,
    "online-sealed": online.run_sealed,
    "hidden": privacy.hidden,
    "audit": privacy.audit,
    "audit-sealed": privacy.audit_sealed,
    "chosen-labels": privacy.chosen_labels,
    "reading": reading.run,
    "scale": scale.parties,
    "huge": scale.huge,
    "delay": delay.run,
    "accuracy": accuracy.run,
}


def compare(workload: str, against: list[str], *, quick: bool) -> None:
    """A machine's pace drifts, so ours runs before, between and after a peer's two schemes."""
    counts = {peer: trees[workload] for peer, trees in peers.TREES.items() if workload in trees}
    if quick or not counts.keys() & against:
        ours.run(workload, max(counts.values()))
        return
    runs = collections.defaultdict(list)
    for peer, trees in counts.items():
        if peer in against:
            python = peers.install(peer)
            runs[trees].append(ours.train(workload, trees))
            for scheme in ("paillier", "ou"):
                peers.run(python, peer, scheme, workload)
                runs[trees].append(ours.train(workload, trees))
            ours.record_median(runs[trees])
    ours.run(workload, 5 if workload == "large" else 10)  # the cost with less of the set-up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join([*COMPARED, *PARTS]))
    parser.add_argument("--quick", action="store_true", help="ours alone, in under two minutes")
    parser.add_argument("--peers", nargs="*", choices=peers.TREES, default=list(peers.TREES))
    sizes = parser.add_argument_group("sizes, for the parts that have them")
    sizes.add_argument("--trees", type=int, help="how many we grow")
    sizes.add_argument("--peer-trees", type=int, help="how many the peer grows")
    sizes.add_argument("--splits", type=int, help="how many splits into training and held-out rows")
    sizes.add_argument("--tables", nargs="+", choices=sealed_accuracy.TABLES)
    args = parser.parse_args()
    if unknown := set(args.names) - {*COMPARED, *PARTS}:
        parser.error(f"there is no benchmark named {min(unknown)}")
    names = args.names or (QUICK if args.quick else [*COMPARED, *PARTS])
    given = {size: getattr(args, size) for size in SIZES if getattr(args, size) is not None}
    for name in names:
        taken = inspect.signature(PARTS[name]).parameters if name in PARTS else {}
        if unused := given.keys() - taken.keys():
            parser.error(f"{name} has no --{min(unused).replace('_', '-')}")
    for name in names:
        if name in ("breast", "credit", "delay", "accuracy") and not DATA.exists():
            print(f"{name} is skipped: HETERO_BOOST_DATA has no public tables")
        elif name in COMPARED:
            compare(name, args.peers, quick=args.quick)
        else:
            PARTS[name](**given)
    print(table.markdown())
    table.chart(SCRATCH / "speed.png")


if __name__ == "__main__":
    main()
