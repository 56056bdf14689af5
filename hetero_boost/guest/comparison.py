"""The guest compares a new version with its parent, as `promote_if_better` asks.

A warm start measures its parent before its first round. A refit never scores with its parent, and a
sealed job opens only the new version's scores. In those two cases the parent first scores the
validation rows in a prediction job of its own.
"""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd

from hetero_boost.arrays import Floats
from hetero_boost.data.labels import choose_classes, label_key
from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.evaluation.targets import LabelCoding, Targets
from hetero_boost.evaluation.verdict import judge
from hetero_boost.guest.checkpoint import COMPARED, Checkpoint
from hetero_boost.guest.fit import FitResult
from hetero_boost.guest.plan import Plan
from hetero_boost.metrics import Metrics
from hetero_boost.model import Model
from hetero_boost.model.scores import has_score
from hetero_boost.model.summary import Promotion
from hetero_boost.wire.variables import MAIN, VALIDATION
from hetero_transfer.errors import HeteroBoostError


def wants_comparison(is_asked: bool, parent: Model | None, resumed: Checkpoint | None) -> bool:
    """Say whether a job is to be compared with its parent. A resumed one goes on as it began."""
    if resumed is not None:
        if is_asked and COMPARED not in resumed.flags:
            raise InvalidArgument(f"a resumed job keeps its settings, and it had no `{COMPARED}`")
        is_asked = COMPARED in resumed.flags
    if is_asked and parent is None:
        raise InvalidArgument(
            "promote_if_better: needs a version to compare with; give `warm_start` or `refit`"
        )
    return is_asked


class Comparison:
    """One job's comparison with its parent: `score_parent` before it trains, `verdict` after."""

    def __init__(
        self, plan: Plan, parent: Model, predict: Callable[..., pd.DataFrame], *, is_refit: bool
    ) -> None:
        """Refuse a job that cannot be compared. `predict` is as `Guest.predict`."""
        if not plan.has_validation:
            raise InvalidArgument(
                "promote_if_better: needs rows to compare on; give `validation`, `validate_from` "
                "or `holdout`"
            )
        if is_refit:
            _require_same_question(plan, parent)
        _warn_if_parent_knows_the_holdout(plan, parent)
        self._plan = plan
        self._parent = parent
        self._predict = predict
        self._needs_prediction = is_refit or parent.is_sealed
        self._parent_scores: Floats | None = None  # [validation row, class]; NaN if it has none

    def score_parent(self) -> None:
        """Score the validation rows with the parent, unless the training job will do that."""
        if not self._needs_prediction:
            return
        try:
            frame = self._predict(self._parent, self._plan.validation_frame, raw=True)
        except HeteroBoostError as error:
            version = self._parent.version
            error.add_note(f"To compare with version {version}, the guest has to predict first.")
            raise
        columns = [f"raw_score{suffix}" for suffix in self._parent.suffixes]
        self._parent_scores = frame[columns].to_numpy(np.float64)

    def verdict(self, result: FitResult) -> Promotion:
        """Judge the version that the job has made. One that cannot be compared is not accepted."""
        has_new_rounds = result.model.rounds > result.last_checkpoint.start_round
        try:
            before, after, rows = self._measure_both(result)
            verdict = judge(before, after, has_new_rounds=has_new_rounds)
        except DataError as error:  # the hosts have committed the version, so it must not be lost
            reason = f"it cannot be compared with version {self._parent.version}: {error}"
            return Promotion(
                metric=None, before=None, after=None, rows=0, accepted=False, reason=reason
            )
        return Promotion(rows=rows, reason=verdict.pop("reason", None), **verdict)

    def _measure_both(self, result: FitResult) -> tuple[Metrics, Metrics, int]:
        """Return the parent's metrics, the new version's, and the number of rows behind both."""
        scored = result.assessed
        if scored is None:
            raise DataError("the host withheld its scores of the validation rows")
        if self._parent_scores is None:
            before = result.last_checkpoint.history[0].validation
            return before, scored.targets.metrics(scored.scores), len(scored.rows)

        if len(result.model.classes) != len(self._parent.classes):
            raise DataError("the matched rows have other classes")
        of_parent = self._parent_scores[scored.rows]
        in_both = has_score(of_parent)
        if not in_both.any():
            raise DataError("no validation row has a score from both")
        rows = scored.rows[in_both]
        targets = Targets(LabelCoding.of(result.model), self._plan.tables[VALIDATION], rows)
        before = targets.metrics(of_parent[in_both])
        return before, targets.metrics(scored.scores[in_both]), len(rows)


def _require_same_question(plan: Plan, parent: Model) -> None:
    """Refuse a refit whose scores mean something else than its parent's."""
    classes = choose_classes(plan.tables[MAIN].labels, plan.params)
    has_same_classes = list(map(label_key, classes)) == list(map(label_key, parent.classes))
    if plan.params.objective != parent.params.objective or not has_same_classes:
        raise InvalidArgument(
            f"promote_if_better: version {parent.version} has another objective or other classes, "
            "so the two cannot be compared; test the new version, and promote it yourself"
        )


def _warn_if_parent_knows_the_holdout(plan: Plan, parent: Model) -> None:
    """Warn if the parent may have been trained on customers who are held out now."""
    now = plan.params
    then = parent.params
    is_same_split = (now.seed, now.holdout_by) == (then.seed, then.holdout_by)
    if now.holdout and not (is_same_split and now.holdout <= then.holdout):
        warnings.warn(
            f"version {parent.version} did not hold out the same customers. If it was trained on "
            "some of these rows, the comparison flatters it",
            stacklevel=2,
        )
