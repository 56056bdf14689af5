"""The types of the C++ tree kernel. The headers in tree_kernel/ describe each function."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hetero_boost.arrays import Bits, Floats, Integers, PackedBits, Rows

_Cells = NDArray[np.float32]
_Bins = NDArray[np.uint8]
_Nodes = NDArray[np.int32]

def count_edges(values: _Cells, edges: _Cells, out: _Bins) -> None: ...
def sum_by(values: Floats, group_of_row: Rows, out: Floats) -> None: ...
def count_by(sampled: Bits, group_of_row: Rows, out: Integers) -> None: ...
def histograms(
    bins: _Bins, columns: Rows, values: Floats, node_of_row: Rows, sampled: Bits, out: Floats
) -> None: ...
def find_sides(
    bins: _Bins, column_of_choice: Rows, bin_goes_left: Bits, choice_of_row: Rows, out: Bits
) -> int: ...
def send_right(choice_of_row: Rows, choices: int, goes_left: Bits, child_of_row: Rows) -> None: ...

class SplitRules:
    def __init__(
        self,
        l1: float,
        l2: float,
        min_child_weight: float,
        most_step: float,
        steps_are_clipped: bool,
        gradient_exponent: int,
        hessian_exponent: int,
    ) -> None: ...

class SplitSearch:
    def __init__(
        self, rules: SplitRules, categorical: Sequence[bool], monotone: Sequence[int]
    ) -> None: ...
    def best(
        self,
        histograms: Floats,
        totals: Floats,
        bounds: Floats,
        gains: Floats,
        columns: Rows,
        left: Bits,
        left_sums: Floats,
    ) -> None: ...

def count_from_top(scores: Floats, positives: Floats, out: Floats) -> int: ...
def route_numbers(
    cells: _Cells, thresholds: _Cells, missing_left: Bits, out: PackedBits
) -> None: ...
def mark_leaves(leaves: Rows, tree_of_leaf: Rows, arrived: PackedBits, reached: _Nodes) -> None: ...
def walk_answered(
    roots: _Nodes,
    left: _Nodes,
    party: Integers,
    split: Integers,
    answers: Sequence[PackedBits],
    reached: _Nodes,
) -> None: ...
def add_leaf_values(values: Floats, reached: _Nodes, scores: Floats) -> None: ...
def add_shap_values(
    node: Rows,
    turns_left: Bits,
    player: Rows,
    column: Rows,
    cover_share: Floats,
    value: Floats,
    class_of_leaf: Rows,
    points: Floats,
    weights: Floats,
    goes_left: PackedBits,
    class_of_row: Rows,
    out: Floats,
) -> None: ...
