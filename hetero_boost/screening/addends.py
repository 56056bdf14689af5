"""What screening adds up in each bin, and the figures that it reads from those sums.

An addend is one number for each row, such as 1 for an event and 0 otherwise. Every party's columns
get the same addends, so a column has the same figures at the guest and at a host.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.data.labels import Label
from hetero_boost.errors import DataError, quote_first
from hetero_boost.screening.statistics import divergence, eta_squared

Figures = dict[str, Any]


@dataclass(frozen=True)
class LabelFigures:
    """What one column's bins say about the labels."""

    rows: Floats  # [bin]
    of_column: Figures
    of_bins: list[Figures]


class Addends(Protocol):
    """The addends for the matched rows' labels."""

    @property
    def count(self) -> int:
        """How many addends there are. Only the first may be negative."""

    def addend(self, number: int) -> Floats:
        """Return one addend, [row]."""

    def figures(self, sums: Floats, *, noisy: bool) -> LabelFigures:
        """Read one column's figures from its sums, [addend, bin], which a host may make `noisy`."""


def addends_for(y: Floats, weight: Floats, classes: Sequence[Label], *, binary: bool) -> Addends:
    """Return the addends for these labels. Without `classes`, the labels are amounts."""
    if classes:
        return ClassAddends(y, weight, classes, binary=binary)
    return AmountAddends(y, weight)


class ClassAddends:
    """An addend for each class: a row's weight if it is of that class, and otherwise zero.

    A class that no matched row has is left out. If rows have weights, a last addend counts them.
    """

    def __init__(
        self, y: Floats, weight: Floats, classes: Sequence[Label], *, binary: bool
    ) -> None:
        present, self._class_of_row = np.unique(y.astype(np.intp), return_inverse=True)
        classes = [classes[place] for place in present]
        if len(classes) == 1:
            raise DataError(
                f"the matched rows have only one class, {quote_first(classes)}; two are needed"
            )
        self._weight = weight
        self._names = [str(label) for label in classes]
        self._binary = binary
        self._weighted = bool((weight != 1).any())
        self._row_weight = float(weight.mean())
        self.count = len(classes) + 1 if self._weighted else len(classes)
        totals = np.bincount(self._class_of_row, weight)
        weightless = [label for label, total in zip(classes, totals, strict=True) if total == 0]
        if weightless:
            raise DataError(f"every matched row of class {quote_first(weightless)} has weight zero")
        self._class_shares = totals / totals.sum()

    def addend(self, number: int) -> Floats:
        if number == len(self._names):
            return np.ones(len(self._weight))
        return np.where(self._class_of_row == number, self._weight, 0)

    def figures(self, sums: Floats, *, noisy: bool) -> LabelFigures:
        if self._weighted:
            by_class = sums[:-1]
            if noisy:
                by_class = np.array([_without_traces(own, self._row_weight) for own in by_class])
            rows = as_counts(sums[-1])
        else:
            by_class = np.array([as_counts(own) for own in sums])
            rows = by_class.sum(axis=0)
        if self._binary:
            of_column, of_bins = self._of_two_classes(by_class)
        else:
            of_column, of_bins = self._of_several_classes(by_class)
        if self._weighted:
            for figures, weight in zip(of_bins, by_class.sum(axis=0).tolist(), strict=True):
                figures["weight"] = weight
        return LabelFigures(rows, of_column, of_bins)

    def _of_two_classes(self, by_class: Floats) -> tuple[Figures, list[Figures]]:
        """Return the information value, and each bin's events, event rate and WoE."""
        others, events = by_class
        value, evidence = divergence(events, others, self._row_weight)
        of_bins = [
            {
                "events": float(events[place]) if self._weighted else int(events[place]),
                "event_rate": _ratio(events[place], events[place] + others[place]),
                "woe": float(evidence[place]),
            }
            for place in range(len(events))
        ]
        return {"iv": value}, of_bins

    def _of_several_classes(self, by_class: Floats) -> tuple[Figures, list[Figures]]:
        """Set each class against the rest.

        The column's information value is the classes' mean, weighted by their shares of the rows.
        A rare class has a high one by chance alone.
        """
        values = {}
        totals = by_class.sum(axis=0)
        of_bins: list[Figures] = [{"class_shares": {}, "woe_by_class": {}} for _ in totals]
        for name, own in zip(self._names, by_class, strict=True):
            values[name], evidence = divergence(own, totals - own, self._row_weight)
            for place, figures in enumerate(of_bins):
                figures["class_shares"][name] = _ratio(own[place], totals[place])
                figures["woe_by_class"][name] = float(evidence[place])
        mean = float(self._class_shares @ np.array(list(values.values())))
        return {"iv": mean, "iv_by_class": values}, of_bins


class AmountAddends:
    """The weighted labels less their mean, then ones, and then any weights."""

    def __init__(self, y: Floats, weight: Floats) -> None:
        weighed = y[weight > 0]
        if len(weighed) == 0:
            raise DataError("every matched row has weight zero")
        self._mean = float(np.average(y, weights=weight))
        self._total_squares = float((weight * (y - self._mean) ** 2).sum())
        if weighed.min() == weighed.max() or self._total_squares == 0:
            raise DataError("every matched row has the same label")
        self._weighted = bool((weight != 1).any())
        self._row_weight = float(weight.mean())
        # Without the mean, rounding to integers costs nothing however far from zero the labels lie.
        self._addends = [weight * (y - self._mean), np.ones(len(y))]
        if self._weighted:
            self._addends.append(weight)
        self.count = len(self._addends)

    def addend(self, number: int) -> Floats:
        return self._addends[number]

    def figures(self, sums: Floats, *, noisy: bool) -> LabelFigures:
        deviations = sums[0]
        rows = as_counts(sums[1])
        weights = sums[2] if self._weighted else rows
        if noisy:
            weights = _without_traces(weights, self._row_weight)
        of_bins: list[Figures] = []
        for deviation, weight in zip(deviations.tolist(), weights.tolist(), strict=True):
            figures = {"mean": self._mean + deviation / weight if weight > 0 else None}
            if self._weighted:
                figures["weight"] = weight
            of_bins.append(figures)
        explained = eta_squared(weights, deviations, self._total_squares)
        return LabelFigures(rows, {"iv": None, "eta_squared": explained}, of_bins)


def describe_labels(
    y: Floats, weight: Floats, classes: Sequence[Label], *, binary: bool
) -> Figures:
    """Return the number of some rows, with their event rate, class shares or mean label."""
    figures: Figures = {"rows": len(y)}
    total = weight.sum()
    if not classes:
        figures["mean"] = _ratio((weight * y).sum(), total)
        return figures
    shares = [_ratio(own, total) for own in np.bincount(y.astype(np.intp), weight, len(classes))]
    if binary:
        figures["event_rate"] = shares[1]
    else:
        figures["class_shares"] = dict(zip(map(str, classes), shares, strict=True))
    return figures


def as_counts(sums: Floats) -> Floats:
    """Return some rows' sums of ones, [bin], as counts. Only a host's noise makes them others."""
    counts = np.rint(sums).clip(min=0)
    counts[sums.argmax()] = max(counts.max(), 1)  # the rows are somewhere
    return counts


def _without_traces(sums: Floats, row_weight: float) -> Floats:
    """Empty each bin, but the heaviest, that has under half a row's weight: that is noise."""
    return np.where((sums >= row_weight / 2) | (sums == sums.max()), sums, 0)


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole > 0 else None
