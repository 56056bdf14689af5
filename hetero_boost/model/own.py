"""A version's own model, which scores people whom a host does not know from the guest's columns.

`guest/baseline.py` trains it. This runs at the guest, and no host hears of these scores.
"""

from dataclasses import replace

import numpy as np

from hetero_boost.arrays import Rows
from hetero_boost.errors import InvalidArgument
from hetero_boost.model import Model
from hetero_boost.model.reasons import Explanation
from hetero_boost.model.scores import Prediction, has_score


def own_model(model: Model) -> Model:
    """Return a version's model of the guest's columns alone, under the version's number.

    Raises `InvalidArgument` if the version has none.
    """
    if not model.hosts:
        return model
    if model.own is None:
        raise InvalidArgument(
            f"unmatched: version {model.version} keeps no model of the guest's columns alone. "
            f"{_why_none(model)}"
        )
    return model.own.model_copy(update={"version": model.version})


def _why_none(model: Model) -> str:
    """Say why a version with hosts has no own model, as far as it shows, and how to get one."""
    if model.custom_gradients:
        return "With your own gradients, only a first training or a refit that validates makes one"
    return (
        "A `refit` makes one, unless it is told not to, or the unmatched rows have a class that "
        "the matched rows lack. A warm start keeps one only if its parent has one"
    )


def with_own_scores(joint: Prediction, rows: Rows, own: Prediction) -> Prediction:
    """Return a joint prediction, with its unmatched `rows` as the own model has scored them."""
    scores = joint.scores.copy()
    scores[rows] = own.scores
    if joint.explanation is None or own.explanation is None:
        return replace(joint, scores=scores)
    explanation = _merged(joint.explanation, rows, own.explanation, has_score(scores).nonzero()[0])
    return replace(joint, scores=scores, explanation=explanation)


def _merged(joint: Explanation, rows: Rows, own: Explanation, scored_rows: Rows) -> Explanation:
    """Put the explanations of `rows` by the own model into those of the joint model.

    The two split on different columns. A column that a row's model does not use contributes 0.
    """
    columns = list(dict.fromkeys([*joint.columns, *own.columns]))
    place_of_column = {column: place for place, column in enumerate(columns)}
    own_places = np.array([place_of_column[column] for column in own.columns], np.intp)

    contributions = np.full((len(joint.baseline), len(columns)), np.nan)
    contributions[scored_rows] = 0
    contributions[:, : len(joint.columns)] = joint.contributions
    contributions[rows] = 0
    contributions[np.ix_(rows, own_places)] = own.contributions

    baseline = joint.baseline.copy()
    baseline[rows] = own.baseline
    return Explanation(columns, baseline, contributions)
