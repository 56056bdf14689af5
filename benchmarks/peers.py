"""Install FATE and SecretFlow, each in an environment of its own, and time them."""

import os
import subprocess
from pathlib import Path
from typing import Any

from measure import record, watch
from workloads import SCRATCH, WORKLOADS, files

DRIVERS = Path(__file__).parent / "drivers"
PYTHONS = {"secretflow": "3.10", "fate": "3.11"}
# Few trees, as one takes FATE minutes. For that reason it is left out of `large`.
TREES = {
    "secretflow": {"breast": 5, "credit": 3, "mid": 3, "large": 1},
    "fate": {"breast": 5, "credit": 1, "mid": 1},
}
# A network namespace keeps the peers' libraries on loopback.
OFFLINE = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "_"]


def install(peer: str) -> Path:
    python = SCRATCH / peer / "bin" / "python"
    if not python.exists():
        interpreter = os.environ.get(f"{peer.upper()}_PYTHON", f"python{PYTHONS[peer]}")
        subprocess.run([interpreter, "-m", "venv", SCRATCH / peer], check=True)
    requirements = DRIVERS / f"{peer}-requirements.txt"
    subprocess.run([python, "-m", "pip", "install", "-qqr", requirements], check=True)
    return python


def run(
    python: Path, peer: str, scheme: str, workload: str, trees: int | None = None
) -> dict[str, Any]:
    trees = trees or TREES[peer][workload]
    command = _command(python, peer, workload, trees)
    env = os.environ | ({"BIGINT_LIB": "gmp"} if scheme == "ou" else {})
    done = watch([*command, "--key-bits", 2048, "--scheme", scheme], env)
    result = {"system": peer, "scheme": scheme, "workload": workload, "trees": trees}
    result |= {
        "seconds": done.report["fit_seconds"] / trees,
        "cpu_seconds": done.report["cpu_seconds"] / trees,
        "peak_mb": done.peak_mb,
        "auc": done.report["train_metric"],
    }
    if "tree_seconds" in done.report:
        result["tree_seconds"] = done.report["tree_seconds"]
    record(f"train-{workload}-{peer}-{scheme}-{trees}", result)
    return result


def run_ss_xgb(python: Path, workload: str, trees: int) -> dict[str, Any]:
    """Time SecretFlow's boosting on secret shares. Its AUC is that of some training rows."""
    report = watch(_command(python, "ss_xgb", workload, trees)).report
    result = {
        "system": "secretflow",
        "scheme": "ss-xgb",
        "workload": workload,
        "trees": trees,
        "seconds": report["fit_seconds"] / trees,
        "tree_seconds": report["tree_seconds"],
        "wire_mb": report["wire_mb"] / trees,
        "guest_peak_mb": report["guest_peak_mb"],
        "host_peak_mb": report["host_peak_mb"],
        "auc": report["train_metric"],
    }
    record(f"ss-xgb-{workload}-{trees}", result)
    return result


def _command(python: Path, driver: str, workload: str, trees: int) -> list[object]:
    guest, host = files(workload)
    shape = WORKLOADS[workload]
    command = [*OFFLINE, python, DRIVERS / f"run_{driver}.py", "--guest", guest, "--host", host]
    return [*command, "--trees", trees, "--depth", shape.depth, "--bins", shape.bins]
