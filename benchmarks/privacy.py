"""What hidden partitions cost, and what the audit finds."""

import json
import subprocess

import ours
from measure import record
from workloads import available, files


def hidden() -> None:
    """Between two runs of the standard mode, as the machine's pace drifts."""
    for workload in filter(available, ("credit", "mid")):
        runs = [ours.train(workload, 3, *flags) for flags in ([], ["--hide-partitions"], [])]
        facts = {name: [run[name] for run in runs] for name in ("seconds", "wire_mb", "auc")}
        record(f"hidden-{workload}", facts)


def audit() -> None:
    for workload in filter(available, ("breast", "credit")):
        guest, host = files(workload)
        command = [ours.COMMAND, "audit", "--data", guest, "--id", "id", "--label", "y", "--json"]
        command += ["--host", f"host={host}", "--noise", "4e6", "--noise", "4e7"]
        command += ["--rounds", "100" if workload == "breast" else "30"]
        done = subprocess.run(command, check=True, stdout=subprocess.PIPE)
        record(f"audit-{workload}", json.loads(done.stdout))
