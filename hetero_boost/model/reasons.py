"""Picks each row's reasons from its columns' contributions. This runs at the guest.

A reason is a text. Columns with the same text are one reason, whose contribution is their sum.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hetero_boost.arrays import Floats, Rows
from hetero_boost.data.labels import label_key
from hetero_boost.errors import InvalidArgument, quote_first
from hetero_boost.model import Model
from hetero_boost.params import ReasonSettings
from hetero_boost.wire.column_names import PublishedColumn

DEFAULT_REASONS = 3
NO_REASON = -1
_DIRECTIONS = {"up": 1, "down": -1}


@dataclass(frozen=True)
class Explaining:
    """How scores are to be explained, in the terms of one model.

    Attributes:
        count: The most reasons for a row.
        direction: 1 for reasons that raise the raw score, and -1 for those that lower it. With 0,
            they go the way that the row went from the baseline.
        of_class: Which of several raw scores is explained. By default each row's highest.
    """

    shap: bool = False
    count: int = DEFAULT_REASONS
    direction: int = 0
    of_class: int | None = None

    def classes(self, scores: Floats) -> Rows:
        """Return [row]: which of its raw scores, [row, class], is explained."""
        if self.of_class is None:
            return np.asarray(scores.argmax(axis=1))
        return np.full(len(scores), self.of_class)


@dataclass(frozen=True)
class Explanation:
    """Why each row of a table got its raw score. A row with no score has NaN."""

    columns: list[PublishedColumn]  # every party's columns that have a split
    baseline: Floats  # [row]: the raw score before any split
    contributions: Floats  # [row, column]


@dataclass(frozen=True)
class Reasons:
    """Each row's reasons, strongest first. Both arrays are [row, rank]."""

    columns: Rows  # of those with the reason's text, the one that pushed most; or NO_REASON
    contributions: Floats


def explaining_for(model: Model, settings: ReasonSettings) -> Explaining:
    """Turn the settings into a model's terms. Refuse a label that it does not have."""
    count = settings.reasons or DEFAULT_REASONS
    towards = settings.reasons_towards
    if towards is None:
        return Explaining(settings.shap, count)
    if not model.classes:
        if towards.casefold() not in _DIRECTIONS:
            raise InvalidArgument("reasons_towards: a model of amounts takes 'up' or 'down'")
        return Explaining(settings.shap, count, _DIRECTIONS[towards.casefold()])
    keys = [label_key(label) for label in model.classes]
    if label_key(towards) not in keys:
        raise InvalidArgument(
            f"reasons_towards: {quote_first([towards])} is not among the model's labels, "
            f"{quote_first(model.classes, 10)}"
        )
    place = keys.index(label_key(towards))
    if model.booster_dim == 1:  # its one raw score rises towards the second class
        return Explaining(settings.shap, count, direction=1 if place == 1 else -1)
    return Explaining(settings.shap, count, direction=1, of_class=place)


def pick_reasons(explanation: Explanation, explaining: Explaining) -> Reasons:
    """Return the reasons that pushed each row furthest. Where too few did, the rest are empty."""
    contributions = explanation.contributions
    direction = np.full((len(contributions), 1), explaining.direction)
    if explaining.direction == 0:
        direction = np.where(contributions.sum(axis=1, keepdims=True) < 0, -1, 1)
    pushes = contributions * direction

    texts = np.array([column.reason for column in explanation.columns], object)
    text_of_column, distinct_texts = pd.factorize(texts)
    # The extra zeros fill the ranks that have no reason.
    shape = (len(pushes), len(distinct_texts) + explaining.count)
    totals = np.zeros(shape)
    leaders = np.full(shape, NO_REASON)
    if len(distinct_texts) == len(texts):
        totals[:, : len(texts)] = pushes
        leaders[:, : len(texts)] = np.arange(len(texts))
    else:
        for text in range(len(distinct_texts)):
            members = np.flatnonzero(text_of_column == text)
            totals[:, text] = pushes[:, members].sum(axis=1)
            leaders[:, text] = members[pushes[:, members].argmax(axis=1)]

    strongest = np.argsort(-totals, axis=1, kind="stable")[:, : explaining.count]
    pushed = np.take_along_axis(totals, strongest, axis=1)
    columns = np.where(pushed > 0, np.take_along_axis(leaders, strongest, axis=1), NO_REASON)
    return Reasons(columns, pushed * direction)
