"""Vertical federated gradient boosting: the two parties, their settings and their model.

A guest has the labels and some columns. Hosts have more columns on the same people. Together they
train and use one model, and nobody sees another's table.

Guest
    Trains models, and scores tables with them.
Host
    A host in the guest's own process. `hetero_pipelines.connect` reaches real ones.
Params
    The training settings.
Model
    The guest's share of one version of a model.
Screening
    What each column is worth, before any training.
Tuning
    What `Guest.tune` has found by cross-validation.
Callback, Progress, JobStatus
    Ways to follow a job while it runs.
HeteroBoostError
    The base class of every error that these raise.

`hetero_pipelines` connects to hosts, stores models, and has the scikit-learn estimators.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hetero_boost.callbacks import Callback, Progress
    from hetero_boost.errors import (
        BackendError,
        DataError,
        InvalidArgument,
        MachineError,
        Refusal,
        TooFewMatches,
        UnknownSetting,
        WorkerLost,
    )
    from hetero_boost.guest.guest import Guest
    from hetero_boost.guest.status import JobStatus
    from hetero_boost.guest.tuning.result import Tuning
    from hetero_boost.host.host import Host
    from hetero_boost.model import Model
    from hetero_boost.params import Params
    from hetero_boost.screening.result import Screening
    from hetero_transfer.errors import (
        CertificateError,
        HeteroBoostError,
        PeerError,
        PeerFailure,
        PeerUnavailable,
    )

    __version__: str

__all__ = [
    "BackendError",
    "Callback",
    "CertificateError",
    "DataError",
    "Guest",
    "HeteroBoostError",
    "Host",
    "InvalidArgument",
    "JobStatus",
    "MachineError",
    "Model",
    "Params",
    "PeerError",
    "PeerFailure",
    "PeerUnavailable",
    "Progress",
    "Refusal",
    "Screening",
    "TooFewMatches",
    "Tuning",
    "UnknownSetting",
    "WorkerLost",
]

_MODULE_OF_NAME = {
    "BackendError": "hetero_boost.errors",
    "Callback": "hetero_boost.callbacks",
    "CertificateError": "hetero_transfer.errors",
    "DataError": "hetero_boost.errors",
    "Guest": "hetero_boost.guest.guest",
    "HeteroBoostError": "hetero_transfer.errors",
    "Host": "hetero_boost.host.host",
    "InvalidArgument": "hetero_boost.errors",
    "JobStatus": "hetero_boost.guest.status",
    "MachineError": "hetero_boost.errors",
    "Model": "hetero_boost.model",
    "Params": "hetero_boost.params",
    "PeerError": "hetero_transfer.errors",
    "PeerFailure": "hetero_transfer.errors",
    "PeerUnavailable": "hetero_transfer.errors",
    "Progress": "hetero_boost.callbacks",
    "Refusal": "hetero_boost.errors",
    "Screening": "hetero_boost.screening.result",
    "TooFewMatches": "hetero_boost.errors",
    "Tuning": "hetero_boost.guest.tuning.result",
    "UnknownSetting": "hetero_boost.errors",
    "WorkerLost": "hetero_boost.errors",
}


def __getattr__(name: str) -> object:
    """Import a public name when it is first used, so that `--help` need not load pandas."""
    if name == "__version__":
        from importlib.metadata import version

        return version("hetero-boost")
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF_NAME[name]), name)


def __dir__() -> list[str]:
    """List the public names, for `dir`, `help` and tab completion."""
    return [*__all__, "__version__"]
