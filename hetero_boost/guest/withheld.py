"""The guest leaves out the rows whose scores a host has withheld, and says that it has.

The host of a sealed model withholds the score of an id that has reached its policy's
`max_scorings_per_id`. Such a row is matched, and has NaN for its raw scores.
"""

import warnings
from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Floats, Rows
from hetero_boost.data.labelled import LabelledTable
from hetero_boost.errors import DataError
from hetero_boost.evaluation.targets import LabelCoding, Targets
from hetero_boost.model.scores import has_score

WHY_WITHHELD = (
    "their ids have been scored as often as its policy's max_scorings_per_id allows, which its "
    "operator can raise"
)


@dataclass(frozen=True)
class ScoredRows:
    """The rows of a labelled table that have scores, on which a model is measured.

    Attributes:
        rows: Their places in the table.
        scores: [row, class]: their raw scores.
        withheld: How many more rows were matched.
    """

    rows: Rows
    targets: Targets
    scores: Floats
    withheld: int = 0


def count_withheld(scores: Floats) -> int:
    """Return how many of the matched rows with these raw scores have none."""
    return int(np.count_nonzero(~has_score(scores)))


def warn_of_withheld(scores: Floats, rows_name: str, consequence: str) -> None:
    """Warn if any of the matched rows with these raw scores has none."""
    withheld = count_withheld(scores)
    if withheld:
        warnings.warn(
            f"the host withheld the scores of {withheld:,} of {len(scores):,} {rows_name}, "
            f"{consequence}: {WHY_WITHHELD}",
            stacklevel=2,
        )


def without_withheld(
    coding: LabelCoding, labelled: LabelledTable, rows: Rows, scores: Floats
) -> ScoredRows | None:
    """Keep those of some rows that have scores. Return None if that leaves nothing to measure."""
    is_scored = has_score(scores)
    withheld = count_withheld(scores)
    if withheld and not is_scored.any():
        return None
    try:
        targets = Targets(coding, labelled, rows[is_scored])
    except DataError:  # these rows have no weight
        if not withheld:
            raise
        return None
    return ScoredRows(rows[is_scored], targets, scores[is_scored], withheld)
