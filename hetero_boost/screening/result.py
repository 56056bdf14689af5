"""The public `Screening`: what `Guest.screen` has found."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

_LEADING = ("party", "column", "bin", "from", "below", "categories")  # they say which row it is


@dataclass(frozen=True, repr=False)
class Screening:
    """What `Guest.screen` has found out about the parties' columns.

    Attributes
    ----------
    summary : dict
        All of the figures, as `hetero-boost screen --json` prints them.

    Examples
    --------
    >>> import pandas as pd
    >>> from hetero_boost import Guest
    >>> X = pd.DataFrame({"region": ["north"] * 4 + ["south"] * 4})
    >>> screening = Guest().screen(X, [0, 0, 1, 1, 0, 0, 0, 1])
    >>> screening.summary["labels"]["matched"]
    {'rows': 8, 'event_rate': 0.375}
    """

    summary: dict[str, Any]

    @property
    def columns(self) -> pd.DataFrame:
        """A row for each column of each party, with its figures. It is empty without labels."""
        return _flat_frame(
            [
                {key: value for key, value in column.items() if key != "bins"}
                for column in self.summary["columns"]
            ]
        )

    @property
    def bins(self) -> pd.DataFrame:
        """A row for each bin of each column, with its figures. It is empty without labels."""
        return _flat_frame(
            [
                {"party": column["party"], "column": column["column"], **entry}
                for column in self.summary["columns"]
                for entry in column["bins"]
            ]
        )

    def __repr__(self) -> str:
        summary = self.summary
        if "labels" not in summary:
            counts = [f"{host['common']:,} at {name}" for name, host in summary["hosts"].items()]
            return f"<Screening: of {summary['ids']:,} ids, {', '.join(counts)}>"
        return f"<Screening: {summary['rows']:,} matched rows, {len(summary['columns']):,} columns>"


def _flat_frame(records: list[dict[str, Any]]) -> pd.DataFrame:
    """Make a table in which a figure by class has a column for each, as `iv_by_class.gold`."""
    frame = pd.json_normalize(records)
    as_numbers = {name: float for name in ("iv", "psi") if name in frame}  # None becomes NaN
    leading = [name for name in _LEADING if name in frame]
    others = [name for name in frame if name not in leading]
    return frame[[*leading, *others]].astype(as_numbers)
