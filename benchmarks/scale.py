"""One party's work alone on threads and on Dask, and a table too large for any one worker."""

import contextlib
import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster
from measure import record, watch
from ours import COMMAND
from workloads import BINS, files

from hetero_boost.binning import bin_table
from hetero_boost.params import ColumnRules
from hetero_boost.table import choose_columns, read_columns
from hetero_boost.tree.adder import Adder
from hetero_boost.tree.cipher import Cipher
from hetero_boost.workers import choose_workers

SLOT_BITS, DEPTH, TREES = 41, 5, 2
HUGE_ROWS, WORKER_LIMIT = 3_000_000, 1_400_000_000


@contextlib.contextmanager
def cluster(workers: int, memory: int = 0) -> Iterator[LocalCluster]:
    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=memory,
        silence_logs=40,
    ) as started:
        yield started


def parties() -> None:
    """Seconds for the second tree of `large`. Each level halves its nodes on another column."""
    frame = pd.read_csv(files("large")[1], index_col="id")
    binned = bin_table(read_columns(frame, choose_columns(frame, ColumnRules())), BINS)
    rows, columns = len(frame), np.arange(frame.shape[1])
    pairs = np.random.default_rng(0).integers(2**22, size=(rows, 2))

    def timed(make) -> dict[str, float]:
        with contextlib.closing(make()) as workers:
            cipher = Cipher(workers, 2048, SLOT_BITS, rows, 100, 1)
            cipher._passes_left = 0  # a long job's tables, but no randomness made ahead
            adder = Adder(workers, cipher.public, SLOT_BITS, binned, 0)
            for tree in range(TREES):
                started = time.perf_counter()
                sent = list(cipher.encrypt((tree,), pairs.__getitem__))
                encrypted = time.perf_counter()
                if tree < TREES - 1:
                    list(adder.root(columns[:1], np.ones(rows, bool), sent))
                    continue
                packs, node = (
                    list(adder.root(columns, np.ones(rows, bool), sent)),
                    np.zeros(rows, np.uint8),
                )
                for level in range(1, DEPTH):
                    right, count = binned.bins[level] > BINS // 2, 1 << level - 1
                    packs += adder.level(np.where(right, count, node).astype(np.uint8), count)
                    node = 2 * node + right
                added = time.perf_counter()
                for task in [cipher.decrypt(own, 2 * cipher.pairs) for _, own in packs]:
                    task.result()
        return {
            "guest": encrypted - started + time.perf_counter() - added,
            "host": added - encrypted,
        }

    with cluster(1) as one, cluster(2) as two, Client(one) as a, Client(two) as b:
        ways = {
            "one worker": choose_workers(None, a),
            "two workers": choose_workers(None, b),
            "two threads": choose_workers(2),
        }
        runs = [{name: timed(make) for name, make in ways.items()} for _ in range(3)]
    record(
        "scale",
        {
            name: {party: sorted(run[name][party] for run in runs) for party in ("guest", "host")}
            for name in ways
        },
    )


def huge() -> None:
    """One tree, from folders of Parquet files, with each party on a cluster of its own."""
    draw, peaks = np.random.default_rng(0), {}
    with (
        tempfile.TemporaryDirectory() as name,
        cluster(2, WORKER_LIMIT) as ours,
        cluster(4, WORKER_LIMIT) as theirs,
    ):
        folder = Path(name)
        for part, ids in enumerate(np.array_split(np.arange(HUGE_ROWS), 12)):
            table = pd.DataFrame(
                draw.normal(size=(len(ids), 60)), pd.Index(ids, name="id")
            ).add_prefix("x")
            y = (table.iloc[:, ::6].sum(axis=1) + draw.normal(size=len(ids)) > 0).astype(int)
            for party, own in (
                ("guest", table.iloc[:, :10].assign(y=y)),
                ("host", table.iloc[:, 10:]),
            ):
                (folder / party).mkdir(exist_ok=True)
                own.reset_index().to_parquet(folder / party / f"{part}.parquet")
        (folder / "host.toml").write_text(
            f'path = "host"\nscheduler = {json.dumps(theirs.scheduler_address)}'
        )
        processes = {"both schedulers": psutil.Process()} | {
            f"{party} worker {n}": psutil.Process(nanny.pid)
            for party, own in (("guest", ours), ("host", theirs))
            for n, nanny in own.workers.items()
        }
        Path("/proc/self/clear_refs").write_text("5")  # forget the peak of making the tables
        command = [
            COMMAND,
            "train",
            "--data",
            folder / "guest",
            "--id",
            "id",
            "--label",
            "y",
            "--json",
        ]
        command += [
            "--host",
            f"host={folder}/host.toml",
            "--model",
            folder / "model",
            "--rounds",
            1,
        ]
        run = watch([*command, "--scheduler", ours.scheduler_address])
        for key, process in processes.items():  # fails if Dask has had to restart one
            status = Path(f"/proc/{process.pid}/status").read_text()
            peaks[key] = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    peaks |= dict(zip(("guest", "host"), run.peak_mb_each, strict=True))
    record(
        "huge", {"peak_mb": peaks, "seconds": run.report["seconds"], "bytes": run.report["bytes"]}
    )
