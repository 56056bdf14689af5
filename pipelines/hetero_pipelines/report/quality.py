"""Lays out an assessment for a page: its charts, its deciles and its confusion matrix.

A version's report and a back-test's page both show one. This runs at the guest.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetero_boost.evaluation.curves import decile_table
from hetero_boost.model import Model
from hetero_pipelines.report import charts

_CLASSES_PER_BLOCK = 4  # as many columns of the matrix as fit on a phone
_MAX_CLASSES_IN_MATRIX = 32


@dataclass(frozen=True)
class ClassResult:
    """How one class fared. A fraction is None if it would be of no rows."""

    label: object
    rows: int
    recall: float | None
    precision: float | None
    mistaken_for: object | None  # the other class that it is most often taken for


@dataclass(frozen=True)
class Quality:
    """All that a page shows of one assessment.

    Attributes:
        weights: In words, what its figures are weighted by. None if they are not.
        counts_rows: Its matrix or its residuals have no weights, though its metrics do.
        confusion: The matrix, or none if it is too large or there is none.
        blocks: The matrix's columns, in runs that each fit on a narrow page.
    """

    assessment: Mapping[str, Any]
    weights: str | None
    counts_rows: bool
    charts: list[charts.Chart]
    deciles: list[dict[str, float | None]]
    classes: list[ClassResult]
    confusion: list[list[float]]
    blocks: list[range]


def lay_out(model: Model, assessment: Mapping[str, Any]) -> Quality:
    """Prepare an assessment of this model's scores, which may be from the first release."""
    weights = _weights_in_words(model, assessment)
    is_older = "weights" not in assessment
    matrix = assessment.get("weighted_confusion") or assessment.get("confusion", [])
    shown = matrix if len(matrix) <= _MAX_CLASSES_IN_MATRIX else []
    starts = range(0, len(shown), _CLASSES_PER_BLOCK)
    return Quality(
        assessment=assessment,
        weights=weights,
        counts_rows=is_older
        and weights is not None
        and (bool(matrix) or "residuals" in assessment),
        charts=charts.quality_charts(assessment, binary=len(model.classes) == 2),
        deciles=decile_table(assessment["bands"]) if assessment.get("bands") else [],
        classes=_class_results(model, assessment["confusion"], matrix) if matrix else [],
        confusion=shown,
        blocks=[range(start, min(start + _CLASSES_PER_BLOCK, len(shown))) for start in starts],
    )


def describe_class_weights(model: Model) -> str | None:
    """List a model's class weights that are not 1, if it has any."""
    pairs = zip(model.classes, model.class_weights, strict=True)
    texts = [f"{weight:.3g} for “{label}”" for label, weight in pairs if weight != 1]
    return ", ".join(texts) or None


def _weights_in_words(model: Model, assessment: Mapping[str, Any]) -> str | None:
    kinds = []
    if "weights" in assessment:
        if assessment["weights"]["rows"]:
            kinds.append("each row's own weight")
    elif model.weight_column:
        doubt = ", if these rows had it" if assessment.get("table") == "validation" else ""
        kinds.append(f"the column “{model.weight_column}”{'' if model.params.holdout else doubt}")
    if of_classes := describe_class_weights(model):
        kinds.append(f"the class weights ({of_classes})")
    return " and ".join(kinds) or None


def _class_results(
    model: Model, counts: list[list[int]], matrix: list[list[float]]
) -> list[ClassResult]:
    """Sum a confusion matrix, [actual, predicted], up by class. `counts` is it without weights."""
    cells = np.array(matrix, float)
    results = []
    for place, label in enumerate(model.classes):
        right = cells[place, place]
        actual = cells[place].sum()
        predicted = cells[:, place].sum()
        wrong = np.where(np.arange(len(cells)) == place, 0, cells[place])
        results.append(
            ClassResult(
                label=label,
                rows=sum(counts[place]),
                recall=float(right / actual) if actual else None,
                precision=float(right / predicted) if predicted else None,
                mistaken_for=model.classes[wrong.argmax()] if wrong.any() else None,
            )
        )
    return results
