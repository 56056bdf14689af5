"""Time `hetero-boost train`, run as a user would run it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

from measure import record, watch
from workloads import WORKLOADS, files

COMMAND = Path(sys.executable).with_name("hetero-boost")


def train(
    workload: str, trees: int, *flags: object, pinned: bool = False, each_round: bool = False
) -> dict[str, Any]:
    guest, host = files(workload)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        callbacks = ["probe:Pin"] * pinned
        (folder / "host.toml").write_text(f'path = "{host}"\ncallbacks = {callbacks}\n')
        command = [COMMAND, "train", "--data", guest, "--id", "id", "--label", "y", "--json"]
        command += ["--host", f"host={folder}/host.toml", "--model", folder / "model"]
        shape = WORKLOADS[workload]
        command += ["--rounds", trees, "--depth", shape.depth, "--bins", shape.bins]
        command += ["--l2", 0.1, "--callback", "probe:Watch" if each_round else "probe:NoteEnd"]
        command += flags
        command += ["--callback", "probe:Pin", "--workers", 1] * pinned
        env = {"PYTHONPATH": str(Path(__file__).parent), "BENCH_FOLDER": name}
        done = watch(command, os.environ | env)
        watched = json.loads((folder / "watched.json").read_text())
    report, seconds = done.report, done.report["seconds"]["fit"]
    return {
        "system": "hetero-boost",
        "scheme": report["protocol"],
        "backend": report["backend"],
        "workload": workload,
        "trees": trees,
        "seconds": seconds / trees,
        "cpu_seconds": done.cpu_between(watched["ended"] - seconds, watched["ended"]) / trees,
        "peak_mb": done.peak_mb,
        "peak_mb_each": done.peak_mb_each,
        "sent_per_row": report["bytes"]["sent"] / trees / report["rows"],
        "wire_mb": sum(report["bytes"].values()) / trees / 1e6,
        "auc": report["metrics"]["train"]["auc"][-1],
        "rounds": watched["rounds"],
        "files": watched["files"],
    }


def run(workload: str, trees: int) -> None:
    record_median([train(workload, trees)])


def record_median(runs: list[dict[str, Any]]) -> dict[str, Any]:
    runs = sorted(runs, key=lambda run: run["seconds"])
    result = {k: v for k, v in runs[len(runs) // 2].items() if k not in ("rounds", "files")}
    result["every_run"] = [run["seconds"] for run in runs]
    system = "ours" if result["scheme"] == "paillier" else result["scheme"]
    record(f"train-{result['workload']}-{system}-{result['trees']}", result)
    return result


def pinned_run() -> None:
    """The second tree of three: the first has no randomness ready, and the last makes none."""
    before, after, _ = train("large", 3, pinned=True, each_round=True)["rounds"]
    seconds = after["ended"] - before["ended"]
    busy = [(b - a) / seconds for a, b in zip(before["cpu"], after["cpu"], strict=True)]
    record("pinned", {"seconds": seconds, "guest_busy": busy[0], "host_busy": busy[1]})


def long_run() -> None:
    result = train("long", 200, each_round=True)
    facts = {"files": result["files"]}
    for name, rounds in (("early", result["rounds"][1:11]), ("late", result["rounds"][-11:-1])):
        facts[name] = {
            "seconds": (rounds[-1]["started"] - rounds[0]["started"]) / (len(rounds) - 1),
            "mb": rounds[-1]["mb"],
        }
    record("long", facts)


def help_time() -> None:
    runs = []
    for _ in range(9):
        started = time.perf_counter()
        subprocess.run([COMMAND, "--help"], check=True, capture_output=True)
        runs.append(time.perf_counter() - started)
    record("help", {"seconds": median(runs)})
