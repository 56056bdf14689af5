"""What a guest tells its hosts of a job that tunes settings. Both parties use it.

Such a job matches ids once, deals the matched rows into folds, and then trains many times. A
*trial* is one combination of settings. A *fit* trains one trial on all folds but one, and validates
on that one.
"""

from dataclasses import asdict, dataclass
from typing import NamedTuple

from hetero_boost.params import MAX_FOLDS, MAX_TRIALS
from hetero_boost.wire.messages_pb2 import Tuning
from hetero_transfer.channel import Channel


class Fit(NamedTuple):
    """One training of a tuning job. Both numbers count from 0."""

    trial: int
    fold: int


@dataclass(frozen=True)
class TrialOutline:
    """The settings of a trial that a host needs. The last three are the sealed protocol's."""

    rounds: int
    depth: int
    bins: int
    guest_rounds: int = 0
    needs_loss: bool = False
    row_sample: float = 0.0


@dataclass(frozen=True)
class TuningOutline:
    """The part of a request to train that makes it a request to tune."""

    folds: int
    trials: tuple[TrialOutline, ...]


def write_outline(outline: TuningOutline) -> Tuning:
    """At the guest, turn an outline into its message."""
    trials = [Tuning.Trial(**asdict(trial)) for trial in outline.trials]
    return Tuning(folds=outline.folds, trials=trials)


def read_outline(channel: Channel, message: Tuning) -> TuningOutline:
    """At a host, check the guest's outline. The policy has yet to be applied to its trials."""
    channel.require(2 <= message.folds <= MAX_FOLDS, "its number of folds is out of range")
    channel.require(0 < len(message.trials) <= MAX_TRIALS, "its number of trials is out of range")
    trials = []
    for trial in message.trials:
        channel.require(0 <= trial.row_sample <= 1, "its row sample is out of range")
        trials.append(
            TrialOutline(
                rounds=trial.rounds,
                depth=trial.depth,
                bins=trial.bins,
                guest_rounds=trial.guest_rounds,
                needs_loss=trial.needs_loss,
                row_sample=trial.row_sample,
            )
        )
    return TuningOutline(message.folds, tuple(trials))
