"""`hetero-boost check`: the guest asks every host whether it would take a job."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hetero_boost.data.id_hints import in_parts, parts_differ
from hetero_boost.data.people import columns_to_match
from hetero_boost.errors import DataError
from hetero_boost.guest import admin
from hetero_boost.guest.hosts import Hosts
from hetero_boost.wire.requests import Task
from hetero_pipelines.cli.arguments import CheckArguments
from hetero_pipelines.cli.console import say, warn
from hetero_pipelines.cli.failures import FailedWithResult
from hetero_pipelines.cli.hosts import hosts_without_model, report_answers
from hetero_transfer.certificates import Certificates
from hetero_transfer.client import Client
from hetero_transfer.errors import PeerFailure
from hetero_transfer.expiry import Expiry, expiries

_PATIENCE_SECONDS = 120  # for a host to read its table, unless `--patience` is given


def run(arguments: CheckArguments) -> dict[str, Any]:
    """Print and return each host's answer. The command fails unless all are ready."""
    task = Task(arguments.options.task)
    connecting = arguments.connecting
    if "patience" not in connecting.model_fields_set:
        connecting = connecting.model_copy(update={"patience": _PATIENCE_SECONDS})
    match_by = arguments.params.match_by
    id_columns = tuple(columns_to_match(arguments.options.id or match_by, match_by))
    # As in training, a local host's id columns are named like the guest's unless they are given.
    options = arguments.hosts.model_copy(update={"host_id": arguments.hosts.host_id or id_columns})
    with hosts_without_model(options, connecting) as hosts:
        answers = admin.check(hosts, task, arguments.params)
        answered = [name for name, answer in answers.items() if not isinstance(answer, PeerFailure)]
        _warn_of_expiry(hosts, answered, options.certs)

    part_counts = {f"host {name}": n for name, n in answers.items() if isinstance(n, int)}
    for host, count in part_counts.items():
        say(f"The ids of {host} have {in_parts(count)}.")
    if id_columns:
        part_counts = {"the guest": len(set(id_columns)), **part_counts}
    can_match = len(set(part_counts.values())) <= 1
    verdict = f"is ready to {task}" if can_match else f"would consent to {task}"
    result = report_answers(
        {
            name: answer if isinstance(answer, PeerFailure) else verdict
            for name, answer in answers.items()
        }
    )
    if not can_match:
        raise FailedWithResult(DataError(parts_differ(part_counts)), result)
    return result


def _warn_of_expiry(hosts: Hosts, answered: Sequence[str], certs: Path | None) -> None:
    """Warn of each certificate that ends soon: ours, those that we trust, and those of hosts."""
    services = [name for name, link in hosts.items() if link.service]
    if certs is None or not services:
        return
    found = expiries(Certificates(certs), services)
    for name in answered:
        client = hosts[name].endpoint
        # We have no copy of one that an authority has issued.
        presented = client.presented_certificate() if isinstance(client, Client) else None
        if presented is not None and all(presented != one.certificate for one in found):
            found.append(Expiry(name, f"of host {name}", presented))
    for expiry in found:
        if (warning := expiry.warning()) is not None:
            warn(warning)
