"""A sealed model in the clear, from both parties' halves. It uses none of the product's routing."""

from dataclasses import dataclass

import numpy as np

from hetero_boost.share import Split


def goes_left(split, cells):
    """Apply a stored rule to a column as the user gave it."""
    missing = cells.isna().to_numpy()
    if cells.dtype.kind not in "fi":
        listed = cells.isin(split.categories).to_numpy()
        return listed != split.missing_left
    threshold = np.inf if split.threshold is None else split.threshold
    return np.where(missing, split.missing_left, cells.to_numpy(np.float32) < threshold)


@dataclass(frozen=True)
class Node:
    """One node. A split has a rule and a column's name, and a leaf a value as a raw score."""

    mark: str
    depth: int
    rows: np.ndarray  # whether each row of the table reaches it
    split: Split | None = None
    column: str | None = None
    value: float | None = None


def joined_trees(model, host_share, X):
    """Return each tree as a list of nodes, level by level. `X` has both parties' columns."""
    shares = {"g": model.share, "h": host_share}
    splits = {mark: iter(share.splits) for mark, share in shares.items()}
    halves = [[tree for round in share.sealed for tree in round.trees] for share in shares.values()]
    trees = []
    for guests, hosts in zip(*halves, strict=True):
        assert guests.nodes == hosts.nodes
        leaves = map(sum, zip(guests.leaves, hosts.leaves, strict=True))
        waiting = [(0, np.ones(len(X), bool))]
        nodes = []
        for mark in guests.nodes:
            depth, rows = waiting.pop(0)
            if mark == ".":
                signed = (next(leaves) + 2**47) % 2**48 - 2**47
                nodes.append(Node(mark, depth, rows, value=signed / 2**18 * model.score_unit))
                continue
            split = next(splits[mark])
            column = shares[mark].columns[split.column].name
            left = goes_left(split, X[column])
            waiting += [(depth + 1, rows & left), (depth + 1, rows & ~left)]
            nodes.append(Node(mark, depth, rows, split, column))
        trees.append(nodes)
    return trees


def raw_scores(model, trees, row_count):
    """Return the scores that some of the first joined trees give, [row, class]."""
    scores = np.tile(np.array(model.start_scores, float), (row_count, 1))
    for number, nodes in enumerate(trees):
        for node in nodes:
            if node.mark == ".":
                scores[node.rows, number % model.booster_dim] += node.value
    return scores
