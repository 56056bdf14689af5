"""The guest's public `Updater`, which turns waiting rows into versions, each row exactly once.

An update has three steps, and each is atomic:

1. A batch of rows is marked in the buffer.
2. The version that was trained on it is stored, with the batch's id in its provenance.
3. The batch is deleted from the buffer, and the update is recorded there.

After a crash the batch is still marked. If a stored version names it, only step 3 is left to do.
Otherwise the update starts again.
"""

import logging
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from hetero_boost.data.labelled import read_labelled
from hetero_boost.data.labels import as_targets
from hetero_boost.data.lazy_frame import require_frame
from hetero_boost.data.offsets import read_offsets
from hetero_boost.errors import DataError, InvalidArgument, TooFewMatches
from hetero_boost.evaluation.verdict import judge
from hetero_boost.guest.guest import Guest
from hetero_boost.guest.plan import Validation
from hetero_boost.model import Model
from hetero_boost.model.summary import Provenance, UpdateRecord
from hetero_boost.params import Params
from hetero_boost.protocols.guest_half import GradientFunction
from hetero_boost.records import random_id
from hetero_boost.wire.outcomes import AbortCode
from hetero_boost.wire.public_errors import public_errors
from hetero_pipelines.storage.files import atomic
from hetero_pipelines.storage.models import ModelStore
from hetero_pipelines.updates.buffer import Buffer
from hetero_pipelines.updates.parent_scores import ParentScores
from hetero_pipelines.updates.rows import BatchTable, to_rows, to_table
from hetero_pipelines.updates.settings import ROUNDS, ROWS_PER_UPDATE, SEALED_ROUNDS, UpdateSettings
from hetero_transfer.errors import PeerError

logger = logging.getLogger(__name__)

Summary = dict[str, Any]  # of one update, as `Updater.update` describes it


@dataclass(frozen=True)
class _BatchResult:
    """What came of one batch.

    Attributes:
        facts: The keys of its summary, from `parent` to `reason`.
        parent: The version that was current.
        trained: The stored version that was trained on it, accepted or not. None if there is none.
    """

    batch: str
    facts: Summary
    parent: Model
    trained: Model | None


