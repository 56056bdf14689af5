"""Made-up tables that strain fixed-point arithmetic: rare positives, heavy tails, many rows.

Each has the form that `accuracy.read` gives. Both parties' columns bear on the label.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit

Table = tuple[str, pd.DataFrame, pd.DataFrame, pd.Series]

COLUMNS = 10


def rare(rows: int = 40_000) -> Table:
    """Exactly 0.5% of the rows are positive."""
    draw, x, signal = _columns(rows)
    risk = 2 * signal + draw.logistic(size=rows)
    return _table("binary", x, (risk > np.quantile(risk, 0.995)).astype(int))


def amounts(rows: int = 8000) -> Table:
    """Log-normal amounts, of which the largest are hundreds of times the median."""
    draw, x, signal = _columns(rows)
    return _table("squared", x, 1000 * np.exp(1.25 * signal + draw.normal(0, 0.75, rows)))


def claims(rows: int = 8000) -> Table:
    """Insurance claims: most rows have none, and the rest a log-normal amount."""
    draw, x, signal = _columns(rows)
    count = draw.poisson(0.2 * np.exp(0.8 * signal))
    return _table("tweedie", x, count * 1000 * np.exp(0.4 * signal + draw.normal(size=rows)))


def million(rows: int = 1_111_112) -> Table:
    """So many rows that a million are left when a tenth is held out."""
    draw, x, signal = _columns(rows)
    return _table("binary", x, (draw.random(rows) < expit(2 * signal - 2)).astype(int))


TABLES: dict[str, Callable[[], Table]] = {"rare": rare, "amounts": amounts, "claims": claims}


def _columns(rows: int) -> tuple[np.random.Generator, np.ndarray, np.ndarray]:
    """Return a generator, normal columns, and a function of them with mean 0 and variance 1."""
    draw = np.random.default_rng(0)
    x = draw.normal(size=(rows, COLUMNS))
    linear = x[:, :6] @ [1, -1, 0.7, 0.7, -0.4, 0.4]
    signal = linear + 0.5 * x[:, 0] * x[:, 3] + np.abs(x[:, 7])
    return draw, x, (signal - signal.mean()) / signal.std()


def _table(objective: str, x: np.ndarray, y: np.ndarray) -> Table:
    table = pd.DataFrame(x).add_prefix("x").rename_axis("id")
    return objective, table.iloc[:, ::2], table.iloc[:, 1::2], pd.Series(y, table.index)
