"""Joins all parties' shares of a model into one model in XGBoost's JSON format.

This runs at the guest, on the shares that the hosts have handed over. No host takes part, and
nothing crosses the wire.
"""

import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hetero_boost.data.table import LARGEST_FLOAT32
from hetero_boost.errors import DataError
from hetero_boost.model import Model
from hetero_boost.model.halves import join_halves
from hetero_boost.objectives import POISSON_STEP
from hetero_boost.share import Share
from hetero_boost.tree.flat import Tree

_XGBOOST_VERSION = [3, 2, 0]  # whose layout this is
_NO_PARENT = 2**31 - 1
_NO_CHILD = -1
_REFUSED_IN_NAMES = r"[\[\]<]"  # by XGBoost


@dataclass(frozen=True)
class _Feature:
    """One party's column, as a feature of the joined model."""

    party: int
    party_name: str
    column: int  # its place in that party's share
    name: str  # one that XGBoost accepts, though another party may have it too
    categories: list[str] | None  # sorted; None for numbers and dates


@dataclass(frozen=True)
class _Condition:
    """One split in XGBoost's terms."""

    feature: int
    threshold: float
    categories: list[int] | None  # the codes that go right; None for a split on numbers
    default_left: bool
    swaps_children: bool  # XGBoost's left child is our right one


class XGBoostExport:
    """A model with all its hosts' splits, ready to be written as XGBoost's JSON.

    Attributes
    ----------
    names : the features' names, in order: the guest's columns, and then each host's.
    categories : the sorted categories of each feature that has them, by its name.
    recodes : whether XGBoost can find a DataFrame's categories by name. If not, the user must
        code them in the order of `categories`.
    """

    def __init__(self, model: Model, host_shares: Mapping[str, Share]) -> None:
        """Join the shares. Raise `DataError` if they are not both halves of a sealed model.

        Of any other model, a host that owns no split may be left out, and its columns then are.
        """
        self._model = model
        shares = {"guest": model.share}
        for host in model.hosts:
            shares[host.name] = host_shares.get(host.name) or Share(columns=[], splits=[])
        self._shares = list(shares.values())  # by party
        self._trees = join_halves(model, self._shares[1]) if model.is_sealed else model.trees
        self._features = _list_features(shares)
        self._feature_of_column = {
            (feature.party, feature.column): place for place, feature in enumerate(self._features)
        }
        self.names = _distinct_names(self._features)
        self.categories = {
            name: feature.categories
            for name, feature in zip(self.names, self._features, strict=True)
            if feature.categories is not None
        }
        # XGBoost counts the bytes of a category's name as characters, so they must be ASCII.
        self.recodes = all(
            categories and "".join(categories).isascii() for categories in self.categories.values()
        )

    def document(self) -> dict[str, Any]:
        """Return the JSON document. Raises DataError if a host's share lacks a needed split."""
        model = self._model
        objective, base_score = _objective(model)
        attributes = {
            "categories": json.dumps(self.categories),
            "classes": json.dumps(model.classes),
        }
        if model.params.offset is not None:  # XGBoost's format has no place for the column itself
            attributes["base_margin"] = model.params.offset
        learner = {
            "attributes": attributes,
            "feature_names": self.names,
            "feature_types": [
                "float" if feature.categories is None else "c" for feature in self._features
            ],
            "gradient_booster": {"name": "gbtree", "model": self._booster()},
            "learner_model_param": {
                "base_score": base_score,
                "boost_from_average": "0",
                "num_class": str(model.booster_dim if model.booster_dim > 1 else 0),
                "num_feature": str(len(self.names)),
                "num_target": "1",
            },
            "objective": objective,
        }
        return {"learner": learner, "version": _XGBOOST_VERSION}

    def _booster(self) -> dict[str, Any]:
        """Return the document's trees, with the round and the class of each."""
        model = self._model
        trees_a_round = model.booster_dim
        trees = []
        for number, tree in enumerate(self._trees):
            # The start scores go into the first round's leaves, so the base margin is zero.
            start_score = model.start_scores[number] if number < trees_a_round else 0.0
            trees.append(self._tree(number, tree, start_score))
        booster = {
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
            "iteration_indptr": list(range(0, len(trees) + 1, trees_a_round)),
            "tree_info": [number % trees_a_round for number in range(len(trees))],
            "trees": trees,
        }
        if self.categories and self.recodes:
            booster["cats"] = self._category_names()
        return booster

    def _category_names(self) -> dict[str, Any]:
        """Return the tables by which XGBoost recodes a DataFrame's categories to ours."""
        of_features = [feature.categories or [] for feature in self._features]
        return {
            "enc": [
                {
                    "offsets": _offsets(map(len, categories)) if categories else [],
                    "values": list("".join(categories).encode()),
                }
                for categories in of_features
            ],
            "feature_segments": _offsets(map(len, of_features)),
            "sorted_idx": [code for categories in of_features for code in range(len(categories))],
        }

    def _tree(self, number: int, tree: Tree, start_score: float) -> dict[str, Any]:
        """Return one tree as XGBoost's arrays, with `start_score` added to every node's value."""
        # Some children change places, so the nodes are numbered afresh, breadth first.
        our_nodes = [0]  # by XGBoost's number; it grows while the loop runs
        parents = [_NO_PARENT]
        entries = []
        category_sets: dict[int, list[int]] = {}  # by XGBoost's number
        for place, node in enumerate(our_nodes):
            value = tree.value[node] + start_score
            left = tree.left[node]
            if left:
                condition = self._condition(tree, node)
                entry = _split_entry(condition, left_child=len(our_nodes))
                our_nodes += [left + 1, left] if condition.swaps_children else [left, left + 1]
                parents += [place, place]
                if condition.categories is not None:
                    category_sets[place] = condition.categories
            else:
                entry = _leaf_entry(value)
            entry["loss_changes"] = tree.gain[node]
            entry["sum_hessian"] = tree.cover[node]
            entry["base_weights"] = value
            entries.append(entry)

        arrays = {name: [entry[name] for entry in entries] for name in entries[0]}
        set_sizes = [len(codes) for codes in category_sets.values()]
        return arrays | {
            "id": number,
            "parents": parents,
            "categories": [code for codes in category_sets.values() for code in codes],
            "categories_nodes": list(category_sets),
            "categories_segments": _offsets(set_sizes)[:-1],  # where each set starts
            "categories_sizes": set_sizes,
            "tree_param": {
                "num_deleted": "0",
                "num_feature": str(len(self.names)),
                "num_nodes": str(len(entries)),
                "size_leaf_vector": "1",
            },
        }

    def _condition(self, tree: Tree, node: int) -> _Condition:
        """Find an inner node's split in its owner's share, and restate it in XGBoost's terms."""
        party = tree.party[node]
        column = tree.column[node]
        splits = self._shares[party].splits
        split = splits[tree.split[node]] if tree.split[node] < len(splits) else None
        feature = self._feature_of_column.get((party, column))
        if split is None or feature is None or split.column != column:
            raise DataError("a host's share lacks a split that the guest's trees use")

        categories = self._features[feature].categories
        if categories is None:
            codes = None
            # With no threshold we send every number left. XGBoost can send them all only right,
            # by a threshold that none is below.
            swaps_children = split.threshold is None
        else:
            codes = np.searchsorted(categories, split.categories).tolist()
            # XGBoost sends the listed categories right, and we send them away from missing values.
            swaps_children = not split.missing_left
        return _Condition(
            feature=feature,
            threshold=-LARGEST_FLOAT32 if split.threshold is None else split.threshold,
            categories=codes,
            default_left=split.missing_left != swaps_children,
            swaps_children=swaps_children,
        )


