"""Scorecard points: a two-class model's log odds, on the linear scale that lenders use.

A scale is written as POINTS:ODDS:DOUBLING. A row whose odds against the positive class are ODDS to
1 gets POINTS, and each doubling of those odds adds DOUBLING.
"""

import math
from typing import NamedTuple

_LARGEST = 1e9


class Scale(NamedTuple):
    """The straight line from a raw score to points."""

    at_even_odds: float
    per_log_odds: float  # negative, since a higher raw score favours the positive class


def read_scale(text: str) -> Scale:
    """Return the scale that a text stands for, or raise ValueError."""
    problem = "write it as POINTS:ODDS:DOUBLING, such as 600:50:20, with the last two above zero"
    try:
        points, odds, doubling = map(float, text.split(":"))
    except ValueError:
        raise ValueError(problem) from None
    if not (abs(points) <= _LARGEST and 0 < odds <= _LARGEST and 0 < doubling <= _LARGEST):
        raise ValueError(problem)
    factor = doubling / math.log(2)
    return Scale(at_even_odds=points - factor * math.log(odds), per_log_odds=-factor)


def checked_scale(text: str | None) -> str | None:
    """Return a setting as it is, if it is a scale or is empty."""
    if text:
        read_scale(text)
    return text
