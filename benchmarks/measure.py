"""Run a command and watch its processes; keep results by name."""

import contextlib
import json
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from workloads import SCRATCH

RESULTS = SCRATCH / "results"


@dataclass(frozen=True)
class Run:
    report: dict[str, Any]  # the last line of standard output
    peak_mb: float  # of all its processes together; shared pages count once
    peak_mb_each: list[float]  # by process, oldest first
    cpu: list[tuple[float, float]]  # (Unix time, CPU seconds so far)

    def cpu_between(self, start: float, end: float) -> float:
        before, after = np.interp([start, end], *zip(*self.cpu, strict=True))
        return float(after - before)


def watch(
    command: Sequence[object], env: Mapping[str, str] | None = None, period: float = 0.3
) -> Run:
    peak, each, spent, cpu = 0.0, {}, {}, []
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        top = psutil.Popen(list(map(str, command)), stdout=out, stderr=log, env=env)
        while top.poll() is None:
            total = 0.0
            with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError, FileNotFoundError):
                for process in [top, *top.children(recursive=True)]:
                    spent[process.pid] = sum(process.cpu_times()[:2])
                    each[process.pid] = max(each.get(process.pid, 0), peak_mb(process.pid))
                    if len(cpu) % 10 == 0:  # this reading is slow
                        total += process.memory_full_info().pss / 1e6
            peak = max(peak, total)
            cpu.append((time.time(), sum(spent.values())))
            time.sleep(period)
        out.seek(0)
        log.seek(0)
        if top.returncode:
            print(log.read())
            raise subprocess.CalledProcessError(top.returncode, top.args)
        return Run(json.loads(out.readlines()[-1]), peak, list(each.values()), cpu)


def peak_mb(pid: int) -> float:
    """The most memory that a running process has had resident, as Linux has counted it."""
    status = Path(f"/proc/{pid}/status").read_text()
    if "VmHWM:" not in status:
        raise ProcessLookupError(f"process {pid} has ended")
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def cpu_name() -> str:
    facts = dict(
        map(str.strip, line.split(":", 1))
        for line in Path("/proc/cpuinfo").read_text().splitlines()
        if ":" in line
    )
    cores = len(psutil.Process().cpu_affinity())
    return f"{facts['model name']} (family {facts['cpu family']}), {cores} cores"


def record(name: str, result: Mapping[str, Any], *, quiet: bool = False) -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{name}.json").write_text(json.dumps({**result, "cpu": cpu_name()}))
    if not quiet:
        print(name, json.dumps(result), flush=True)
