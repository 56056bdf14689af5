"""A real Dask scheduler and one-thread workers, as processes on loopback."""

import json
import os

import forks
from services import until


class Cluster:
    def __init__(self, folder, *flags):
        self.folder, self.flags, self.workers = folder, list(map(str, flags)), []
        file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", str(file))
        self.address = json.loads(
            until(lambda: file.exists() and file.read_text().endswith("}") and file.read_text())
        )["address"]

    def add_worker(self, *flags, **environment):
        own = [self.address, "--nthreads", "1", "--no-nanny", "--local-directory", str(self.folder)]
        self.workers.append(self._start("worker", *own, *flags, **environment))

    def close(self):
        for process in [*self.workers, self.scheduler]:
            if process.poll() is None:
                process.kill()
            process.wait()

    def _start(self, kind, *flags, **environment):
        command = [*forks.PYTHON_MODULE, f"distributed.cli.dask_{kind}", *flags, *self.flags]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        with (self.folder / f"{kind}.log").open("a") as log:
            return forks.popen(command, env=os.environ | environment, stderr=log, stdout=log)
