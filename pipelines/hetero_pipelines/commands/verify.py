"""`hetero-boost verify`: the guest checks a model's directory, or a host checks its state."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hetero_boost.errors import DataError, InvalidArgument
from hetero_pipelines.cli.arguments import VerifyArguments
from hetero_pipelines.cli.failures import FailedWithResult
from hetero_pipelines.cli.flags import name_flags
from hetero_pipelines.cli.job_history import state_of_service
from hetero_pipelines.cli.options import HostOptions
from hetero_pipelines.cli.share_checks import as_finding, ask_services
from hetero_pipelines.connecting.connect import is_service
from hetero_pipelines.settings_file import read_toml
from hetero_pipelines.storage.models import ModelStore
from hetero_pipelines.verifying.findings import Finding, Status, settled
from hetero_pipelines.verifying.host_state import check_state
from hetero_pipelines.verifying.model_folder import check_model, sound_versions
from hetero_transfer.errors import PeerFailure


def run(arguments: VerifyArguments) -> dict[str, Any]:
    """Print each problem, and return every finding. The command fails if there is a problem."""
    options = arguments.options
    failures: list[PeerFailure] = []
    if options.model is not None:
        findings, failures = _verify_model(options.model, arguments.hosts)
    elif arguments.hosts.host:
        raise InvalidArgument("--host goes with --model")
    else:
        state = options.state if options.service is None else state_of_service(options.service)
        assert state is not None
        guests = None if options.service is None else read_toml(options.service).get("guests", ())
        findings = settled(partial(check_state, state, guests))

    files = [
        {"path": finding.path, "status": finding.status, "message": name_flags(finding.message)}
        for finding in findings
    ]
    problems = [file for file, finding in zip(files, findings, strict=True) if finding.is_problem]
    for file in files:
        if file["message"]:
            print(f"{file['status']}: {file['message']}")
    _print_totals(findings)
    result = {"files": files, "problems": problems}
    if problems:
        error = DataError(f"files that are damaged, missing or stale: {len(problems):,}")
        raise FailedWithResult(error, result)
    if failures:
        raise FailedWithResult(failures[0], result)
    return result


def _print_totals(findings: Sequence[Finding]) -> None:
    counts = Counter(finding.status for finding in findings)
    totals = ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])
    print(f"Files: {totals}.")
    if counts[Status.NO_CHECKSUM]:
        print(
            "Files with no checksum, as an earlier release wrote them, can be read and fit "
            "together. A changed digit in one would not show."
        )


def _verify_model(folder: Path, hosts: HostOptions) -> tuple[list[Finding], list[PeerFailure]]:
    """Check a model's directory, and ask the services that are given about their shares.

    Return the findings, and the failures of the services that gave no answer.
    """
    store = ModelStore(folder)
    services = {name: source for name, source in hosts.host.items() if is_service(source)}
    folders = {path.name for path in folder.glob("hosts/*") if path.is_dir()}
    local_hosts = (folders | hosts.host.keys()) - services.keys()
    findings = settled(partial(check_model, store, local_hosts))

    names: set[str] = set()
    failures: dict[str, PeerFailure] = {}  # such a service is not asked about later versions
    for model in sound_versions(store):
        names |= {host.name for host in model.hosts}
        for name, answer in ask_services(hosts, model, but=failures.keys()).items():
            findings.append(as_finding(name, model.version, answer))
            if isinstance(answer, PeerFailure):
                failures[name] = answer
    # A host that no sound version has may be in a damaged one, or in the unfinished job.
    may_have_others = store.checkpoint_file.exists() or any(found.is_problem for found in findings)
    for name in sorted(services.keys() - names):
        if not may_have_others:
            raise InvalidArgument(f"no version has a host {name}; they have {sorted(names)}")
        message = f"host {name} was not asked, as it is in no sound, finished version"
        findings.append(Finding(f"host {name}", Status.NOT_CHECKED, message))
    for name in sorted(names - local_hosts - services.keys()):
        message = (
            f"host {name} has no shares in {folder / 'hosts'}. If it is a service, give "
            f"--host {name}=grpcs://... to ask it. If it is local, restore its folder there"
        )
        findings.append(Finding(f"host {name}", Status.NOT_CHECKED, message))
    return findings, list(failures.values())
