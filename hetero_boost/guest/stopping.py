"""The guest decides when training stops, and which round it keeps.

The decision is a function of the job's history alone, so a resumed job makes the same one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hetero_boost.evaluation.round_metrics import RoundMetrics
from hetero_boost.metrics import HIGHER_IS_BETTER
from hetero_boost.params import Params

StopReason = Literal["rounds", "converged", "early_stopping", "callback"]


@dataclass(frozen=True)
class StopDecision:
    """Whether training stops now. Rounds are counted with those of a warm start's parent.

    Attributes:
        reason: Why it stops, or None if it goes on.
        keep: How many rounds the model keeps.
        best: The best round in validation, by the metric that stalled or else by the first.
    """

    reason: StopReason | None
    keep: int
    best: int | None


class StoppingRule:
    """Follows a job's metrics round by round, at a cost that does not grow with the rounds."""

    def __init__(
        self,
        params: Params,
        start_round: int,
        history: Sequence[RoundMetrics],
        least_rounds: int = 0,
    ) -> None:
        """`history[n]` has the metrics after the job's first n rounds.

        A host may hold the job to `least_rounds`. No earlier round is then the last, or the best,
        though a warm start may still keep its parent as it is.
        """
        self._least_rounds = least_rounds
        self._asked_to_stop = False
        self._params = params
        self._start_round = start_round
        self._history: list[RoundMetrics] = []
        self._watched = [name for name, value in history[0].validation.items() if value is not None]
        if params.early_stopping_watch == "first":
            self._watched = self._watched[:1]
        self._best_places: dict[str, int] = {}  # in the history, by watched metric
        for metrics in history:
            self.add(metrics)

    def add(self, metrics: RoundMetrics) -> None:
        """Take in the metrics after one more round. Of equally good rounds, the first is best."""
        place = len(self._history)
        self._history.append(metrics)
        self._asked_to_stop |= metrics.asked_to_stop
        if 0 < place < self._least_rounds:
            return
        # The rounds of a warm start have to beat its parent. A new model keeps at least one round.
        if place == 0 and self._start_round == 0:
            return
        for name in self._watched:
            best = self._best_places.setdefault(name, place)
            if _badness(metrics, name) < _badness(self._history[best], name):
                self._best_places[name] = place

    def decide(self) -> StopDecision:
        """Decide whether to stop after the rounds so far."""
        params = self._params
        history = self._history
        trained = len(history) - 1
        patience = params.early_stopping_rounds
        best_places = list(self._best_places.values())
        may_stop = trained >= self._least_rounds
        stalled = [best for best in best_places if may_stop and 0 < patience <= trained - best]

        reason: StopReason | None = None
        if stalled:
            reason = "early_stopping"
        elif may_stop and self._asked_to_stop:
            reason = "callback"
        elif may_stop and _last_change_of_loss(history) < params.tol:
            reason = "converged"
        elif trained >= params.rounds:
            reason = "rounds"

        best = None
        if stalled:
            best = self._start_round + stalled[0]
        elif best_places:
            best = self._start_round + best_places[0]

        # With early stopping on, the best round is kept, whatever it was that stopped training.
        if reason is not None and patience > 0 and best is not None:
            return StopDecision(reason, keep=best, best=best)
        return StopDecision(reason, keep=self._start_round + trained, best=best)


def _last_change_of_loss(history: Sequence[RoundMetrics]) -> float:
    """Return by how much the last round has changed the training loss, or infinity if unknown."""
    losses = [metrics.loss for metrics in history[-2:] if metrics.loss is not None]
    return abs(losses[1] - losses[0]) if len(losses) == 2 else float("inf")


def _badness(metrics: RoundMetrics, name: str) -> float:
    """Return a validation metric so that lower is better. One with no value is the worst."""
    value = metrics.validation.get(name)
    if value is None:
        return float("inf")
    return -value if name in HIGHER_IS_BETTER else value
