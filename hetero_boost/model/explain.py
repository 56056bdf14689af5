"""Explains a raw score by path contributions, and picks each row's top reasons.

This runs at the guest. Every node has a value: what it would add as a leaf. Along a row's path,
each split's column is credited with the change in value from the node to the child that the row
takes. The baseline and the contributions then add up to the raw score. XGBoost computes the same
with `pred_contribs=True, approx_contribs=True`.
"""

from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Floats, Rows
from hetero_boost.model import Model
from hetero_boost.tree.flat import GUEST_PARTY
from hetero_boost.tree.forest import Forest, Nodes
from hetero_boost.wire.column_names import PublishedColumn, PublishedColumns

REASONS = 3  # the most that a row gets
NO_REASON = -1


@dataclass(frozen=True)
class Explanation:
    """Why each row of a table got its raw score. A row with no score has NaN, and no reasons."""

    columns: list[PublishedColumn]  # every party's columns that have a split
    baseline: Floats  # [row]: the raw score before any split
    contributions: Floats  # [row, column]
    reasons: Rows  # [row, rank]: a column, or NO_REASON


class Explainer:
    """Computes the contributions to one raw score of each row: that of a class given for the row.

    Attributes
    ----------
    baselines : [class], the start score plus the values of the roots.
    """

    def __init__(self, model: Model, forest: Forest) -> None:
        self._model = model
        self._forest = forest

        # Number the columns that have a split, across all parties.
        inner = forest.is_inner
        party_and_column = np.stack([forest.party[inner], forest.column[inner]], axis=1)
        self._columns, places = np.unique(party_and_column, axis=0, return_inverse=True)
        # A tree that is a single leaf has no column to credit, and gets a spare one past the end.
        column_of_node = np.full(len(inner), len(self._columns))
        column_of_node[inner] = places.ravel()

        # These three are [node], and describe the step into it. A root's step changes nothing.
        self._credited_column = column_of_node[forest.parent]
        self._change = forest.value - forest.value[forest.parent]
        self._class = forest.tree % model.booster_dim

        root_values = forest.value[forest.roots].reshape(-1, model.booster_dim)  # [round, class]
        self.baselines: Floats = root_values.sum(axis=0) + model.start_scores

    @property
    def column_count(self) -> int:
        """The number of columns that have a split, at any party."""
        return len(self._columns)

    def explain_paths(self, reached: Nodes, classes: Rows) -> Floats:
        """Return contributions [row, column], for rows that `reached` these leaves [tree, row]."""
        contributions = np.zeros((len(classes), self.column_count))
        nodes = reached.astype(np.intp)
        for _ in self._forest.levels:  # from the leaves up
            contributions += self._credit(nodes, 1.0, classes)
            nodes = self._forest.parent[nodes]
        return contributions

    def explain_averages(self, weights: Floats, classes: Rows) -> Floats:
        """Return contributions [row, column], averaged over the paths that each row might take.

        This is for unmatched rows, which take both branches of a host's split in the proportions
        seen in training. `weights` is [node, row]: the fraction of the row that reaches the node.
        `classes` is [row]: the class whose raw score is explained.
        """
        every_node = np.arange(len(weights))[:, None]
        return self._credit(every_node, weights, classes)

    def _credit(self, nodes: Rows, weights: Floats | float, classes: Rows) -> Floats:
        """Return [row, column]: the weighted changes of the steps into `nodes`, summed by column.

        `nodes` and `weights` broadcast to [step, row]. Only trees of the row's class count.
        """
        rows = len(classes)
        width = self.column_count + 1  # with the spare column
        changes = self._change[nodes] * weights
        changes = np.where(self._class[nodes] == classes, changes, 0.0)
        cells = self._credited_column[nodes] + width * np.arange(rows)
        sums = np.bincount(cells.ravel(), changes.ravel(), rows * width).reshape(rows, width)
        return np.asarray(sums[:, : self.column_count], np.float64)

    def name_columns(self, published: PublishedColumns) -> list[PublishedColumn]:
        """Return a distinct name for each column that has a split, and its text as a reason.

        A host's column is `HOST.NAME` if the host publishes its name, and else `HOST.NUMBER`.
        """
        numbers = {host.name: self._model.column_numbers(host.name) for host in self._model.hosts}
        named: dict[str, PublishedColumn] = {}
        for party, column in self._columns.tolist():
            if party == GUEST_PARTY:
                name = self._model.share.columns[column].name
                reason = ""
            else:
                host = self._model.hosts[party - 1].name
                given = published.get(host, {}).get(column, PublishedColumn())
                number = numbers[host].number_at(column)
                name = f"{host}.{given.name or number}"
                reason = given.reason
            while name in named:
                name += "'"
            named[name] = PublishedColumn(name, reason or name)
        return list(named.values())


def top_reasons(contributions: Floats) -> Rows:
    """Return [row, rank]: the columns that moved each row furthest in the way that it went.

    `contributions` is [row, column]. Where too few columns pushed that way, the remaining ranks
    hold NO_REASON.
    """
    rows, columns = contributions.shape
    went_down = contributions.sum(axis=1, keepdims=True) < 0
    pushes = np.zeros((rows, columns + REASONS))  # the extra zeros fill ranks that have no column
    pushes[:, :columns] = np.where(went_down, -contributions, contributions)
    strongest = np.argsort(-pushes, axis=1, kind="stable")[:, :REASONS]
    pushed = np.take_along_axis(pushes, strongest, axis=1) > 0
    return np.where(pushed, strongest, NO_REASON)
