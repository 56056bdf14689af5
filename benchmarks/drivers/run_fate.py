"""Time FATE 2.2's HeteroSecureBoost with guest and host as local processes (Linux).

Install fate-requirements.txt first. The last line printed is the result, as JSON.
"""

import argparse
import json
import multiprocessing as mp
import os
import sys
import tempfile
import time
from multiprocessing.synchronize import Barrier
from pathlib import Path
from typing import Any

os.environ.setdefault("OMP_NUM_THREADS", "1")  # FATE's parallelism is one process per core

import pandas as pd
import psutil
from fate.arch import Context, device
from fate.arch.computing.backends.standalone import CSession
from fate.arch.dataframe import PandasReader
from fate.arch.federation import FederationBuilder
from fate.ml.ensemble import HeteroSecureBoostGuest, HeteroSecureBoostHost
from sklearn.metrics import roc_auc_score

PARTIES = {"guest": ("guest", "1"), "host": ("host", "2")}
CORES = len(os.sched_getaffinity(0))


def cpu_seconds() -> float:
    """User and system time so far of this process and its workers."""
    me = psutil.Process()
    return sum(sum(p.cpu_times()[:2]) for p in [me, *me.children(recursive=True)])


def check_key(key: Any, scheme: str, bits: int) -> None:
    """Fail unless the public key that reached the host is of the scheme and size asked for."""
    state = bytes(key.pk.__getstate__())  # the modulus: u32 radix, u64 length, digits
    radix, length = int.from_bytes(state[:4], "little"), int.from_bytes(state[4:12], "little")
    found = (
        type(key).__module__.rpartition(".")[2],
        int(state[12 : 12 + length], radix).bit_length(),
    )
    if found != (scheme, bits):
        raise RuntimeError(f"asked for {(scheme, bits)}, but the host received {found}")


def run_party(role: str, args: argparse.Namespace, scratch: Path, both: Barrier) -> None:
    """Train one side and leave its measurements in scratch/<role>.json."""
    engine = CSession(role, data_dir=str(scratch), options={"task_cores": CORES})
    link = FederationBuilder("bench", PARTIES[role], list(PARTIES.values())).build_standalone(
        engine
    )
    ctx = Context(computing=engine, federation=link)
    try:
        ctx.cipher.set_phe(device.CPU, {"kind": args.scheme, "key_length": args.key_bits})
        table = pd.read_csv(getattr(args, role), dtype={"id": str})
        frame = PandasReader(
            sample_id_name="sample_id",
            match_id_name="id",
            label_name="y" if role == "guest" else None,
            partition=CORES,
            # Blocks over the default 128 save CPU, but too few load the workers unevenly.
            block_row_size=min(1024, max(128, len(table) // (64 * CORES))),
        ).to_frame(ctx, table.assign(sample_id=range(len(table))))
        shape = {
            "num_trees": args.trees,
            "max_depth": args.depth,
            "max_bin": args.bins,
            "hist_sub": True,
        }
        if role == "guest":
            model = HeteroSecureBoostGuest(
                **shape, learning_rate=0.3, l2=0.1, gh_pack=True, split_info_pack=True, goss=False
            )
        else:
            model = HeteroSecureBoostHost(**shape)

        both.wait()
        wall, cpu = time.perf_counter(), cpu_seconds()
        model.fit(ctx, frame)
        both.wait()
        result = {"wall": time.perf_counter() - wall, "cpu": cpu_seconds() - cpu}

        if role == "guest":
            scores = model.get_train_predict().as_pd_df()
            result["auc"] = float(roc_auc_score(scores["label"], scores["predict_score"]))
        else:
            check_key(model.get_tree(0)._pk, args.scheme, args.key_bits)
        (scratch / f"{role}.json").write_text(json.dumps(result))
        both.wait()  # either side's clean-up deletes tables that both use
    finally:
        ctx.destroy()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--guest", type=Path, required=True, help="CSV of id,y,<features>")
    parser.add_argument(
        "--host", type=Path, required=True, help="CSV of id,<features>, same row order"
    )
    for name in ("--trees", "--depth", "--bins", "--key-bits"):
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--scheme", choices=["paillier", "ou"], default="paillier")
    args = parser.parse_args()

    mp.set_start_method("fork")  # workers inherit the imports, which keeps those out of the timing
    both = mp.Barrier(2)
    # FATE syncs every intermediate table to storage, so give it memory unless TMPDIR is set.
    with tempfile.TemporaryDirectory(
        prefix="fate-", dir=os.environ.get("TMPDIR", "/dev/shm")
    ) as tmp:
        sides = [
            mp.Process(target=run_party, args=(role, args, Path(tmp), both)) for role in PARTIES
        ]
        for side in sides:
            side.start()
        while any(s.is_alive() for s in sides) and not any(s.exitcode for s in sides):
            time.sleep(0.2)
        for side in sides:
            side.terminate()  # a party would wait for ever for one that failed
            side.join()
        if any(s.exitcode for s in sides):
            sys.exit("FATE failed: see the traceback above")
        guest, host = (json.loads(Path(tmp, f"{role}.json").read_text()) for role in PARTIES)

    report = {"peer": "fate-2.2.0", "scheme": args.scheme, "key_bits": args.key_bits}
    report |= {
        "fit_seconds": round(guest["wall"], 3),
        "cpu_seconds": round(guest["cpu"] + host["cpu"], 3),
    }
    print(json.dumps(report | {"train_metric": round(guest["auc"], 6)}))


if __name__ == "__main__":
    main()
