"""What a guest uses around `hetero_boost`: connections to hosts, stored models and estimators.

connect
    Reaches host services, or starts local hosts, for a `hetero_boost.Guest`.
save, load
    Store a version in a model's directory, and read one back.
Checkpoints
    Keeps each round of a training job on disk, so that the job can be resumed.
ScoreCache
    Keeps raw scores on disk, so that a table that was scored before needs only the newer rounds.
TrialCache
    Keeps the figures of each finished fit on disk, so that tuning can go on after a crash.
Updater
    Collects labelled rows, and trains the model's next version on each full batch.
HeteroBoostClassifier, HeteroBoostRegressor
    The scikit-learn estimators.
NotFitted, WrongInputType
    Their two errors that are also of the class that scikit-learn expects.

The package also holds the `hetero-boost` command, with the host's service and the scoring service.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hetero_pipelines.connecting.connect import connect
    from hetero_pipelines.estimators import (
        HeteroBoostClassifier,
        HeteroBoostRegressor,
        NotFitted,
        WrongInputType,
    )
    from hetero_pipelines.storage.checkpoints import Checkpoints
    from hetero_pipelines.storage.saving import load, save
    from hetero_pipelines.storage.score_cache import ScoreCache
    from hetero_pipelines.storage.trials import TrialCache
    from hetero_pipelines.updates.updater import Updater

    __version__: str

__all__ = [
    "Checkpoints",
    "HeteroBoostClassifier",
    "HeteroBoostRegressor",
    "NotFitted",
    "ScoreCache",
    "TrialCache",
    "Updater",
    "WrongInputType",
    "connect",
    "load",
    "save",
]

_MODULE_OF_NAME = {
    "Checkpoints": "hetero_pipelines.storage.checkpoints",
    "HeteroBoostClassifier": "hetero_pipelines.estimators",
    "HeteroBoostRegressor": "hetero_pipelines.estimators",
    "NotFitted": "hetero_pipelines.estimators",
    "ScoreCache": "hetero_pipelines.storage.score_cache",
    "TrialCache": "hetero_pipelines.storage.trials",
    "Updater": "hetero_pipelines.updates.updater",
    "WrongInputType": "hetero_pipelines.estimators",
    "connect": "hetero_pipelines.connecting.connect",
    "load": "hetero_pipelines.storage.saving",
    "save": "hetero_pipelines.storage.saving",
    "__version__": "hetero_boost",
}


def __getattr__(name: str) -> object:
    """Import a public name when it is first used, so that `--help` need not load pandas."""
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF_NAME[name]), name)


def __dir__() -> list[str]:
    """List the public names, for `dir`, `help` and tab completion."""
    return [*__all__, "__version__"]
