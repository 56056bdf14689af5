"""A table whose labels depend on a column of offsets, for the tests of `Params.offset`."""

import numpy as np
import pandas as pd


def rated(objective, rows=400, seed=0, shift=0.0):
    """Return the columns a, b, c and the offset `start`, with labels for an objective.

    The first three have so few values that we and XGBoost bin them alike. The labels' raw scores
    are `shift` above what the columns account for.
    """
    draw = np.random.default_rng(seed)
    index = pd.Index([f"p{seed}-{n}" for n in range(rows)], name="id")
    X = pd.DataFrame(draw.integers(-2, 3, (rows, 3)).astype(float), index, list("abc"))
    X["start"] = draw.normal(0, 0.7, rows)
    effect = 0.3 * X.a - 0.4 * X.c + 0.3 * (X.b > 0) - 0.35 + shift
    if objective == "binary":
        X["start"] *= 2
        y = draw.random(rows) < 1 / (1 + np.exp(-X.start - 2 * effect))
    elif objective in ("poisson", "tweedie"):
        y = draw.poisson(np.exp(X.start + effect))
    else:
        X["start"] *= 4
        y = X.start + effect + draw.normal(0, 0.3, rows)
    return X, pd.Series(y, index, name="y").astype(float)
