"""`hetero-boost models`: a host lists its guests' models, and takes one back or restores it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hetero_boost.errors import InvalidArgument
from hetero_pipelines.accounts.models import SHORT_ID, find_target, list_versions, withdraw
from hetero_pipelines.accounts.trail import AuditTrail
from hetero_pipelines.cli.arguments import ModelsArguments
from hetero_pipelines.cli.console import say, tabulate
from hetero_pipelines.cli.job_history import state_of_service
from hetero_pipelines.cli.options import ModelsOptions
from hetero_pipelines.hosting.state_lock import require_state
from hetero_pipelines.storage.withdrawals import Withdrawal

_SHOWN = ("guest", "model", "version", "state", "made", "last_used", "dataset", "protocol")
_TO_THE_MINUTE = len("2027-01-31T12:00")


def run(arguments: ModelsArguments) -> dict[str, Any]:
    """Make any change that was asked for, and then print and return every version."""
    options = arguments.options
    state = require_state(state_of_service(options.service))
    if options.guest is not None and not (state / options.guest).is_dir():
        raise InvalidArgument(f"--guest: {state} has nothing of {options.guest!r}")
    _change(state, options)
    entries = (entry for entry, _ in AuditTrail(state).entries())
    versions = list_versions(state, entries, options.guest)
    print(tabulate([_as_cells(row) for row in versions], [*_SHOWN, "rounds", "columns"]))
    return {"versions": versions}


def _change(state: Path, options: ModelsOptions) -> None:
    changes: dict[str, tuple[Sequence[str], Withdrawal | None, str]] = {
        "suspend": (options.suspend, "suspended", "Suspended"),
        "restore": (options.restore, None, "Restored"),
        "delete": (options.delete, "deleted", "Deleted"),
    }
    for task, (id_starts, how, done) in changes.items():
        targets = [find_target(state, id_start, options.guest) for id_start in id_starts]
        for target in dict.fromkeys(targets):
            withdraw(target, how)
            say(f"{done} {target}.")
            record = {
                "guest": target.folder.parent.name,
                "task": task,
                "model_id": target.folder.name,
                "version_id": target.version_id or "",
                "outcome": "success",
            }
            AuditTrail(state).write(record)
        if how is not None and any(target.version_id for target in targets):
            say("Later versions may have the same splits. To stop those too, give the model's id.")


def _as_cells(row: dict[str, Any]) -> dict[str, Any]:
    times = {name: row[name] for name in ("made", "last_used") if row[name]}
    return row | {
        **{name: time[:_TO_THE_MINUTE].replace("T", " ") for name, time in times.items()},
        "model": row["model_id"][:SHORT_ID],
        "version": row["version_id"][:SHORT_ID],
        "columns": ", ".join(row["columns"]),
    }
