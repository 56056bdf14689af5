"""A host service with two million ids: its first match with a guest, and the next ones."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from measure import record
from services import host_settings, start

from hetero_boost import Guest, Params
from hetero_pipelines import connect


def run() -> None:
    draw = np.random.default_rng(0)
    ids = pd.Index([f"customer-{n}" for n in range(2_000_000)], name="id")
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder, seconds = Path(name), []
        pd.DataFrame({"x": draw.random(len(ids))}, ids).to_parquet(folder / "host.parquet")
        _, port = start(stack, "serve-host", host_settings(folder, folder / "host.parquet"))
        for _ in range(4):
            ours = pd.DataFrame(index=ids[draw.choice(len(ids), 2000, replace=False)])
            with connect(
                {"host": f"grpcs://127.0.0.1:{port}/all"}, certs=folder / "lender"
            ) as hosts:
                model = Guest(hosts).fit(ours, np.arange(2000) % 2, Params(rounds=1, depth=1))
            seconds.append(model.summary["seconds"]["open"] + model.summary["seconds"]["match"])
    record("rematch", {"first": seconds[0], "again": median(seconds[1:])})
