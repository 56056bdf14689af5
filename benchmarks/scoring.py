"""Joint prediction of 100,000 rows with 100 trees, and again after 10 more rounds."""

import tempfile

import pandas as pd
from measure import record
from workloads import files

from hetero_boost import Guest, Params
from hetero_pipelines import connect


def run() -> None:
    guest_file, host_file = files("large")
    X = pd.read_csv(guest_file, index_col="id")
    y, few = X.pop("y"), slice(0, 5000)
    # The model does not depend on the key's length, and prediction uses no key.
    params = Params(rounds=100, bins=16, key_bits=512, insecure_key=True)
    result = {}
    with (
        tempfile.TemporaryDirectory() as folder,
        connect({"host": host_file}, model_dir=folder) as hosts,
    ):
        guest = Guest(hosts)
        first = guest.fit(X[few], y[few], params)
        second = guest.fit(X[few], y[few], Params(rounds=10), warm_start=first)
        for name, model in (("whole", first), ("cached", second)):
            job = guest.predict(model, X).attrs
            result[name] = {
                "start_round": job["start_round"],
                "seconds": job["seconds"]["total"] - job["seconds"]["match"],
                "mb": sum(job["bytes"].values()) / 1e6,
            }
        result["matching_mb"] = sum(guest.predict(second, X).attrs["bytes"].values()) / 1e6
    result["splits"] = sum(1 for tree in first.trees for _ in tree.splits())
    record("scoring", result)
