"""Run benchmarks one after another. Results are printed, and kept under .bench/results.

Name any of the workloads and the other parts; with no names, everything runs.
"""

import argparse
import collections
from collections.abc import Callable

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
import table
import transfers
from workloads import DATA, SCRATCH, available

import kernel

COMPARED = ["breast", "credit", "mid", "large"]
QUICK = ["kernel", "breast", "credit", "mid", "breakdown", "help"]
PARTS: dict[str, Callable[[], object]] = {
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
    "long": ours.long_run,
    "matching": matching.run,
    "transfers": transfers.run,
    "rematch": rematch.run,
    "plain": plain.run,
    "scoring": scoring.run,
    "online": online.run,
    "hidden": privacy.hidden,
    "audit": privacy.audit,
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
    args = parser.parse_args()
    if unknown := set(args.names) - {*COMPARED, *PARTS}:
        parser.error(f"there is no benchmark named {min(unknown)}")
    for name in args.names or (QUICK if args.quick else [*COMPARED, *PARTS]):
        if name in ("breast", "credit", "delay", "accuracy") and not DATA.exists():
            print(f"{name} is skipped: HETERO_BOOST_DATA has no public tables")
        elif name in COMPARED:
            compare(name, args.peers, quick=args.quick)
        else:
            PARTS[name]()
    print(table.markdown())
    table.chart(SCRATCH / "speed.png")


if __name__ == "__main__":
    main()
