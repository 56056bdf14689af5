"""serve-scores with 100 trees of depth 5, and one host service over TLS on loopback.

The callers run on the same cores. Every score is compared with the batch score of its version.
"""

import http.client
import json
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
from measure import record
from ours import COMMAND
from services import host_settings, start
from workloads import files

from hetero_boost import Guest, Params
from hetero_boost.sealed_trees import GUEST_SPLIT, HOST_SPLIT, count_splits
from hetero_pipelines import connect, save

CALLERS, SECONDS, ROWS = 8, 5, 2000
SEALED_HOST_COLUMNS = 10


def run() -> None:
    # The model does not depend on the key's length, and scoring uses no key.
    params = Params(bins=8, min_child_weight=0, key_bits=512, insecure_key=True)
    _measure("online", *files("mid"), params)


def run_sealed() -> None:
    """A look-up's cost depends on the number of splits, so a small table will do for training."""
    guest_file, host_file = files("mid")
    host_table = pd.read_csv(host_file, index_col="id", nrows=ROWS)
    with tempfile.TemporaryDirectory() as folder:
        small_file = Path(folder, "host.csv")
        host_table.iloc[:, :SEALED_HOST_COLUMNS].to_csv(small_file)
        params = Params(protocol="sealed", bins=4, min_child_weight=0)
        _measure("online-sealed", guest_file, small_file, params)


def _measure(result_name: str, guest_file: Path, host_file: Path, params: Params) -> None:
    X = pd.read_csv(guest_file, index_col="id", nrows=ROWS)
    y = X.pop("y")
    bodies = [json.dumps({"rows": [row]}) for row in X.reset_index().to_dict("records")]
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        host, port = start(stack, "serve-host", host_settings(folder, host_file))
        url, model = f"grpcs://127.0.0.1:{port}/all", folder / "model"
        with connect({"host": url}, certs=folder / "lender") as hosts:
            guest = Guest(hosts)
            first = guest.fit(X, y, params)
            second = guest.fit(X, y, Params(rounds=5), warm_start=save(first, model))
            save(second, model, promote=False)
            batch = {m.version: guest.predict(m, X).probability.tolist() for m in (first, second)}
        flags = ["--model", model, "--host", f"host={url}", "--certs", folder / "lender"]
        _, scores_port = start(stack, "serve-scores", *flags, "--port", 0)

        def call(offset: int, seconds: float) -> list[tuple[float, float, int, int, bool]]:
            line, calls = http.client.HTTPConnection("127.0.0.1", scores_port, timeout=30), []
            end = time.perf_counter() + seconds
            while (started := time.perf_counter()) < end:
                row = (offset + len(calls)) % ROWS
                line.request(
                    "POST", "/v1/score", bodies[row].encode(), {"Content-Type": "application/json"}
                )
                reply = line.getresponse()
                found = json.loads(reply.read())
                version = found.get("version", 0)
                wrong = bool(version) and found["rows"][0]["probability"] != batch[version][row]
                calls.append((started, time.perf_counter() - started, reply.status, version, wrong))
            return calls

        def load(callers: int, seconds: float, meanwhile=lambda: None) -> pd.DataFrame:
            with ThreadPoolExecutor(callers) as threads:
                parts = [threads.submit(call, 250 * n, seconds) for n in range(callers)]
                meanwhile()
            calls = [call for part in parts for call in part.result()]
            return pd.DataFrame(calls, columns=["at", "seconds", "status", "version", "wrong"])

        def promote() -> None:
            subprocess.run(
                [COMMAND, "versions", model, "--promote", "2"], check=True, capture_output=True
            )

        def restart() -> None:
            time.sleep(1)
            host.terminate()
            host.wait()
            start(stack, "serve-host", host_settings(folder, host_file, port))

        runs = {
            "one caller": (load(1, SECONDS), SECONDS),
            "load": (load(CALLERS, SECONDS), SECONDS),
            "promote": (load(CALLERS, SECONDS, promote), SECONDS),
            "restart": (load(CALLERS, 3 * SECONDS, restart), 3 * SECONDS),
        }
    results = {name: _facts(*run) for name, run in runs.items()}
    if first.is_sealed:
        marks = (GUEST_SPLIT, HOST_SPLIT)
        results["splits"] = {mark: count_splits(first.share.sealed_rounds, mark) for mark in marks}
    record(result_name, results)


def _facts(calls: pd.DataFrame, seconds: float) -> dict:
    failed = calls["at"][calls.status != 200]
    return {
        "per_second": len(calls) / seconds,
        "ms": (1000 * np.quantile(calls.seconds, [0.5, 0.99, 1])).round(1).tolist(),
        "statuses": calls.status.value_counts().to_dict(),
        "versions": calls.version.value_counts().to_dict(),
        "wrong": int(calls.wrong.sum()),
        "down_seconds": failed.max() - failed.min() if len(failed) else 0,
    }
