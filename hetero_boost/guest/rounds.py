"""The guest's loop over the rounds of one attempt at training. `host/fit.py` has a host's.

Nothing here reads or copies the earlier rounds, so a job's cost grows in step with its rounds.
"""

from collections.abc import Sequence

from hetero_boost.callbacks import Callback, Progress
from hetero_boost.evaluation.round_metrics import RoundMetrics
from hetero_boost.guest.checkpoint import Checkpoint, CheckpointWriter, TrainedRound
from hetero_boost.guest.share_proof import SplitIdCheck
from hetero_boost.guest.status import JobTracker
from hetero_boost.protocols.guest_half import Booster, JoinedHosts, Scorer
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import StopFlag


class RoundLoop:
    """A guest that is set up for training. It adds rounds to a checkpoint until it should stop."""

    def __init__(
        self,
        first: Checkpoint,
        hosts: JoinedHosts,
        booster: Booster,
        scorers: Sequence[Scorer],
        callback: Callback,
    ) -> None:
        self._first = first
        self._hosts = hosts
        self._booster = booster
        self._scorers = scorers
        self._callback = callback
        # These four grow with each round.
        self._model = first.model.with_own_lists()
        self._split_ids = SplitIdCheck(first.model)
        self._history = list(first.history)
        self._stopping = first.stopping_rule()

    def run(self, checkpoints: CheckpointWriter, tracker: JobTracker) -> Checkpoint:
        """Train, and return the last checkpoint.

        A round is stored only once every host has stored it, so that it can always be resumed.
        """
        self._callback.on_train_start(self.progress(self._model.rounds))
        self._wait_until_hosts_have_saved()
        checkpoints.save(self._first)
        tracker.round = self._model.rounds
        while not self._send_stop_flag():
            trained = self._add_round()
            self._wait_until_hosts_have_saved()
            checkpoints.append(trained)
            tracker.round = self._model.rounds
        return self._first.model_copy(update={"model": self._model, "history": self._history})

    def progress(self, rounds: int) -> Progress:
        """Return what the guest's callbacks are told about the model with so many rounds."""
        return self._progress(rounds, self._history[rounds - self._first.start_round])

    def _progress(self, rounds: int, metrics: RoundMetrics) -> Progress:
        start_round = self._first.start_round
        return Progress(
            round=rounds,
            start_round=start_round,
            planned_rounds=start_round + self._model.params.rounds,
            loss=metrics.loss,
            metrics={"train": dict(metrics.train), "validation": dict(metrics.validation)},
        )

    def _wait_until_hosts_have_saved(self) -> None:
        self._hosts.with_each(lambda channel: channel.receive(variables.SAVED, self._tag()))

    def _send_stop_flag(self) -> bool:
        """Tell the hosts whether training stops, and which rounds are kept. Return the former."""
        decision = self._stopping.decide()
        flag = StopFlag(stop=decision.reason is not None, rounds=decision.keep)
        if flag.stop and self._model.params.share_metrics:
            for table, metrics in self.progress(decision.keep).metrics.items():
                for name, value in metrics.items():
                    if value is not None:
                        flag.metrics[f"{table} {name}"] = value
        self._hosts.with_each(lambda channel: channel.send(variables.STOP_FLAG, flag, self._tag()))
        return flag.stop

    def _add_round(self) -> TrainedRound:
        """Train one round, add it to the model, and measure it."""
        model = self._model
        round = model.rounds
        self._callback.on_round_start(self.progress(round))
        new = self._booster.add_round(round)
        self._split_ids.add(new.trees)
        model.append_round(new.trees, new.splits, new.sealed)
        for scorer in self._scorers[variables.VALIDATION :]:
            scorer.advance(model, model.rounds)
        metrics = self._booster.measure()
        if self._callback.on_round_end(self._progress(model.rounds, metrics)):
            metrics = metrics.model_copy(update={"asked_to_stop": True})
        self._history.append(metrics)
        self._stopping.add(metrics)
        return TrainedRound(
            round=round, trees=new.trees, splits=new.splits, metrics=metrics, sealed=new.sealed
        )

    def _tag(self) -> tuple[int]:
        """Return the tag of the messages between rounds: how many rounds the hosts hold.

        Those are the rounds in the training scores. A job that is resumed after early stopping has
        more in its checkpoint, but has asked the hosts only for those that are kept.
        """
        return (self._scorers[variables.MAIN].rounds,)