def _list_features(shares: Mapping[str, Share]) -> list[_Feature]:
    """Return every party's columns that are not retired. `shares` are by name, in party order."""
    features = []
    for party, (party_name, share) in enumerate(shares.items()):
        for place, column in enumerate(share.columns):
            if column.retired:
                continue
            name = re.sub(_REFUSED_IN_NAMES, "_", column.name)
            categories = _known_categories(share, place) if column.kind == "category" else None
            features.append(_Feature(party, party_name, place, name, categories))
    return features


def _known_categories(share: Share, column: int) -> list[str]:
    """Return, sorted, the categories that a column remembers and those that its splits list."""
    known = set(share.columns[column].categories or ())
    for split in share.splits:
        if split.column == column:
            known.update(split.categories)
    return sorted(known)


def _distinct_names(features: Sequence[_Feature]) -> list[str]:
    """Return a name of its own for each feature. A host's is `HOST.NAME` where names clash."""
    uses = Counter(feature.name for feature in features)
    names = []
    taken = set()
    for feature in features:
        name = feature.name
        if uses[name] > 1 and feature.party_name != "guest":
            name = f"{feature.party_name}.{name}"
        while name in taken:
            name += "_"
        names.append(name)
        taken.add(name)
    return names


def _split_entry(condition: _Condition, left_child: int) -> dict[str, Any]:
    """Return what an inner node adds to each of the arrays that give a tree's structure."""
    return {
        "left_children": left_child,
        "right_children": left_child + 1,
        "split_conditions": condition.threshold,
        "split_indices": condition.feature,
        "split_type": 0 if condition.categories is None else 1,
        "default_left": 1 if condition.default_left else 0,
    }


def _leaf_entry(value: float) -> dict[str, Any]:
    """Return what a leaf adds to each of the arrays that give a tree's structure."""
    return {
        "left_children": _NO_CHILD,
        "right_children": _NO_CHILD,
        "split_conditions": value,  # XGBoost keeps a leaf's value in the threshold's place
        "split_indices": 0,
        "split_type": 0,
        "default_left": 0,
    }


def _offsets(sizes: Iterable[int]) -> list[int]:
    """Return where each of some consecutive pieces starts, and then where the last one ends."""
    return list(itertools.accumulate(sizes, initial=0))


def _objective(model: Model) -> tuple[dict[str, Any], str]:
    """Return XGBoost's settings for the model's objective, and the base score for a zero margin.

    XGBoost passes the base score through the link, so that is 0.5 for a logit and 1 for a log.
    """
    params = model.params
    unweighted = {"reg_loss_param": {"scale_pos_weight": "1"}}
    match params.objective:
        case "binary":
            return {"name": "binary:logistic", **unweighted}, "0.5"
        case "multiclass":
            settings = {"num_class": str(model.booster_dim)}
            return {"name": "multi:softprob", "softmax_multiclass_param": settings}, "0"
        case "squared":
            return {"name": "reg:squarederror", **unweighted}, "0"
        case "huber":
            settings = {"huber_slope": str(params.huber_delta)}
            return {"name": "reg:pseudohubererror", "pseudo_huber_param": settings}, "0"
        case "poisson":
            settings = {"max_delta_step": str(POISSON_STEP)}
            return {"name": "count:poisson", "poisson_regression_param": settings}, "1"
        case "tweedie":
            settings = {"tweedie_variance_power": str(params.tweedie_power)}
            return {"name": "reg:tweedie", "tweedie_regression_param": settings}, "1"
    raise AssertionError(f"the export does not know the objective {params.objective!r}")
