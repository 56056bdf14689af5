"""Hooks into training, for the guest and for hosts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Progress:
    """Where training stands. A host's has no loss, and metrics only as the guest shares them."""

    round: int  # how many rounds the model has now
    start_round: int
    planned_rounds: int  # how many it will have if nothing stops training
    loss: float | None = None
    metrics: Mapping[str, Mapping[str, float | None]] = field(default_factory=dict)


class Callback:
    """Override what you need. An exception fails the job."""

    def on_train_start(self, progress: Progress) -> None:
        """Ids have been matched."""

    def on_round_start(self, progress: Progress) -> None:
        pass

    def on_round_end(self, progress: Progress) -> bool | None:
        """On the guest, return True to stop training."""
        return None

    def on_train_end(self, progress: Progress) -> None:
        """`progress.round` is the number of rounds kept. Nothing is stored yet."""


def notify(callbacks: Sequence[Callback], event: str, progress: Progress) -> bool:
    """Call every callback, and say whether any asked to stop."""
    answers = [getattr(callback, f"on_{event}")(progress) for callback in callbacks]
    return any(answers)