class Updater:
    """Keeps a stored model up to date as labelled rows arrive.

    Rows wait in the model's directory. Whenever there are enough for a batch, the guest adds
    rounds to the current version on that batch, and stores the result as the next version. A crash
    at any moment neither loses a row nor trains on one twice.

    A batch is rejected if it cannot be trained on, or if its version is worse on the validation
    rows. That is reported through `logging`, and the batch's rows are kept in a Parquet file.

    Parameters
    ----------
    guest : Guest
        The guest that trains, with the model's hosts.
    folder : str or path
        The model's directory. It must hold a version already.
    params : Params, optional
        Settings to use in place of the model's own. `rounds` is the number that each update adds:
        by default as last given for this directory, or 5; for a sealed model, 10.
    rows_per_update : int, optional
        The number of rows in a batch. By default as last given for this directory, or 1000.
    validation : tuple, optional
        (X, y) or (X, y, weight): rows on which a new version must be no worse than the current
        one. Without them, every new version becomes current.
    gradients : callable, optional
        An objective of your own, as `Guest.fit` takes it.
    on_new_version : callable, optional
        Called as `on_new_version(old, new)`, with both models, when a version has become current.
    on_update : callable, optional
        Called with the summary of each update, accepted or not. If either of these two functions
        raises, that is logged and the update stands.

    Attributes
    ----------
    rows_per_update : int
        The number of rows in a batch.

    Raises
    ------
    InvalidArgument
        If an argument is wrong.
    DataError
        If the directory has no model, or a file there is damaged or from a later release.
    MachineError
        If the directory cannot be read or written.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> from hetero_boost import Guest, Params
    >>> from hetero_pipelines import Updater, load, save
    >>> X = pd.DataFrame({"age": range(100)})
    >>> y = X.age % 20 > 9
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     first = save(Guest().fit(X[:40], y[:40], Params(rounds=2)), folder)
    ...     updater = Updater(Guest(), folder, Params(rounds=1), rows_per_update=50)
    ...     made = updater.add(X[40:], y[40:])
    ...     load(folder).rounds, updater.rows_waiting, updater.rows_needed
    ...     updater.updates, updater.versions, updater.history == made
    (3, 10, 40)
    (1, 2, True)
    """

    @public_errors()
    def __init__(
        self,
        guest: Guest,
        folder: str | os.PathLike[str],
        params: Params | None = None,
        *,
        rows_per_update: int | None = None,
        validation: Validation | None = None,
        gradients: GradientFunction | None = None,
        on_new_version: Callable[[Model, Model], object] | None = None,
        on_update: Callable[[Summary], object] | None = None,
    ) -> None:
        if not (isinstance(guest, Guest) and isinstance(params, Params | None)):
            raise InvalidArgument("an Updater takes a Guest, a model's directory and Params")
        if not all(hook is None or callable(hook) for hook in (on_new_version, on_update)):
            raise InvalidArgument("`on_new_version` and `on_update` should be functions")
        self._guest = guest
        self._validation = validation
        self._gradients = gradients
        self._on_new_version = on_new_version
        self._on_update = on_update
        self._store = ModelStore(folder)
        self._store.current()  # refuse a directory with no model, before a buffer is made there
        self._folder = self._store.folder / "updates"
        buffer_file = self._folder / "buffer.sqlite"
        if self._folder.exists() and not buffer_file.exists():
            logger.warning("%s is missing; add again any rows that were waiting", buffer_file)
        self._buffer = Buffer(buffer_file)
        self._buffer.check()

        given = {} if params is None else params.model_dump(exclude_unset=True)
        settings = UpdateSettings(rows_per_update=rows_per_update)
        sizes = {"rounds": given.get("rounds"), "rows_per_update": settings.rows_per_update}
        given_sizes = {name: size for name, size in sizes.items() if size is not None}
        remembered = self._buffer.remember(given_sizes)
        self.rows_per_update = remembered.get("rows_per_update", ROWS_PER_UPDATE)

        # Two of the model's own settings are switched off for updates, unless they are given. Its
        # holdout would waste a part of each batch, and early stopping needs rows to go by.
        switched_off = {"holdout": 0}
        if validation is None:
            switched_off["early_stopping_rounds"] = 0
        self._rounds = remembered.get("rounds")
        self._params = Params(**(switched_off | given))
        self._switched_off = switched_off.keys() - given.keys()
        if self._params.validate_from:
            raise InvalidArgument(
                "validate_from: an update cannot take it, because ever more of each batch would "
                "lie past the cut-off; give `validation` rows instead"
            )
        if self._params.holdout:  # refuse before any row is stored
            self._params_for(self._store.load())

    @public_errors()
    def add(self, X: pd.DataFrame, y: ArrayLike, weight: ArrayLike | None = None) -> list[Summary]:
        """Store labelled rows, and then make every update that is due.

        If an update fails, the rows still wait, and `update` tries again. A row that was added
        before, with the same id, cells, label and weight, is skipped with a warning.

        Parameters
        ----------
        X : DataFrame
            The guest's columns, indexed by id. Rows with the same id go into different batches.
        y : array-like
            A label for each row. A Series is matched to `X` by its index, and anything else by
            position.
        weight : array-like, optional
            A weight for each row, matched to `X` as `y` is. A model that was trained with a column
            of weights needs them.

        Returns
        -------
        list of dict
            A summary of each update that was made, as `update` returns them.

        Raises
        ------
        InvalidArgument, DataError
            If the rows do not fit the model. None of them is then stored.
        HeteroBoostError
            Whatever `update` raises.

        Examples
        --------
        >>> import tempfile
        >>> import pandas as pd
        >>> from hetero_boost import Guest, Params
        >>> from hetero_pipelines import Updater, save
        >>> X = pd.DataFrame({"age": range(100)})
        >>> y = X.age % 20 > 9
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     first = save(Guest().fit(X[:40], y[:40], Params(rounds=2)), folder)
        ...     updater = Updater(Guest(), folder, rows_per_update=50)
        ...     updater.add(X[40:70], y[40:70])
        ...     [made["version"] for made in updater.add(X[70:], y[70:])]
        []
        [2]
        """
        require_frame(X)
        if len(X) > 0:
            added = self._buffer.add(to_rows(self._store.load(), X, y, weight))
            if added < len(X):
                text = f"{len(X) - added:,} rows had been added before, and are skipped"
                warnings.warn(text, stacklevel=3)  # the caller's line, past the decorator
        return self.update()

    @public_errors()
    def update(self) -> list[Summary]:
        """Make every update that is due, and finish one that a crash has left half done.

        Returns
        -------
        list of dict
            A summary of each update, with these keys:

            - `update`: its number, counted from 1.
            - `version`: the version that it made, or None if the batch could not be trained on.
            - `parent`: the version that was current.
            - `input_rows`: the rows in the batch.
            - `rows` and `rounds`, if there is a version: the matched rows, and its rounds in all.
            - `metric`, `before` and `after`, if validation rows decided.
            - `accepted`: whether the version became current.
            - `reason` and `kept_in`, if it did not: why, and the file with the batch's rows.

        Raises
        ------
        InvalidArgument
            If a setting is wrong, or the model needs a host that the guest does not have.
        DataError
            If the validation rows or a stored file cannot be used, or another job is writing the
            directory.
        PeerError
            If a host refuses the job or fails.
        PeerUnavailable, WorkerLost
            If a host cannot be reached, or if it or a Dask worker is lost and does not come back.
        MachineError, BackendError
            If this machine or the guest's cluster fails.

        Examples
        --------
        >>> import tempfile
        >>> import pandas as pd
        >>> from hetero_boost import Guest, Params
        >>> from hetero_pipelines import Updater, save
        >>> X = pd.DataFrame({"age": range(100)})
        >>> y = X.age % 20 > 9
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     first = save(Guest().fit(X[:40], y[:40], Params(rounds=2)), folder)
        ...     none_yet = Updater(Guest(), folder).add(X[40:], y[40:])
        ...     [made] = Updater(Guest(), folder, rows_per_update=60).update()
        >>> made["version"], made["rows"], made["rounds"], made["accepted"]
        (2, 60, 7, True)
        """
        summaries = []
        while self._buffer.open_batch() is not None or self.rows_needed == 0:
            with self._store.writing():
                result = self._recover_batch() or self._train_next_batch()
                if result is None:
                    break
                summary = self._finish(result)
            summaries.append(summary)
            # The lock is free again, so a hook may itself write to the directory.
            if summary["accepted"]:
                _call_hook("on_new_version", self._on_new_version, result.parent, result.trained)
            _call_hook("on_update", self._on_update, summary)
        return summaries

    @property
    @public_errors()
    def rows_waiting(self) -> int:
        """The number of rows that have been added, and that no update has used yet."""
        return self._buffer.count_rows()

    @property
    @public_errors()
    def rows_needed(self) -> int:
        """The number of further rows, with ids that are not waiting, that the next update needs."""
        return max(0, self.rows_per_update - self._buffer.count_ids())

    @property
    @public_errors()
    def history(self) -> list[Summary]:
        """The summary of each update in this directory, oldest first, as `update` returned it."""
        return self._buffer.updates()

    @property
    @public_errors()
    def updates(self) -> int:
        """The number of updates in this directory so far, rejected ones included."""
        return len(self.history)

    @property
    @public_errors()
    def versions(self) -> int:
        """The number of versions that the directory holds, rejected ones included."""
        return len(self._store.versions())

    def _recover_batch(self) -> _BatchResult | None:
        """If a crash came after the open batch's version was stored, return that batch's result."""
        batch = self._buffer.open_batch()
        if batch is None:
            return None
        versions = self._store.versions()
        for trained in self._store.newest_first():
            record = trained.provenance.update
            if record is None or record.batch != batch:
                continue
            # Somebody may have promoted another version since the crash, or pruned the parent.
            current = self._store.current()
            if record.accepted and not self._store.is_overtaken(trained):
                self._store.promote(trained.version)
            parent = self._store.load(record.parent if record.parent in versions else current)
            return _result_of(record, parent, trained)
        return None

    def _train_next_batch(self) -> _BatchResult | None:
        """Mark a batch, train on it and store the version. Return None if too few rows wait."""
        if self.rows_needed > 0:
            self._buffer.cancel_batch()
            return None
        batch = random_id()
        self._buffer.begin(batch, self.rows_per_update)
        parent = self._store.load()
        table = to_table(parent, self._buffer.rows(batch))

        # A fault of the batch itself would block the queue for ever, so it rejects the batch. Any
        # other error leaves the rows waiting.
        try:
            _require_fit_for_training(table, parent)
        except DataError as error:
            return _untrained_result(batch, table, parent, error)
        guest = self._guest_for_update()
        parent_scores = None
        if parent.is_sealed and self._validation is not None:
            parent_scores = ParentScores(guest, parent, self._validation)
        try:
            trained = guest.fit(
                table.X,
                table.y,
                self._params_for(parent),
                weight=table.weight,
                validation=self._validation,
                warm_start=parent,
                gradients=self._gradients,
                progress=False,
            )
        except TooFewMatches as error:
            return _untrained_result(batch, table, parent, error)
        except PeerError as error:
            if error.code != AbortCode.TOO_FEW_ROWS:
                raise
            return _untrained_result(batch, table, parent, error)
        return self._store_version(batch, table, parent, trained, parent_scores)

    def _params_for(self, parent: Model) -> Params:
        """Return the settings of an update of this version, or refuse them."""
        if parent.is_sealed and self._params.holdout:
            raise InvalidArgument(
                "holdout: an update of a sealed model cannot be judged by it, because the job "
                "opens no score of its parent; give `validation` rows instead"
            )
        rounds = self._rounds or (SEALED_ROUNDS if parent.is_sealed else ROUNDS)
        fixed = {"rounds": rounds, "validate_from": None}
        return Params(**self._params.model_dump(exclude_unset=True) | fixed)

    def _guest_for_update(self) -> Guest:
        """Return the guest for the job that starts now. The command line records each such job."""
        return self._guest

    def _lineage(self) -> dict[str, Any]:
        """Return what else a new version's lineage should say. The command line has more."""
        return {}

    def _store_version(
        self,
        batch: str,
        table: BatchTable,
        parent: Model,
        trained: Model,
        parent_scores: ParentScores | None,
    ) -> _BatchResult:
        """Judge the version that a batch has made and store it. If accepted, it becomes current."""
        assert trained.training is not None  # its job has ended
        metrics_before = trained.training.start_metrics["validation"]
        if parent_scores is not None:
            metrics_before = parent_scores.metrics_beside(trained)
        verdict: dict[str, Any] = {"accepted": True}  # as is every version, with no validation rows
        if metrics_before:
            assert trained.training.assessment is not None  # every job with such rows makes one
            metrics_after = trained.training.assessment["metrics"]
            has_new_rounds = trained.rounds > parent.rounds
            verdict = judge(metrics_before, metrics_after, has_new_rounds=has_new_rounds)
        record = UpdateRecord(
            batch=batch,
            parent=parent.version,
            input_rows=len(table.X),
            rows=trained.training.rows,
            rounds=trained.rounds,
            **verdict,
        )
        # The settings that were switched off for the update remain the model's own.
        own_settings = parent.params.model_dump(include=self._switched_off)
        params = trained.params.model_copy(update=own_settings)
        version = trained.model_copy(update={"params": params})
        version = version.with_provenance(Provenance(update=record)).with_lineage(**self._lineage())
        stored = self._store.add(version, promote=record.accepted)
        return _result_of(record, parent, stored)

    def _finish(self, result: _BatchResult) -> Summary:
        """Take a batch out of the buffer and record its update. Return the update's summary."""
        number = self.updates + 1
        version = None if result.trained is None else result.trained.version
        summary: Summary = {"update": number, "version": version} | result.facts
        if not summary["accepted"]:
            path = self._keep_rejected_rows(result, number)
            summary["kept_in"] = str(path)
            reason = summary["reason"]
            logger.warning("update %d is rejected: %s; its rows are in %s", number, reason, path)
        self._buffer.finish(result.batch, summary)
        return summary

    def _keep_rejected_rows(self, result: _BatchResult, number: int) -> Path:
        """Write a batch's ids, cells, labels and weights as a Parquet file, and return its path."""
        model = result.parent
        table = to_table(model, self._buffer.rows(result.batch))
        frame = table.X.copy()
        frame[model.label_column or "label"] = table.y
        if table.weight is not None:
            frame[model.weight_column or "weight"] = table.weight
        content = frame.reset_index().to_parquet(index=False)
        path = self._folder / "rejected" / f"{number}.parquet"
        # A buffer that was lost or restored gives a number again. The earlier rows must stay.
        if path.exists() and path.read_bytes() != content:
            path = path.with_stem(f"{number}-{result.batch}")
        with atomic(path, private=True) as file:
            file.write(content)
        return path


