"""What `train` keeps in the guest's model directory, so that `--resume` can finish a broken job.

A job leaves these traces, in this order:

1. The file `started`, which stands for the job until it has a checkpoint. It holds a digest of the
   command and the number of the version that was current, or else nothing. It ends in
   `promote_if_better` if the command has that option.
2. The checkpoint, to which each round is added.
3. The new version, with a digest of the command that asked for it, and any verdict on it.

Then it deletes the first two. The process may be killed between any two of these steps, and the
same command with `--resume` must then end with exactly one new version.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.checkpoint import COMPARED, Checkpoint, TrainedRound
from hetero_boost.model import Model
from hetero_boost.wire.outcomes import Outcome, outcome_of
from hetero_pipelines.cli.console import warn
from hetero_pipelines.cli.options import TrainOptions
from hetero_pipelines.flag_names import flag
from hetero_pipelines.storage.files import DamagedFile, atomic
from hetero_pipelines.storage.models import ModelStore

# The options that say what kind of job it is. A checkpoint lists those that were on.
_JOB_KINDS = ("warm_start", "refit", "no_promote", COMPARED)

# A job that ends so was given something wrong, and repeating it would not help.
_MISTAKES = (Outcome.INVALID_ARGUMENT, Outcome.DATA_ERROR, Outcome.PEER_ERROR)


class UnfinishedJob:
    """The traces of one training job. It is also the `CheckpointStore` that `Guest.fit` is given.

    Hold the store's `writing` lock for as long as this is in use.

    Attributes:
        resumed: The checkpoint that the job goes on from, if it resumes and there is one.
        options: The command's options. For a resumed job, they are of the kind that it was.
    """

    def __init__(self, store: ModelStore, options: TrainOptions, request: str) -> None:
        """Read the traces. `request` is the digest of the command."""
        self.resumed = _checkpoint_to_resume(store) if options.resume else None
        self.options = options if self.resumed is None else _as_started(options, self.resumed)
        self._store = store
        self._start_mark = store.folder / "started"
        self._request = request
        self._has_finished = False
        self._earlier_start = self._read_earlier_start()
        self._checkpointed_round: int | None = None
        self._require_comparison_of_earlier_start()

    @property
    def starts_over(self) -> bool:
        """Whether an earlier job left a checkpoint that this one does not go on from."""
        return self.resumed is None and self._store.checkpoint_file.exists()

    def stored_result(self, has_its_rows: Callable[[Model], bool]) -> Model | None:
        """Return the version of a resumed job that was killed after it had stored that.

        Other versions may have been added since. Ask before `under_way`, which leaves a trace.
        `has_its_rows` says whether a version that this command made had the rows that it has now.
        """
        if not self.options.resume:
            return None
        if self.resumed is None and self._start_mark.exists():
            return None  # the command was started again, after any version that it had made
        for stored in self._store.newest_first():
            if self.resumed is not None:
                is_its_result = stored.version_id == self.resumed.model.version_id
            else:
                is_its_result = stored.provenance.request == self._request
                if is_its_result and not has_its_rows(stored):
                    return None
            if is_its_result:
                self._has_finished = True
                return stored
        return None

    def store_result(self, model: Model) -> Model:
        """Store the job's version, and return it as stored.

        It becomes current, unless the job was told otherwise, it was found worse than its parent,
        or that would undo a later choice.
        """
        promote = not (self.options.no_promote or model.provenance.is_rejected)
        is_overtaken = promote and self._is_overtaken(model)
        stored = self._store.add(model, promote=promote and not is_overtaken)
        if is_overtaken and stored.version != self._store.current_if_known():
            warn(self._store.why_not_current(stored.version))
        return stored

    def _is_overtaken(self, model: Model) -> bool:
        """Say whether another version has been made current since a resumed job first began."""
        if not self.options.resume:
            return False
        if self.resumed is not None:
            return self._store.is_overtaken(model)
        if self._has_finished:  # it was promoted before its traces were deleted
            return True
        # It has started again, from what is current now. Only a refit throws that away.
        return self.options.refit and self._earlier_start not in (None, self._start())

    def _start(self) -> str:
        """Return what the mark would say of a job that began now."""
        start = f"{self._request} {self._store.current_if_known()}"
        return f"{start} {COMPARED}" if self.options.promote_if_better else start

    def _require_comparison_of_earlier_start(self) -> None:
        """Refuse to drop the comparison of a job that broke before it had a checkpoint."""
        starts_again = self.options.resume and self.resumed is None and self._start_mark.exists()
        if not starts_again or self.options.promote_if_better:
            return
        if self._start_mark.read_text(errors="replace").endswith(COMPARED):
            raise InvalidArgument(
                f"the job that broke had {flag(COMPARED)}, and has no checkpoint; repeat its "
                "whole command with --resume, or start another job without --resume"
            )

    def _read_earlier_start(self) -> str | None:
        """Return what the mark says, if this command resumes the job that wrote it."""
        if not (self.options.resume and self._start_mark.exists()):
            return None
        text = self._start_mark.read_text(errors="replace")
        return text if text.startswith(self._request) else None

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """Mark the job as started, and delete its traces if the block ends without an error."""
        was_marked = self._start_mark.exists()
        if self._earlier_start is None:
            with atomic(self._start_mark, private=True) as file:
                file.write(self._start().encode())
        try:
            yield
        except BaseException as error:
            outcome = outcome_of(error)
            # The mark tells a broken job from one that made the latest version. With no version it
            # has no use, and would keep an otherwise empty directory from being removed.
            is_needed = outcome not in _MISTAKES and len(self._store.versions()) > 0
            if not was_marked and not is_needed:
                self._start_mark.unlink()
            if self._checkpointed_round is not None and outcome is not Outcome.DATA_ERROR:
                error.add_note(
                    f"Round {self._checkpointed_round} is checkpointed; "
                    "repeat the command with --resume."
                )
            raise
        self._start_mark.unlink()
        self._store.discard_checkpoint()

    def locked(self) -> AbstractContextManager[object]:
        """Take no lock for `Guest.fit`, since the command holds it until the version is stored."""
        return nullcontext()

    def load(self) -> Checkpoint | None:
        """Give `Guest.fit` the checkpoint to go on from."""
        return self.resumed

    def save(self, checkpoint: Checkpoint) -> None:
        """Store a checkpoint from `Guest.fit`, with the options that say what kind of job it is."""
        kinds = tuple(name for name in _JOB_KINDS if getattr(self.options, name))
        self._store.write_checkpoint(checkpoint.model_copy(update={"flags": kinds}))
        self._checkpointed_round = checkpoint.model.rounds if checkpoint.trained_rounds else None

    def append(self, trained: TrainedRound) -> None:
        """Add a round from `Guest.fit` to the stored checkpoint."""
        self._store.append_round(trained)
        self._checkpointed_round = trained.round + 1


def _checkpoint_to_resume(store: ModelStore) -> Checkpoint | None:
    """Return the checkpoint, if there is one. If it is damaged, say how to do without it."""
    try:
        return store.checkpoint()
    except DamagedFile as error:
        raise DamagedFile(f"{error}, or start the job over without --resume") from None


def _as_started(options: TrainOptions, checkpoint: Checkpoint) -> TrainOptions:
    """Return the options of the kind of job that wrote the checkpoint, refusing any it lacked."""
    added = [name for name in _JOB_KINDS if getattr(options, name) and name not in checkpoint.flags]
    if options.gradients and not checkpoint.model.custom_gradients:
        added.append("gradients")
    if added:
        raise InvalidArgument(f"a resumed job keeps its settings, and it had no {flag(added[0])}")
    return options.model_copy(update={name: name in checkpoint.flags for name in _JOB_KINDS})
