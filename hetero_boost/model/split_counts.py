"""The feature importance of a sealed model, which is a count of splits. Nobody knows a gain."""

from typing import TYPE_CHECKING

from hetero_boost.model.summary import ColumnImportance
from hetero_boost.sealed_trees import HOST_SPLIT, count_splits

if TYPE_CHECKING:  # which imports this module
    from hetero_boost.model.model import Model


def importance_by_splits(model: "Model") -> list[ColumnImportance]:
    """Return an entry for each column that has a split, with the most used first.

    The guest is not told which of its columns the host splits on. They have one entry, HOST.*.
    """
    [host] = model.hosts
    counts = {("guest", name): splits for name, splits in model.share.split_counts().items()}
    counts[host.name, f"{host.name}.*"] = count_splits(model.share.sealed_rounds, HOST_SPLIT)
    entries = [
        ColumnImportance(party=party, column=column, gain=None, splits=splits)
        for (party, column), splits in counts.items()
        if splits
    ]
    return sorted(entries, key=lambda entry: -entry.splits)
