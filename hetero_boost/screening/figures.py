"""One column's entry in the summary of a screening, from the sums of its bins."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.data.kinds import Kind
from hetero_boost.screening.addends import Addends, Figures, as_counts
from hetero_boost.screening.statistics import divergence
from hetero_boost.tree.binning import FIRST_VALUE_BIN, MISSING_BIN, BinContents

_SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class ScreenedColumn:
    """What the guest knows of one column, of its own or of a host's, beside its sums.

    Attributes:
        column: Its name at the guest, or HOST.N.
        name: Its name at its party, if the guest may know it.
        contents: What the bins hold. None for a host's column.
        noisy: Its host adds noise to the sums.
    """

    party: str
    column: str
    name: str | None
    kind: Kind
    contents: BinContents | None = None
    noisy: bool = False


def column_figures(
    column: ScreenedColumn, addends: Addends, sums: Floats, later_rows: Floats | None
) -> Figures:
    """Return a column's figures, with those of each bin that has rows in either period.

    `sums` is [addend, bin] in the first period, and `later_rows` is [bin] in any second. That may
    have one more bin, for values that fit none of the first period's.
    """
    first_bins = sums.shape[1]
    if later_rows is not None:
        later_rows = as_counts(later_rows)
        sums = np.pad(sums, [(0, 0), (0, len(later_rows) - first_bins)])
    labels = addends.figures(sums, noisy=column.noisy)

    bins = []
    for number, rows in enumerate(labels.rows.tolist()):
        entry: Figures = {"bin": number, "missing": number == MISSING_BIN}
        if column.contents is not None and FIRST_VALUE_BIN <= number < first_bins:
            entry |= _what_it_holds(column.kind, column.contents, number - FIRST_VALUE_BIN)
        entry["rows"] = int(rows)
        entry |= labels.of_bins[number]
        if later_rows is not None:
            entry["new"] = number >= first_bins
            entry["compare_rows"] = int(later_rows[number])
        if rows or entry.get("compare_rows"):
            bins.append(entry)
    return {
        "party": column.party,
        "column": column.column,
        "name": column.name,
        "kind": column.kind,
        **labels.of_column,
        "missing": float(labels.rows[MISSING_BIN] / labels.rows.sum()),
        "psi": None if later_rows is None else divergence(later_rows, labels.rows)[0],
        "noisy": column.noisy,
        "bins": bins,
    }


def _what_it_holds(kind: Kind, contents: BinContents, place: int) -> Figures:
    """Return a value bin's categories, or its range: `from` <= value < `below`.

    The first range has no lower end, and the last has no upper one.
    """
    if kind == "category":
        return {"categories": contents[place]}
    edges = cast(list[float], contents)
    return {
        "from": _shown(kind, edges[place]) if place > 0 else None,
        "below": _shown(kind, edges[place + 1]) if place + 1 < len(edges) else None,
    }


def _shown(kind: Kind, edge: float) -> float | str:
    """Return a bin's edge as the shortest decimal that is the same float32, or as an ISO date."""
    if kind == "date":
        moment = np.datetime64(round(edge * _SECONDS_PER_DAY), "s")
        return str(moment).removesuffix("T00:00:00")
    return float(str(np.float32(edge)))
