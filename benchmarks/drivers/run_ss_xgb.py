"""Time SS-XGB, SecretFlow's boosting on secret shares, with its two-party protocol, Cheetah.

The guest and the host are a process each, and talk over loopback. Run this in a network namespace
of its own: the ports are fixed, and all of loopback's bytes are counted. The last line printed is
the result, as one JSON object.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

PARTIES = ("guest", "host")
# Each party listens twice: for SecretFlow's own messages, and for those of the secure processor.
PORTS = {"guest": 19311, "host": 19312}
PROCESSOR_PORTS = {"guest": 19301, "host": 19302}
CHECKED_ROWS = 1000


def parse_args() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--guest", "--host"):
        parser.add_argument(name, required=True, metavar="CSV")
    for name in ("--trees", "--depth", "--bins"):
        parser.add_argument(name, required=True, type=int)
    parser.add_argument("--party", choices=PARTIES, help=argparse.SUPPRESS)
    parser.add_argument("--result", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def loopback_bytes() -> int:
    for line in Path("/proc/net/dev").read_text().splitlines():
        interface, _, counters = line.partition(":")
        if interface.strip() == "lo":
            return int(counters.split()[0])
    raise RuntimeError("there is no loopback interface")


def peak_mb() -> float:
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def train(args: argparse.Namespace) -> dict[str, Any]:
    """Be one party, and return its measurements. In SecretFlow, both run the same program."""
    import numpy as np
    import pandas as pd
    import secretflow as sf
    from secretflow.data import FedNdarray, PartitionWay
    from secretflow.ml.boost.ss_xgb_v import Xgb
    from sklearn.metrics import roc_auc_score

    ours, theirs = (pd.read_csv(path, index_col="id") for path in (args.guest, args.host))
    if not ours.index.equals(theirs.index):
        sys.exit("the two files must list the same ids in the same order")
    labels = ours.pop("y")
    os.chdir(args.result.parent)  # the secure processor leaves a log in the working directory

    addresses = {name: {"address": f"127.0.0.1:{port}"} for name, port in PORTS.items()}
    cluster = {"parties": addresses, "self_party": args.party}
    sf.init(ray_mode=False, cluster_config=cluster, logging_level="warning")
    nodes = [{"party": name, "address": f"127.0.0.1:{PROCESSOR_PORTS[name]}"} for name in PARTIES]
    processor = sf.SPU({"nodes": nodes, "runtime_config": {"protocol": "CHEETAH", "field": "FM64"}})
    devices = {name: sf.PYU(name) for name in PARTIES}

    def held_by(**tables: Any) -> FedNdarray:
        parts = {
            devices[name]: sf.to(devices[name], table.to_numpy(float))
            for name, table in tables.items()
        }
        return FedNdarray(parts, PartitionWay.VERTICAL)

    x = held_by(guest=ours, host=theirs)
    y = held_by(guest=labels)
    params = {
        "objective": "logistic",
        "num_boost_round": args.trees,
        "max_depth": args.depth,
        "sketch_eps": 1 / (args.bins - 0.5),  # SS-XGB rounds 1 / eps up
        "learning_rate": 0.3,
        "reg_lambda": 1,
    }
    # A party that is slower to start must not count in the other's time.
    sf.reveal([device(lambda: None)() for device in devices.values()])

    times = [time.perf_counter()]
    bytes_before = loopback_bytes()
    model = Xgb(processor).train(
        params, x, y, dump_function=lambda *_: times.append(time.perf_counter())
    )
    sf.wait(model.weights)
    result = {
        "fit_seconds": time.perf_counter() - times[0],
        "tree_seconds": np.diff(times).tolist(),
        "wire_mb": (loopback_bytes() - bytes_before) / 1e6,
        "peak_mb": peak_mb(),
    }

    splits = [len(sf.reveal(tree[devices["host"]]).split_features) for tree in model.trees]
    if splits != [2**args.depth - 1] * args.trees:
        raise RuntimeError(f"the trees are fewer or shallower than requested: {splits=}")
    checked = held_by(guest=ours[:CHECKED_ROWS], host=theirs[:CHECKED_ROWS])
    result["train_metric"] = roc_auc_score(labels[:CHECKED_ROWS], sf.reveal(model.predict(checked)))
    sf.shutdown()
    return result


def run_both() -> dict[str, Any]:
    """Start a process for each party, and return the guest's measurements with both peaks."""
    with tempfile.TemporaryDirectory() as folder:
        files = {name: Path(folder, name) for name in PARTIES}
        processes = [
            subprocess.Popen([sys.executable, *sys.argv, "--party", name, "--result", file])
            for name, file in files.items()
        ]
        try:
            # A party whose partner has failed would wait for it for a long time.
            while (codes := {process.poll() for process in processes}) != {0}:
                if codes - {0, None}:
                    sys.exit("SS-XGB failed: see the traceback above")
                time.sleep(0.5)
        finally:
            for process in processes:
                process.kill()
        guest, host = (json.loads(file.read_text()) for file in files.values())
    guest_peak = guest.pop("peak_mb")
    return guest | {"guest_peak_mb": guest_peak, "host_peak_mb": host["peak_mb"]}


def main() -> None:
    args = parse_args()
    if args.party:
        args.result.write_text(json.dumps(train(args)))
    else:
        print(json.dumps(run_both()))


if __name__ == "__main__":
    main()
