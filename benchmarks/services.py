"""Services on loopback, for the benchmarks."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from distributed import Client
from ours import COMMAND

from hetero_transfer.certificates import Certificates

SETTINGS = """
listen = "127.0.0.1:{port}"
certs = "host"
datasets.all = {{ path = "{table}", id = "id" }}

[guests.lender]
datasets = ["all"]
tasks = ["train", "predict", "lookup"]
protocols = ["paillier", "sealed"]
min_key_bits = 512
min_rounds = 1
max_scorings_per_id = 1_000_000  # they are still counted, on the disk
"""


def host_settings(folder: Path, table: Path, port: int = 0) -> Path:
    """The guest's certificates are in FOLDER/lender."""
    if not (folder / "host").exists():
        for party in ("lender", "host"):
            Certificates(folder / party).create(party, 1)
        for party, other in (("lender", "host"), ("host", "lender")):
            shutil.copy(folder / other / "cert.pem", folder / party / f"trusted/{other}.pem")
    (folder / "host.toml").write_text(SETTINGS.format(port=port, table=table))
    return folder / "host.toml"


def start(stack: ExitStack, *arguments: object) -> tuple[subprocess.Popen, int]:
    """The process, which ends with the stack, and its port."""
    log = Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
    with log.open("w") as file:
        process = stack.enter_context(
            subprocess.Popen([COMMAND, *map(str, arguments)], stderr=file)
        )
    stack.callback(process.terminate)
    while not (lines := [line for line in log.read_text().splitlines() if '"port"' in line]):
        if process.poll() is not None:
            raise RuntimeError(log.read_text())
        time.sleep(0.05)
    return process, json.loads(lines[0])["port"]


def dask_cluster(
    stack: ExitStack, workers: int, memory: int = 0
) -> tuple[str, list[subprocess.Popen]]:
    """Its address, and its scheduler and one-thread workers. Dask's own profilers are off."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    quiet = {
        "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__GIL__ENABLED": "False",
        "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    }

    def run(kind: str, *flags: object) -> subprocess.Popen:
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *map(str, flags)]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = subprocess.Popen(command, env=os.environ | quiet, stderr=subprocess.DEVNULL)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    file = folder / "scheduler.json"
    processes = [run("scheduler", "--port", 0, "--scheduler-file", file)]
    flags = ["--scheduler-file", file, "--nthreads", 1, "--no-nanny", "--local-directory", folder]
    processes += [run("worker", *flags, "--memory-limit", memory) for _ in range(workers)]
    with Client(scheduler_file=str(file)) as client:
        client.wait_for_workers(workers, 120)
        return client.scheduler.address, processes
