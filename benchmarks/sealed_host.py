"""A host service that allows only the sealed protocol, and the jobs that a guest runs with it.

The host is `serve-host`, over mutual TLS on loopback. Its policy does not open the loss.
"""

import dataclasses
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measure import peak_mb, watch
from ours import COMMAND
from relay import Link, relayed
from services import host_settings, start

from hetero_boost import Guest
from hetero_pipelines import connect

# A job of a few trees needs the lower `min_rounds`, which changes nothing that is computed.
SETTINGS = """
listen = "127.0.0.1:0"
certs = "host"
datasets.all = {{ path = "{table}", id = "id" }}

[guests.lender]
datasets = ["all"]
tasks = ["train", "predict"]
protocols = ["sealed"]
min_rounds = 1
"""


@dataclass(frozen=True)
class Job:
    """A finished command: what it printed with `--json`, and each party's peak memory so far."""

    report: dict[str, Any]
    guest_peak_mb: float
    host_peak_mb: float

    @property
    def wire_mb(self) -> float:
        """What was sent, in both directions together."""
        return sum(self.report["bytes"].values()) / 1e6


@dataclass(frozen=True)
class SealedHost:
    """A running service. Its folder has both parties' certificates and the guest's model."""

    folder: Path
    pid: int
    port: int

    @property
    def url(self) -> str:
        return f"grpcs://127.0.0.1:{self.port}/all"

    @property
    def model_dir(self) -> Path:
        return self.folder / "model"

    def run(self, command: str, table: Path, *flags: object) -> Job:
        """Run `train` or `predict` on the guest's table, in a process of its own."""
        arguments = ["--data", table, "--id", "id", "--model", self.model_dir, "--json"]
        arguments += ["--host", f"host={self.url}", "--certs", self.folder / "lender"]
        # A retry would hide a failure, and spoil the time.
        done = watch([COMMAND, command, *arguments, "--retry-seconds", 0, *flags])
        return Job(done.report, done.peak_mb_each[0], peak_mb(self.pid))

    @contextmanager
    def guest(self) -> Iterator[Guest]:
        """Yield a guest in this process."""
        with connect({"host": self.url}, certs=self.folder / "lender") as hosts:
            yield Guest(hosts)

    @contextmanager
    def behind(self, link: Link) -> Iterator["SealedHost"]:
        """Yield the same service, as it is reached through the relay."""
        with relayed(self.port, link) as port:
            yield dataclasses.replace(self, port=port)


@contextmanager
def serving(table: Path, folder: Path | None = None) -> Iterator[SealedHost]:
    """Start a new service. With an earlier one's `folder`, it has that one's models."""
    with ExitStack() as stack:
        folder = folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = host_settings(folder, table)
        settings.write_text(SETTINGS.format(table=table))
        process, port = start(stack, "serve-host", settings)
        yield SealedHost(folder, process.pid, port)
