"""One party's work alone on threads and on Dask, and a table too large for any one worker."""

import collections
import contextlib
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client
from measure import peak_mb, record, watch
from ours import COMMAND
from services import dask_cluster
from workloads import BINS, files

from hetero_boost.data.columns import choose_columns
from hetero_boost.data.table import read_columns
from hetero_boost.params import ColumnRules
from hetero_boost.protocols.paillier.guest.key import GuestKey
from hetero_boost.protocols.paillier.host.encrypted_histograms import EncryptedHistograms
from hetero_boost.tree.binning import bin_table
from hetero_boost.workers.choose import choose_workers
from hetero_boost.workers.interface import Workers
from hetero_crypto.encryption import Encryptor
from hetero_crypto.numbers import uniform

SLOT_BITS, DEPTH, RUNS = 41, 5, 3
HUGE_ROWS, WORKER_LIMIT = 3_000_000, 1_500_000_000


def parties() -> None:
    """Seconds for a tree of `large`, after set-up. Each level halves its nodes."""
    frame = pd.read_csv(files("large")[1], index_col="id")
    binned = bin_table(read_columns(frame, choose_columns(frame, ColumnRules())), BINS)
    rows, columns = len(frame), np.arange(frame.shape[1])
    pairs = np.random.default_rng(0).integers(2**22, size=(rows, 2))

    def timed(workers: Workers) -> dict[str, float]:
        cipher = GuestKey(workers, 2048, SLOT_BITS, rows, 100, 1)
        cipher._passes_left = 0  # a long job's tables, but no randomness made ahead
        adder = EncryptedHistograms(workers, cipher.public, SLOT_BITS, binned, 0)
        homes = [workers.keep(place) for place in range(workers.processes)]
        for task in [workers.submit(Encryptor.masks, cipher._encryptor, 4, near=h) for h in homes]:
            task.result()
        few = np.arange(rows) % 10_000 == 0  # so that every process has imported what it needs
        list(adder.root(columns[:1], few, [uniform(cipher.public.n**2, int(few.sum()))]))
        started = time.perf_counter()
        sent = list(cipher.encrypt((0,), pairs.__getitem__))
        encrypted = time.perf_counter()
        packs, node = list(adder.root(columns, np.ones(rows, bool), sent)), np.zeros(rows, np.uint8)
        for level in range(1, DEPTH):
            right, count = binned.bins[level] > BINS // 2, 1 << level - 1
            packs += adder.level(np.where(right, count, node).astype(np.uint8), count)
            node = 2 * node + right
        added = time.perf_counter()
        for task in [cipher.decrypt(own, 2 * cipher.pairs) for _, own in packs]:
            task.result()
        decrypting = time.perf_counter() - added
        return {"guest": encrypted - started + decrypting, "host": added - encrypted}

    found = collections.defaultdict(list)
    for name, count in [("one worker", 1), ("two workers", 2), ("two threads", 0)] * RUNS:
        with contextlib.ExitStack() as stack:
            client = stack.enter_context(Client(dask_cluster(stack, count)[0])) if count else None
            workers = stack.enter_context(contextlib.closing(choose_workers(2, client)()))
            found[name].append(timed(workers))
    record("scale", found)


def huge() -> None:
    """One tree, from folders of Parquet files, with each party on a cluster of its own."""
    draw, peaks = np.random.default_rng(0), {}
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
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
        ours, theirs = (dask_cluster(stack, count, WORKER_LIMIT) for count in (2, 4))
        (folder / "host.toml").write_text(f'path = "host"\nscheduler = "{theirs[0]}"')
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
        run = watch([*command, "--scheduler", ours[0]], period=0.5)
        for party, main, (_, own) in zip(
            ("guest", "host"), run.peak_mb_each, (ours, theirs), strict=True
        ):
            scheduler, *workers = (peak_mb(process.pid) for process in own)
            peaks[party] = {"main": main, "scheduler": scheduler, "workers": workers}
    record(
        "huge", {"peak_mb": peaks, "seconds": run.report["seconds"], "bytes": run.report["bytes"]}
    )
