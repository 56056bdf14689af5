"""The guest's settings for splits and leaves, as the integers that the sealed protocol uses."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rules:
    """One party's shares of the rules. The guest's are the rules themselves, and the host's are 0.

    They are on the scale of the integer gradients and hessians, which only the guest knows.

    Attributes:
        l2: The L2 penalty, λ. It is at least 1.
        min_child_weight: The least sum of hessians in a child. It is from 1 to 2³⁰.
        min_gain: The gain that a split has to pass. It is from 1 to 2²⁹.
        leaf_factor: A leaf's shared value is this times -G / (H + λ). It is under 2³².
        max_leaf: The largest size of that value. It is under 2²⁸.
    """

    l2: int = 0
    min_child_weight: int = 0
    min_gain: int = 0
    leaf_factor: int = 0
    max_leaf: int = 0
