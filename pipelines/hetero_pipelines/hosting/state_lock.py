"""Keeps a second service, or a second replica of one name, out of a host's state."""

import os
from pathlib import Path

from hetero_boost.errors import InvalidArgument
from hetero_pipelines.logs import AUDIT_FILE
from hetero_pipelines.storage.locks import try_to_lock
from hetero_pipelines.storage.permissions import make_private_file, make_private_folder


def require_state(state: Path) -> Path:
    """Return a folder if a service has run with it, and else refuse it."""
    if not any((state / name).exists() for name in ("fingerprint-key.json", AUDIT_FILE)):
        raise InvalidArgument(f"{state} holds no service's state; start the service once first")
    return state


def lock_state(state: Path, replica: str | None) -> None:
    """Take this process's place in the state until it ends. The service makes the folder."""
    if replica is None:
        state.parent.mkdir(parents=True, exist_ok=True)
        make_private_folder(state)
        path = state
    else:
        path = require_state(state) / _replica_lock(replica)
        make_private_file(path)
    descriptor = os.open(path, os.O_RDONLY)  # never closed, as that would free the lock
    if not try_to_lock(descriptor):
        who = "service" if replica is None else f"replica named {replica}"
        raise InvalidArgument(f"another {who} is using {state}")


def has_had_replicas(state: Path) -> bool:
    """Say whether some replica has run with this state, and has not been retired since."""
    return any(state.glob(_replica_lock("*")))


def _replica_lock(name: str) -> str:
    return f"replica-{name}.lock"
