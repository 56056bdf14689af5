"""Compares the rows that are scored with a party's profile, column by column.

A column has drifted only if chance would do as much less than once in a million times. So a small
batch, or a small profile, needs a larger change than a large one.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from hetero_boost.arrays import Rows
from hetero_boost.data.table import Table, Values
from hetero_boost.drift.profile import ColumnProfile, Profile, count_bands

MIN_PEOPLE = 30  # with fewer, nothing is said: neighbouring rows of a file are often alike
LARGE_PSI = 0.25  # by convention
_LOG_ODDS_OF_CHANCE = math.log(1e6)
_NOTABLE_MISSING = 0.1  # a change in the fraction of blank cells
_UNSEEN_ROWS = 3  # the "rule of three": so many more of a kind may have been missed by chance

Problem = Literal["blank", "constant", "shifted"]


@dataclass(frozen=True)
class ColumnDrift:
    """How one column compares with the training rows.

    Attributes:
        psi: The population stability index over the profile's bands.
        missing, missing_in_training: The fractions of the rows that have no value.
    """

    column: str
    psi: float
    problem: Problem | None
    missing: float
    missing_in_training: float

    @property
    def is_broken(self) -> bool:
        """Whether the problem looks like a fault in the feed, and not like a change in people."""
        lost_values = self.missing - self.missing_in_training >= _NOTABLE_MISSING
        return self.problem in ("blank", "constant") or (self.problem == "shifted" and lost_values)

    def describe(self, rows: str) -> str:
        """Say what the problem is. `rows` is a phrase for those that were compared."""
        if self.problem == "blank":
            what = f"is blank in all of {rows}, against {self.missing_in_training:.0%} in training"
        elif self.problem == "constant":
            what = f"has only one value in {rows}, and had more in training"
        else:
            what = f"has shifted far in {rows}: its PSI against training is {self.psi:.2f}"
            if abs(self.missing - self.missing_in_training) >= _NOTABLE_MISSING:
                what += f", and {self.missing:.0%} are blank against {self.missing_in_training:.0%}"
        return f"column {self.column!r} {what}; check its source, since scores may be worse"


def compare(profile: Profile, table: Table, rows: Rows) -> list[ColumnDrift]:
    """Compare some rows of a table that has the version's columns. Each is another person's."""
    place_of_name = {column.name: place for place, column in enumerate(table.columns)}
    return [
        _compare_column(known, table.values[place_of_name[known.name]][rows])
        for known in profile.columns
    ]


def _compare_column(known: ColumnProfile, values: Values) -> ColumnDrift:
    people = len(values)
    people_in_training = sum(known.rows)
    then = np.array(known.rows)
    now = count_bands(values, known.edges, known.categories)
    missing = float(now[0] / now.sum())
    missing_then = float(then[0] / then.sum())
    psi, bands = _stability_index(then, now)

    def is_beyond_chance(share_in_training: float, times: float) -> bool:
        """Say whether so many people would hardly all fall into such a share of the rows."""
        generous_share = share_in_training + _UNSEEN_ROWS / people_in_training
        return times * -math.log(generous_share) > _LOG_ODDS_OF_CHANCE

    problem: Problem | None = None
    if people < MIN_PEOPLE:
        pass
    elif missing == 1 and is_beyond_chance(missing_then, people):
        problem = "blank"
    elif (
        known.commonest
        and _has_one_value(values)
        and is_beyond_chance(known.commonest / then[1:].sum(), (people - 1) * (1 - missing))
    ):
        problem = "constant"
    elif psi > max(LARGE_PSI, _psi_by_chance(bands, people, people_in_training)):
        problem = "shifted"
    return ColumnDrift(known.name, psi, problem, missing, missing_then)


def _has_one_value(values: Values) -> bool:
    """Say whether a column has some values that are not missing, and all are the same."""
    if isinstance(values, pd.Categorical):
        present = values.codes[values.codes >= 0]
        return len(present) > 0 and bool((present == present[0]).all())
    numbers = values[~np.isnan(values)]
    return len(numbers) > 0 and bool((numbers == numbers[0]).all())


def _stability_index(then: Rows, now: Rows) -> tuple[float, int]:
    """Return the PSI of two lists of counts, and how many bands have rows in either.

    A band that is empty on one side gets half a row there, or else the other side's share if that
    is less. So a rare band that a small batch happens to lack adds nothing.
    """
    is_used = (then + now) > 0
    expected = then[is_used] / then.sum()
    actual = now[is_used] / now.sum()
    expected = np.where(expected > 0, expected, np.minimum(0.5 / then.sum(), actual))
    actual = np.where(actual > 0, actual, np.minimum(0.5 / now.sum(), expected))
    return float(((actual - expected) * np.log(actual / expected)).sum()), len(actual)


def _psi_by_chance(bands: int, people: int, people_in_training: int) -> float:
    """Return the PSI that two samples of one population hardly ever exceed.

    It is about (1/n + 1/m) times a chi-squared variable with one degree of freedom less than there
    are bands. Such a variable, with k degrees, exceeds k + 2 sqrt(k x) + 2 x with a chance of at
    most exp(-x) (Laurent and Massart, 2000, lemma 1).
    """
    degrees = bands - 1
    bound = degrees + 2 * math.sqrt(degrees * _LOG_ODDS_OF_CHANCE) + 2 * _LOG_ODDS_OF_CHANCE
    return bound * (1 / people + 1 / people_in_training)
