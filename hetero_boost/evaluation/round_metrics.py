"""What the guest measures after each boosting round.

Bands are the deciles of a raw score in training, against which drift is measured.
"""

from collections.abc import Sequence

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.errors import DataError
from hetero_boost.evaluation.targets import Targets
from hetero_boost.metrics import Bands, Metrics, bands
from hetero_boost.records import Record


class RoundMetrics(Record):
    """How good the model is after one round. A checkpoint stores one for each round of its job.

    Attributes:
        loss: The mean training loss. A sealed job has it only if the host's policy shows it.
        validation: Empty if the job has no validation table.
        bands: The deciles of the training scores, against which drift is measured later.
        asked_to_stop: A callback asked to stop after this round.
    """

    loss: float | None
    train: Metrics
    validation: Metrics
    bands: list[Bands]
    asked_to_stop: bool = False


def measure_round(targets: Sequence[Targets], scores: Sequence[Floats]) -> RoundMetrics:
    """Measure the raw scores, [row, class], of the training table and of any validation table."""
    training_targets = targets[0]
    training_scores = scores[0]
    validation: Metrics = {}
    with np.errstate(all="ignore"):  # an overflow shows in the loss, and is reported below
        loss = training_targets.loss(training_scores)
        train = training_targets.metrics(training_scores, loss)
        if len(targets) > 1:
            validation = targets[1].metrics(scores[1])
    if not np.isfinite(loss):
        raise diverged()
    return RoundMetrics(loss=loss, train=train, validation=validation, bands=bands(training_scores))


def diverged() -> DataError:
    """Make the error for a loss or a gradient that has overflowed."""
    return DataError(
        "training has diverged; lower `learning_rate`, raise `l2` or rescale the labels"
    )
