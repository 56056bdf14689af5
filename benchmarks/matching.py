"""Matching ids, beside the scalar products that it cannot do without."""

import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from measure import record
from nacl.bindings import crypto_scalarmult, crypto_scalarmult_base

from hetero_boost import Guest, Params
from hetero_pipelines import connect


def bare(count: int) -> float:
    scalar = os.urandom(32)
    point, started = crypto_scalarmult_base(scalar), time.perf_counter()
    for _ in range(count):
        crypto_scalarmult(scalar, point)
    return (time.perf_counter() - started) / count


def bare_seconds(products: int) -> float:
    """With one process on each core."""
    cores = len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(cores) as pool:
        return products / cores * float(np.mean(list(pool.map(bare, [150_000] * cores))))


def run(ids: int = 1_000_000) -> None:
    index = pd.Index([f"customer-{n}" for n in range(ids * 6 // 5)], name="id")
    ours, theirs = pd.DataFrame(index=index[:ids]), pd.DataFrame(index=index[-ids:])
    before = bare_seconds(4 * ids)
    with (
        tempfile.TemporaryDirectory() as folder,
        connect({"host": theirs}, model_dir=folder) as hosts,
    ):
        summary = Guest(hosts).fit(ours, np.arange(ids) % 2, Params(rounds=1)).summary
    floor = (before + bare_seconds(4 * ids)) / 2
    record(
        "matching", {"rows": summary["rows"], "seconds": summary["seconds"]["match"], "bare": floor}
    )
