"""All that a host service takes from host.toml and the files that it names, checked.

Making a `Configuration` touches no state. So it serves a start, a reload and `--check` alike.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from hetero_boost.errors import InvalidArgument
from hetero_boost.wire.requests import Task
from hetero_pipelines.connecting.dask import workers_for
from hetero_pipelines.hosting.erasure import ErasureTimes
from hetero_pipelines.hosting.lookup_sessions import MOST_SESSIONS
from hetero_pipelines.hosting.settings import ServiceSettings
from hetero_pipelines.hosting.state_lock import has_had_replicas
from hetero_pipelines.settings_file import resolve_callback
from hetero_pipelines.tables.settings import Dataset
from hetero_pipelines.tables.sql import database_url
from hetero_transfer.certificates import Certificates
from hetero_transfer.expiry import expiries
from hetero_transfer.tls import HostTls

SPARE_CALLS = 8  # for each guest, beyond its jobs: checks, releases, attempts that are ending
_LOOKUP_CALLS = 64  # at once, for each guest that may make them
_OTHER_CALLS = 64  # at once, beyond all the guests' own
_FIXED_WHILE_RUNNING = ("listen", "state", "timeout")


class Configuration:
    """A service's settings, with the certificates and the code that they name.

    Attributes:
        callbacks: The host's own for training, by dataset.
        workers: Starts the workers for one job.
    """

    def __init__(self, settings: ServiceSettings, folder: Path, *, is_replica: bool) -> None:
        """Load and check all but the tables. Paths in the settings are relative to `folder`."""
        self.settings = settings
        certificates = Certificates(folder / settings.certs)
        names = {name: policy.certificate_name or name for name, policy in settings.guests.items()}
        self.tls = HostTls(certificates, names)
        self.expiries = expiries(certificates, names)
        _check_datasets(settings.datasets, folder)
        self.callbacks = {
            name: [resolve_callback(callback) for callback in dataset.callbacks]
            for name, dataset in settings.datasets.items()
        }
        self.workers = workers_for(settings, folder)
        self._is_replica = is_replica
        self._state = folder / settings.state

    @property
    def most_calls(self) -> int:
        """How many calls the server must take at once, for every guest's full allowance."""
        calls = _OTHER_CALLS
        for policy in self.settings.guests.values():
            # The second lot of spare calls is room in which to refuse those over the limit.
            calls += policy.max_jobs + 2 * SPARE_CALLS
            if Task.LOOKUP in policy.tasks:
                calls += _LOOKUP_CALLS + MOST_SESSIONS
        return calls

    def doubts(self) -> list[str]:
        """Return what an operator should know, though it is no reason to refuse the settings."""
        guests = self.settings.guests
        doubts = [] if guests else ["there is no guest, so every call is refused"]
        for name, policy in guests.items():
            if policy.has_ended:
                doubts.append(f"guests.{name}: its policy ended on {policy.end_date}")
        if self._is_replica or has_had_replicas(self._state):
            doubts += [
                f"{problem}, so any replica stops answering it once reloaded"
                for problem in self._rate_problems()
            ]
        return doubts + self._shortened_by_erasure()

    def require_fit_to_start(self) -> None:
        """Refuse a state that cannot be written, and a limit that a replica cannot hold."""
        nearest = next(
            path for path in (self._state, *self._state.parents) if os.path.lexists(path)
        )
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise InvalidArgument(f"state: this user cannot write in {nearest}")
        if self._is_replica and (problems := self._rate_problems()):
            advice = 'take it out, and use max_offered_ids with caps_renew = "day"'
            raise InvalidArgument(f"{problems[0]}; {advice}")

    def _rate_problems(self) -> list[str]:
        """Name each use of the one limit that is counted in memory, and so for one process."""
        return [
            f"guests.{name}: lookups_per_second cannot hold across replicas"
            for name, policy in self.settings.guests.items()
            if policy.has_lookup_rate
        ]

    def _shortened_by_erasure(self) -> list[str]:
        """Name each dataset whose `refresh_seconds` is longer than `erase_seconds` allows."""
        settings = self.settings
        longest_refresh = ErasureTimes(settings.erase_seconds).pass_seconds
        return [
            f"datasets.{name}: its query is run every {longest_refresh:g} s, for erase_seconds"
            for name, dataset in settings.datasets.items()
            if "refresh_seconds" in dataset.model_fields_set
            and dataset.refresh_seconds > longest_refresh
        ]

    def require_same_base(self, earlier: "Configuration") -> None:
        """Refuse a change that a running service cannot make."""
        for name in _FIXED_WHILE_RUNNING:
            if getattr(self.settings, name) != getattr(earlier.settings, name):
                raise InvalidArgument(f"{name}: a change of it needs a restart")


def _check_datasets(datasets: Mapping[str, Dataset], folder: Path) -> None:
    """Refuse a missing file or database URL now, so that the first job does not fail on it."""
    for name, dataset in datasets.items():
        if dataset.path and not (folder / dataset.path).exists():
            raise InvalidArgument(f"datasets.{name}: there is no file {folder / dataset.path}")
        if dataset.query:
            database_url(dataset)
