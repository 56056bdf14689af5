"""The joined halves of a sealed model, against what XGBoost predicts from their export."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from parties import one_host, params, people, raw

from hetero_boost import DataError
from hetero_boost.model.xgboost import XGBoostExport

SEALED = {"protocol": "sealed", "depth": 2, "bins": 8}


def exported(model, host_share):
    document = XGBoostExport(model, {"one": host_share}).document()
    return xgboost.Booster(model_file=bytearray(json.dumps(document).encode()))


@pytest.mark.parametrize(
    ("objective", "rounds", "scale"), [("multiclass", 1, 1), ("squared", 3, 1000)]
)
def test_xgboost_gives_the_scores_of_a_joint_prediction(objective, rounds, scale):
    X, y = people(objective=objective, missing=0.2)
    if objective == "squared":  # so that the first splits are on categories and on gaps
        y = scale * (y + 9 * (X.d == "Bree") + 6 * X.a.isna())
    ours, federation = one_host(X)
    model = federation.fit(ours, y, params(objective=objective, rounds=rounds, **SEALED))
    host_share = federation.share("one", model).share
    assert model.share.splits and host_share.splits
    if objective == "squared":
        assert any(split.categories for split in host_share.splits)
        assert any(split.threshold is None for split in model.share.splits)

    booster = exported(model, host_share)
    matrix = xgboost.DMatrix(X.assign(d=pd.Categorical(X.d)), enable_categorical=True)
    expected = raw(federation.predict(model, ours, raw=True)).squeeze()
    margins = booster.predict(matrix, output_margin=True)
    np.testing.assert_allclose(margins, expected, atol=1e-5 * scale)
    # With the covers that stand in, XGBoost's contributions still add up to the score.
    contributions = booster.predict(matrix, pred_contribs=True)
    np.testing.assert_allclose(contributions.sum(axis=-1), expected, atol=1e-4 * scale)


def test_an_export_refuses_no_half_and_the_half_of_another_model():
    X, y = people(60)
    ours, federation = one_host(X)
    settings = params(**SEALED | {"rounds": 1, "depth": 1})
    model = federation.fit(ours, y, settings)
    twin = federation.fit(ours, y, settings)
    for shares in ({}, {"one": federation.share("one", twin).share}):
        with pytest.raises(DataError, match="not the other half"):
            XGBoostExport(model, shares)
