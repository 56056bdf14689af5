"""Explains a raw score by each column's contribution: along the row's path, or as SHAP values.

This runs at the guest. `tree/shap.py` has the method for SHAP values.

For path contributions, every node has a value: what it would add as a leaf. Along a row's path,
each split's column is credited with the change in value from the node to the child that the row
takes. The baseline and the contributions then add up to the raw score. XGBoost computes the same
with `pred_contribs=True, approx_contribs=True`.
"""

from functools import cached_property

import numpy as np

from hetero_boost.arrays import Floats, PackedBits, Rows
from hetero_boost.model import Model
from hetero_boost.model.display import reason_texts
from hetero_boost.tree.flat import GUEST_PARTY
from hetero_boost.tree.forest import Forest, Nodes
from hetero_boost.tree.shap import LeafPaths
from hetero_boost.wire.column_names import PublishedColumn, PublishedColumns


class Explainer:
    """Computes the contributions to one raw score of each row, whose class is given."""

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
        self._column_of_node = column_of_node

    def baselines(self, *, shap: bool) -> Floats:
        """Return [class]: the raw score before any split, to which the contributions add."""
        if shap:
            added = self._paths.expected
        else:
            root_values = self._forest.value[self._forest.roots]
            added = root_values.reshape(-1, self._model.booster_dim).sum(axis=0)
        return added + self._model.start_scores

    @cached_property
    def _paths(self) -> LeafPaths:
        return LeafPaths(self._forest, self._column_of_node, self._model.booster_dim)

    @cached_property
    def _paths_without_hosts(self) -> LeafPaths:
        is_known = self._forest.party == GUEST_PARTY
        return LeafPaths(self._forest, self._column_of_node, self._model.booster_dim, is_known)

    def shap_values(self, goes_left: PackedBits, classes: Rows, *, matched: bool = True) -> Floats:
        """Return SHAP values [row, column], from the rows' sides [node, bit per row].

        Rows that are not `matched` have sides only at the guest's splits. Their values are those
        of their average score, to which no host's column contributes.
        """
        paths = self._paths if matched else self._paths_without_hosts
        return paths.shap_values(goes_left, classes, self.column_count)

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
        own_texts = reason_texts(self._model.params.reason_text, self._model.share.columns)
        named: dict[str, PublishedColumn] = {}
        for party, column in self._columns.tolist():
            if party == GUEST_PARTY:
                name = self._model.share.columns[column].name
                reason = own_texts.get(column, "")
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