def _require_fit_for_training(table: BatchTable, model: Model) -> None:
    """Raise `DataError` if a batch has no weight, or if a refit has left its rows behind.

    The rows fitted the model when they were added, but its columns or classes may be others now.
    """
    labelled = read_labelled(model.share.columns, table.X, table.y, splits=model.share.splits)
    as_targets(labelled.labels, model.params, model.classes)
    read_offsets(table.X, model.params)
    if table.weight is not None and not table.weight.any():
        raise DataError("every row has weight zero")


def _result_of(record: UpdateRecord, parent: Model, trained: Model) -> _BatchResult:
    """Return the result of a batch that has made a version with this record."""
    facts = record.model_dump(exclude_unset=True, exclude={"batch"})
    return _BatchResult(record.batch, facts, parent, trained)


def _untrained_result(batch: str, table: BatchTable, parent: Model, why: Exception) -> _BatchResult:
    """Return the result of a batch that is rejected without making a version."""
    facts = {
        "parent": parent.version,
        "input_rows": len(table.X),
        "accepted": False,
        "reason": str(why),
    }
    return _BatchResult(batch, facts, parent, trained=None)


def _call_hook(name: str, hook: Callable[..., object] | None, *arguments: object) -> None:
    """Call one of the user's functions, if it was given. An error in it is only logged."""
    if hook is None:
        return
    try:
        hook(*arguments)
    except Exception as error:
        logger.warning("%s raised %r; the update stands", name, error)
