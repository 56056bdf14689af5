"""The guest runs a whole training job: its attempts, and then the summary of the new version."""

from collections.abc import Callable
from dataclasses import replace

from hetero_boost.drift.next_profile import next_profile
from hetero_boost.guest.baseline import Baseline, train_baseline
from hetero_boost.guest.checkpoint import Checkpoint, CheckpointWriter, TrainedRound
from hetero_boost.guest.comparison import Comparison
from hetero_boost.guest.drift import one_row_each
from hetero_boost.guest.fit import FitResult, TrainingJob, fit
from hetero_boost.guest.hosts import Hosts
from hetero_boost.guest.retry import run_with_retries
from hetero_boost.guest.session import Session
from hetero_boost.guest.share_proof import naming_stale_shares
from hetero_boost.guest.status import JobTracker
from hetero_boost.guest.summarise import summarise
from hetero_boost.model import Model
from hetero_boost.model.summary import Provenance
from hetero_boost.wire.variables import MAIN
from hetero_boost.workers.interface import Workers


def train(
    job: TrainingJob,
    tracker: JobTracker,
    hosts: Hosts,
    start_workers: Callable[[], Workers],
    resumed: Checkpoint | None,
    start_threads: Callable[[], Workers],
    *,
    own_model: bool,
    comparison: Comparison | None = None,
) -> Model:
    """Train a version, from the start or from `resumed`, and return it with its summary.

    When an attempt breaks, the next one goes on from the latest checkpoint. With `own_model`, a
    model of the guest's columns alone is kept with the version. It is trained on `start_threads`.
    With a `comparison`, the version carries its verdict.
    """
    plan = job.plan
    tracker.protocol = plan.params.protocol
    job.protocol.check_training(plan.params, len(hosts), plan.gradients)
    if hosts.connecting.optional_host:
        job.protocol.check_optional_hosts()
    if comparison is not None:
        comparison.score_parent()
    progress = _RememberedProgress(job.checkpoints, resumed)

    def attempt(session: Session) -> FitResult:
        return fit(session, replace(job, checkpoints=progress), progress.latest())

    with naming_stale_shares():
        result = run_with_retries(tracker, hosts, start_workers, attempt)
    baseline = Baseline()
    if result.model.hosts:
        with tracker.timer.phase("compare"):
            baseline = train_baseline(plan, result, start_threads, keep=own_model)
    summary = summarise(plan, result, baseline, tracker, hosts)
    rows = one_row_each(plan.people[MAIN], result.matches[MAIN].rows)
    profile = next_profile(result.model.profile, plan.tables[MAIN].table, rows)
    model = result.model.with_own(baseline.model).with_summary(summary).with_profile(profile)
    if comparison is not None:
        model = model.with_provenance(Provenance(promotion=comparison.verdict(result)))
    return model


class _RememberedProgress:
    """A `CheckpointWriter` that passes everything on, and keeps it for the job's next attempt."""

    def __init__(self, writer: CheckpointWriter, resumed: Checkpoint | None) -> None:
        self._writer = writer
        self._checkpoint = resumed
        self._rounds: list[TrainedRound] = []

    def save(self, checkpoint: Checkpoint) -> None:
        self._writer.save(checkpoint)
        self._checkpoint = checkpoint
        self._rounds = []

    def append(self, trained: TrainedRound) -> None:
        self._writer.append(trained)
        self._rounds.append(trained)

    def latest(self) -> Checkpoint | None:
        """Return the checkpoint that the next attempt goes on from, if there is one yet."""
        if self._checkpoint is None:
            return None
        return self._checkpoint.with_rounds(self._rounds)
