"""The guest's back-test: `Guest.evaluate` reads a table, has it scored, and measures the scores.

Without labels there are no metrics, but the match rate and the drift are still known.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hetero_boost.arrays import Bits, Floats, Rows
from hetero_boost.data.holdout import customer_part, customers
from hetero_boost.data.labelled import LabelledTable, aligned, read_weights
from hetero_boost.data.labels import as_targets, label_key, read_labels
from hetero_boost.data.lazy_frame import Frame
from hetero_boost.data.people import ids_to_match
from hetero_boost.doubts.totals import warn_of_named_totals
from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.evaluation.curves import assess
from hetero_boost.evaluation.segments import (
    Segments,
    match_rate_interval,
    metric_intervals,
    read_segments,
)
from hetero_boost.evaluation.targets import LabelCoding, Targets
from hetero_boost.evaluation.uplift import compare
from hetero_boost.guest.predict import PredictionJob, PredictionResult, read_job
from hetero_boost.guest.withheld import WHY_WITHHELD, without_withheld
from hetero_boost.metrics import stability_index
from hetero_boost.model import Model
from hetero_boost.model.score_cache import Cache
from hetero_boost.model.scores import has_score
from hetero_boost.params import PredictSettings

Figures = dict[str, Any]


@dataclass(frozen=True)
class BackTest:
    """A back-test that has been checked as far as the guest can check it alone.

    Attributes:
        rival: The job that scores the same table with another version, if there is one.
    """

    job: PredictionJob
    labelled: LabelledTable | None
    segments: Segments | None
    rival: PredictionJob | None

    def run(self, score: Callable[[PredictionJob], PredictionResult]) -> Figures:
        """Have the table scored, and return the summary."""
        result = score(self.job)
        scores = result.prediction.scores
        matched = result.prediction.rows
        summary: Figures = result.summary | {
            "match_rate": len(matched) / self.job.table.rows,
            "metrics": {},
            "psi": _score_psi(self.job, scores[matched]),
            "columns": [asdict(column) for column in result.own_drift or ()],
        }
        # The order of the job, which no order of the table changes.
        rows = matched if self.job.settings.unmatched == "empty" else self.job.ids.rows_in_id_order
        if self.labelled is not None:
            scored = without_withheld(self._coding, self.labelled, rows, scores[rows])
            if scored is None:
                raise DataError(f"the host withheld all the scores to measure: {WHY_WITHHELD}")
            summary["assessment"] = assess(scored.targets, scored.scores)
            summary["metrics"] = scored.targets.metrics(scored.scores)
        rows = rows[has_score(scores[rows])]
        if self.segments is not None:
            summary["by"] = self.segments.column
            summary["segments"] = self._by_segment(self.segments, matched, rows, scores)
        if self.rival is not None:
            summary["compare"] = self._beside(self.rival, score(self.rival), rows, scores)
        return summary

    @cached_property
    def _coding(self) -> LabelCoding:
        model = self.job.model
        with_every_metric = model.params.model_copy(update={"metrics": ()})  # naming none gives all
        return LabelCoding(with_every_metric, model.classes, model.class_weights)

    @cached_property
    def _customer_of_row(self) -> Rows:
        job = self.job
        params = job.model.params
        names = job.id_columns or [""] * job.ids.part_count
        given = params.holdout_by if params.holdout_by in names else None
        part = customer_part(job.ids, names, None if params.match_by else given, params.match_by)
        return customers(job.ids, part)[0]

    def _targets(self, rows: Rows) -> Targets | None:
        """Return the labels of some rows, unless there are none or they have no weight."""
        if self.labelled is None or not self.labelled.weight[rows].any():
            return None
        return Targets(self._coding, self.labelled, rows)

    def _by_segment(
        self, segments: Segments, matched: Rows, scored: Rows, scores: Floats
    ) -> list[Figures]:
        """Return each segment's figures, from the table's `matched` and `scored` rows."""
        job = self.job
        people = ids_to_match(job.ids, job.id_columns, job.model.params.match_by)
        segment_in_id_order = segments.of_row[people.rows_in_id_order]
        figures = []
        for place, name in enumerate(segments.names):
            is_in: Bits = segments.of_row == place
            input_rows = int(is_in.sum())
            its_matched = matched[is_in[matched]]
            its_people = len(np.unique(people.key_of_row[segment_in_id_order == place]))
            rows = scored[is_in[scored]]
            intervals: Figures = {
                "match_rate": match_rate_interval(len(its_matched), input_rows, its_people)
            }
            metrics = {}
            targets = self._targets(rows)
            if targets is not None:
                metrics = targets.metrics(scores[rows])
                customer = self._customer_of_row[rows]
                intervals |= metric_intervals(targets, scores[rows], customer, len(scored))
            figures.append(
                {
                    "segment": name,
                    "input_rows": input_rows,
                    "rows": len(its_matched),
                    "match_rate": len(its_matched) / input_rows,
                    "metrics": metrics,
                    "intervals": intervals,
                    "psi": _score_psi(job, scores[its_matched]),
                }
            )
        return figures

    def _beside(
        self, rival: PredictionJob, result: PredictionResult, scored: Rows, scores: Floats
    ) -> Figures:
        """Measure both versions on the rows that both have scored, with the same weights."""
        theirs = result.prediction.scores
        rows = scored[has_score(theirs[scored])]
        targets = self._targets(rows)
        if targets is None:
            raise DataError("compare: no row that has weight has a score from both versions")
        difference = compare(targets, self._customer_of_row[rows], scores[rows], theirs[rows])
        gain = None
        if difference is not None:
            gain = {key: getattr(difference, key) for key in ("metric", "gain", "low", "high")}
        versions = [
            {"version": job.model.version, **assess(targets, its_scores[rows])}
            for job, its_scores in ((self.job, scores), (rival, theirs))
        ]
        return {"rows": len(rows), "versions": versions, "gain": gain}


def plan_back_test(
    model: Model,
    X: Frame,
    y: ArrayLike | None,
    settings: PredictSettings,
    cache: Cache,
    *,
    weight: ArrayLike | None,
    by: Any,
    rival: Model | None,
) -> BackTest:
    """Check the arguments of `Guest.evaluate`, and read its table."""
    warn_of_named_totals(X.index)
    job = read_job(model, X, settings, cache)
    labelled = None
    if y is not None:
        labels = read_labels(aligned(X, y, "label"))
        labelled = LabelledTable(job.ids, job.table, labels, read_weights(X, weight))
        as_targets(labels, model.params, model.classes)  # refuse bad labels before the job
    elif weight is not None or rival is not None:
        raise InvalidArgument(f"{'weight' if rival is None else 'compare'}: needs labels")
    rival_job = None
    if rival is not None:
        _require_comparable(model, rival)
        rival_job = read_job(rival, X, settings.model_copy(update={"rounds": None}), cache)
    return BackTest(job, labelled, None if by is None else read_segments(X, by), rival_job)


def _require_comparable(model: Model, rival: Model) -> None:
    def question(version: Model) -> object:
        return version.params.objective, list(map(label_key, version.classes))

    if question(model) != question(rival):
        raise InvalidArgument(
            f"compare: versions {model.version} and {rival.version} have different objectives or "
            "classes"
        )


def _score_psi(job: PredictionJob, scores: Floats) -> float | None:
    """Return the drift of some matched rows' scores, if the model has deciles to compare with."""
    model = job.model
    scores = scores[has_score(scores)]
    # `bands` holds the deciles of the whole model's training scores. A shorter model has none.
    if job.settings.rounds not in (None, model.rounds) or len(scores) == 0 or not model.bands:
        return None
    return stability_index(model.bands, scores)
