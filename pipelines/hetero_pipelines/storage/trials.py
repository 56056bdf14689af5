"""The guest's figures of finished fits on disk, from which a job that tunes goes on after a break.

A fit trains one combination of settings on all folds but one. Each has a file, KEY.json.
"""

import contextlib
import logging
import os
from pathlib import Path

from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.tuning.figures import FitFigures
from hetero_boost.wire.public_errors import public_errors
from hetero_pipelines.storage.files import DamagedFile, as_path, read_record, write_record
from hetero_pipelines.storage.permissions import make_private_folder

logger = logging.getLogger(__name__)

TRIALS_FOLDER = "trials"  # in a model's directory, where `hetero-boost tune` keeps them


class TrialCache:
    """Keeps the figures of each finished fit on disk, so that tuning can go on after a crash.

    Pass it to `Guest.tune`, which calls its methods. Figures are reused only if every party's data,
    the folds and the settings are the same. The files may be deleted at any time.

    Parameters
    ----------
    folder : str or path
        Where the files go. It is made if need be.

    Raises
    ------
    InvalidArgument
        If `folder` is not a path, or is a file.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> from hetero_boost import Guest
    >>> from hetero_pipelines import TrialCache
    >>> X = pd.DataFrame({"age": range(40)})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for depths in ([1], [1, 2]):
    ...         grid = {"rounds": [2], "depth": depths}
    ...         tuning = Guest().tune(X, X.age > 25, grid=grid, cache=TrialCache(folder))
    ...         print("reused", tuning.summary["earlier_fits"])
    reused 0
    reused 5
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = as_path("folder", folder)
        if self._folder.exists() and not self._folder.is_dir():
            raise InvalidArgument(f"folder: {self._folder} is a file")

    @public_errors()
    def load(self, key: str) -> FitFigures | None:
        """Return the figures of one fit, if they are here.

        Parameters
        ----------
        key : str
            The guest's digest of every party's data, the folds and the settings.

        Returns
        -------
        FitFigures or None
            None if there are none, or if their file is damaged. The fit is then trained again.

        Raises
        ------
        DataError
            If the file is from a later release.
        """
        path = self._path(key)

        def require_same_key(figures: FitFigures) -> None:
            if figures.key != key:
                raise DamagedFile.at(path, "it has the figures of another fit")

        try:
            return read_record(path, FitFigures, require_same_key)
        except FileNotFoundError:
            return None
        except DamagedFile:
            logger.warning("%s is damaged, so its fit is trained again", path)
            return None

    @public_errors()
    def save(self, figures: FitFigures) -> None:
        """Store the figures of one fit.

        Parameters
        ----------
        figures : FitFigures
            The metrics on the held-out fold, with their key.
        """
        write_record(self._path(figures.key), figures)

    def _path(self, key: str) -> Path:
        return self._folder / f"{key}.json"


class JobTrials(TrialCache):
    """The `TrialCache` of one command, which deletes its files once it has given its result."""

    def __init__(self, model_folder: Path) -> None:
        """Make the folder now, so that no fit is paid for whose figures could not be stored."""
        super().__init__(model_folder / TRIALS_FOLDER)
        make_private_folder(self._folder)
        self._keys: set[str] = set()  # those that the job has asked for

    def load(self, key: str) -> FitFigures | None:
        self._keys.add(key)
        return super().load(key)

    def count_others(self) -> int:
        """Return how many fits are here that the job has not asked for."""
        return sum(path.stem not in self._keys for path in self._folder.glob("*.json"))

    def count_own(self) -> int:
        """Return how many of the job's fits are here."""
        return sum(self._path(key).exists() for key in self._keys)

    def discard(self) -> None:
        """Delete the job's files. Those of a broken job with other data or settings stay."""
        for key in self._keys:
            self._path(key).unlink(missing_ok=True)

    def close(self) -> None:
        """Delete the folder and the model's directory, if they are empty."""
        with contextlib.suppress(OSError):
            self._folder.rmdir()
            self._folder.parent.rmdir()
