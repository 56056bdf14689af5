"""Makes up a guest for a host's table, so that a host can audit its policy alone.

The guest has a few random columns. Its labels follow those and all of the host's columns, so that
the host wins splits as it would with a guest to whom its data is worth paying for.
"""

import numpy as np
import pandas as pd

from hetero_boost.arrays import Floats
from hetero_boost.data.columns import choose_columns
from hetero_boost.data.table import Values, read_columns
from hetero_boost.host.snapshot import Snapshot

GUEST_COLUMNS = 5
# The standard deviations of each party's part of the log odds.
_HOST_SIGNAL = 1.5
_GUEST_SIGNAL = 1.0


def made_up_guest(
    host: Snapshot, most_rows: int, seed: int
) -> tuple[pd.DataFrame, "pd.Series[int]"]:
    """Return a guest's table and its labels of two classes, for some of a host's people."""
    draw = np.random.default_rng(seed)
    frame, _ = host.frame_to_screen()
    rows = draw.permutation(host.ids.rows_in_id_order)[:most_rows]
    table = read_columns(frame.take(rows), choose_columns(frame, host.rules))
    of_host = np.zeros(len(rows))
    for place in range(len(table.columns)):
        of_host += draw.normal() * _effect(table.values[place], draw)

    cells = draw.normal(size=(len(rows), GUEST_COLUMNS))
    of_guest = cells @ draw.normal(size=GUEST_COLUMNS)
    log_odds = _HOST_SIGNAL * _standardised(of_host) + _GUEST_SIGNAL * _standardised(of_guest)
    labels = (draw.logistic(size=len(rows)) < log_odds).astype(int)
    index = frame.index[rows]
    names = [f"made_up_{number}" for number in range(GUEST_COLUMNS)]
    return pd.DataFrame(cells, index, names), pd.Series(labels, index, name="made_up_label")


def _effect(values: Values, draw: np.random.Generator) -> Floats:
    """Return a column's effect on each row: its rank, or a random amount for each category."""
    if isinstance(values, pd.Categorical):
        return _standardised(draw.normal(size=len(values.categories) + 1)[values.codes])
    return _standardised(np.asarray(pd.Series(values).rank(na_option="bottom"), np.float64))


def _standardised(numbers: Floats) -> Floats:
    return np.asarray((numbers - numbers.mean()) / (numbers.std() or 1))
