"""What the guest's commands have in common about reaching hosts and reporting on them.

A local host is a host that the guest starts itself, as a child process, instead of calling a
service.
"""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.hosts import Hosts
from hetero_boost.params import ConnectionSettings
from hetero_pipelines.cli.failures import FailedWithResult
from hetero_pipelines.cli.flags import name_flags
from hetero_pipelines.cli.options import HostOptions
from hetero_pipelines.connecting.connect import open_hosts
from hetero_pipelines.tables.settings import ReadSettings
from hetero_transfer.errors import PeerError, PeerFailure


def local_host_reading(guests_reading: ReadSettings, host_id: Sequence[str]) -> ReadSettings:
    """Return how a local host's table is read, unless the host has a settings file of its own.

    It is read as the guest's table is, but for its id columns, and for the sheet, which is one of
    the guest's workbook.
    """
    return guests_reading.model_copy(update={"id": tuple(host_id), "sheet": None})


@contextmanager
def hosts_without_model(options: HostOptions, connecting: ConnectionSettings) -> Iterator[Hosts]:
    """Open the hosts for a request in which no local host reads or stores a share."""
    if not options.host:
        raise InvalidArgument("--host is required")
    reading = local_host_reading(ReadSettings(), options.host_id)
    with (
        tempfile.TemporaryDirectory() as folder,
        open_hosts(
            options.host,
            validation={},
            certs=options.certs,
            model_dir=folder,
            reading=reading,
            workers=1,
            connecting=connecting,
            proxy=options.proxy,
        ) as hosts,
    ):
        yield hosts


def report_answers(answers: Mapping[str, PeerFailure | str]) -> dict[str, Any]:
    """Print a line for each host's answer, and return the command's result.

    If any host failed, so does the command. A refusal is raised before an absence, since trying
    again would not mend it. The raised failure gets no line here, as it is printed as the error.
    """
    failures = [answer for answer in answers.values() if isinstance(answer, PeerFailure)]
    refusals = [failure for failure in failures if isinstance(failure, PeerError)]
    raised = next(iter(refusals or failures), None)
    texts = {}
    for name, answer in answers.items():
        texts[name] = name_flags(answer.problem) if isinstance(answer, PeerFailure) else answer
        if answer is not raised:
            print(f"host {name} {texts[name]}")
    result = {"hosts": texts}
    if raised is not None:
        raise FailedWithResult(raised, result)
    return result
