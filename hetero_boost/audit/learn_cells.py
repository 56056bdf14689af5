"""A curious guest's attack on a host's cells, under the sealed protocol. The auditor runs it.

The guest is taken to know the host's values for some ids, as it might from a leak or from its own
staff. On those it learns to predict each host column's bin from what it has, with a random forest.
It then guesses the bins of other ids. Their true bins only mark the result.

With *chosen* scores, it scores every id with the same few rows of its own columns, the *probes*.
An id's scores then depend on the host's cells alone. The difference of two scores leaves out every
tree in which both probes take the same way, so it tells of fewer splits, and more clearly.

The model is one that the guest trained in earnest. A guest that trains a model in order to read the
host's columns gets more: `benchmarks/privacy.py` measures that.
"""

from dataclasses import dataclass

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from hetero_boost.arrays import Bits, Floats, Rows
from hetero_boost.audit.sealed_views import ScoreOracle, reach_in_trees
from hetero_boost.data.table import Table
from hetero_boost.model import Model
from hetero_boost.sealed_trees import GUEST_SPLIT
from hetero_boost.tree.binning import bin_table

_MAX_GUESSED_IDS = 2000
_MAX_HOST_COLUMNS = 40  # of more, a random sample is attacked, since each takes its own forests
_MAX_PROBE_DISTANCE = 11  # a probe's scores are subtracted from those of so many that follow it

_FOREST_TREES = 40
_FEATURE_FRACTION = 0.3  # that a forest tries at each node
_MIN_FEATURES = 3
_MAX_FEATURES = 60
# Chosen scores have no noise, so a leaf may be a single id. Elsewhere that would overfit.
_LEAF_IDS = 5
_LEAF_IDS_WITH_PROBES = 1


@dataclass(frozen=True)
class LearnedCells:
    """The fraction of other ids' cells whose bin the guest gets right, by what it learns from.

    Attributes:
        known_ids: How many ids' host values it knew.
        scorings: How many chosen scores it had for each id.
        own_columns: From its own columns and labels, without any job. This is the baseline, and the
            other three have those too.
        training: With its own splits and the trees' shapes.
        one_score: With each id's true score.
        chosen_scores: With the scores of each id under the probes.
    """

    known_ids: int
    scorings: int
    own_columns: float
    training: float
    one_score: float
    chosen_scores: float


class LearningAttack:
    """The guest's attack, on a fixed sample of the training rows. The known ids come first."""

    def __init__(
        self, guest: Table, classes: Rows, host: Table, most_bins: int, known_ids: int
    ) -> None:
        """The tables have the parties' training rows. At most half of them are known."""
        generator = np.random.default_rng(0)
        self._known = max(1, min(known_ids, guest.rows // 2))
        rows = generator.permutation(guest.rows)[: self._known + _MAX_GUESSED_IDS]
        columns = generator.permutation(len(host.columns))[:_MAX_HOST_COLUMNS]
        self._guest = guest.take(rows).loaded()
        self._host = host.take(rows).loaded()
        self._true_bins = bin_table(host, most_bins).bins[columns][:, rows]  # [column, row]
        self._own_features = np.vstack([bin_table(guest, most_bins).bins, classes]).T[rows]
        if guest.offsets is not None:  # the guest knows these without any job, too
            own_offsets = _standardised(guest.offsets[rows, None])
            self._own_features = np.hstack([self._own_features, own_offsets])

    def run(self, model: Model, oracle: ScoreOracle, scorings: int) -> LearnedCells:
        """Attack with the guest's half of a model, and up to so many scores for each id."""
        leaves = [reach.leaves for reach in reach_in_trees(model.share, self._guest, GUEST_SPLIT)]
        leaves_in_reach = np.column_stack([of_tree.sum(axis=0) for of_tree in leaves])
        probes = choose_probes(np.concatenate(leaves), scorings)
        chosen = [oracle.scores(self._guest.take(probe), self._host) for probe in probes[:, None]]
        return LearnedCells(
            known_ids=self._known,
            scorings=len(probes),
            own_columns=self._guess([], _LEAF_IDS),
            training=self._guess([leaves_in_reach], _LEAF_IDS),
            one_score=self._guess([oracle.scores(self._guest, self._host)], _LEAF_IDS),
            chosen_scores=self._guess(_with_differences(chosen), _LEAF_IDS_WITH_PROBES),
        )

    def _guess(self, shown: list[Floats], leaf_ids: int) -> float:
        """Return the fraction of right guesses, given these blocks of [row, feature] as well."""
        # A forest works in float32, and takes a feature that varies by under 1e-7 to be constant.
        features = np.hstack([self._own_features, *map(_standardised, shown)])
        count = features.shape[1]
        tried = min(max(round(_FEATURE_FRACTION * count), _MIN_FEATURES), _MAX_FEATURES, count)
        forest = ExtraTreesClassifier(
            _FOREST_TREES, min_samples_leaf=leaf_ids, max_features=tried, random_state=0
        )
        known = self._known
        if len(features) == known or not len(self._true_bins):
            return 0.0  # there is no cell to guess
        right = []
        for bins in self._true_bins:
            forest.fit(features[:known], bins[:known])
            right.append(forest.predict(features[known:]) == bins[known:])
        return float(np.mean(right))


def choose_probes(may_reach: Bits, count: int) -> Rows:
    """Choose rows of the guest's that take different ways through the trees, from [leaf, row].

    The first may reach the most leaves, so it meets the most host splits. Each next one is the row
    that differs in the most leaves from the nearest probe so far. If every row goes the same way as
    some probe, a further one would show nothing, and fewer are returned.
    """
    probes = [int(may_reach.sum(axis=0).argmax())]
    distances = np.full(may_reach.shape[1], len(may_reach))
    while len(probes) < count:
        from_latest = (may_reach != may_reach[:, probes[-1], None]).sum(axis=0)
        distances = np.minimum(distances, from_latest)
        if not distances.any():
            break
        probes.append(int(distances.argmax()))
    return np.array(probes)


def _with_differences(scores: list[Floats]) -> list[Floats]:
    """Return each probe's scores, and the differences between those of two probes."""
    blocks = list(scores)
    for place, first in enumerate(scores):
        following = scores[place + 1 : place + 1 + _MAX_PROBE_DISTANCE]
        blocks += [second - first for second in following]
    return blocks


def _standardised(block: Floats) -> Floats:
    """Give each feature of [row, feature] a mean of 0 and, unless it is constant, a spread of 1."""
    spread = block.std(axis=0)
    return np.asarray((block - block.mean(axis=0)) / np.where(spread > 0, spread, 1))
