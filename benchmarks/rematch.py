"""A host service with two million ids: its first match with a guest, and the next ones."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from measure import record
from ours import COMMAND

from hetero_boost import Guest, Params
from hetero_pipelines import connect
from hetero_transfer.certificates import Certificates

SETTINGS = """
listen = "127.0.0.1:0"
certs = "host"
datasets.all = { path = "host.parquet", id = "id" }
guests.lender = { datasets = ["all"], tasks = ["train"] }
"""


def run() -> None:
    draw = np.random.default_rng(0)
    ids = pd.Index([f"customer-{n}" for n in range(2_000_000)], name="id")
    with tempfile.TemporaryDirectory() as name:
        folder, seconds = Path(name), []
        pd.DataFrame({"x": draw.random(len(ids))}, ids).to_parquet(folder / "host.parquet")
        (folder / "host.toml").write_text(SETTINGS)
        for party in ("lender", "host"):
            Certificates(folder / party).create(party, 1)
        for party, other in (("lender", "host"), ("host", "lender")):
            shutil.copy(folder / other / "cert.pem", folder / party / f"trusted/{other}.pem")
        command = [COMMAND, "serve-host", folder / "host.toml"]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as service:
            try:
                url = f"grpcs://127.0.0.1:{json.loads(service.stderr.readline())['port']}/all"
                for _ in range(4):
                    ours = pd.DataFrame(index=ids[draw.choice(len(ids), 2000, replace=False)])
                    with connect({"host": url}, certs=folder / "lender") as hosts:
                        model = Guest(hosts).fit(
                            ours, np.arange(2000) % 2, Params(rounds=1, depth=1)
                        )
                    seconds.append(
                        model.summary["seconds"]["open"] + model.summary["seconds"]["match"]
                    )
            finally:
                service.terminate()
    record("rematch", {"first": seconds[0], "again": median(seconds[1:])})
