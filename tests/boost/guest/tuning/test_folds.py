"""Folds are stratified, keep customers together, and follow from the seed and the labels alone."""

import numpy as np
import pandas as pd
import pytest
from parties import people, shuffled

from hetero_boost import DataError, Guest, Params

QUICK = {"rounds": 1, "depth": 1, "bins": 6}


def folds_of(X, y, folds=4, **settings):
    return Guest().tune(X, y, Params(**QUICK, **settings), folds=folds).folds


@pytest.mark.parametrize("objective", ["binary", "multiclass"])
def test_each_fold_has_its_part_of_each_class(objective):
    X, y = people(203, objective=objective)
    counts = pd.crosstab(folds_of(X, y), y)
    assert list(counts.index) == [1, 2, 3, 4]
    assert (counts.max() - counts.min()).max() <= 1


def test_each_fold_has_its_part_of_each_decile_of_an_amount():
    X, y = people(200, objective="squared")
    assert (pd.crosstab(folds_of(X, y), pd.qcut(y, 10)) == 5).all(axis=None)


def test_each_fold_has_its_part_of_a_few_claims():
    X, _ = people(200)
    y = pd.Series([0.0] * 192 + list(np.linspace(1, 9, 8)), X.index)
    assert pd.crosstab(folds_of(X, y, objective="tweedie"), y > 0)[True].tolist() == [2] * 4


def test_a_customers_rows_stay_together_and_rare_events_are_spread():
    index = pd.MultiIndex.from_product([range(60), range(3)], names=["customer", "month"])
    X = pd.DataFrame({"a": np.arange(180.0)}, index)
    y = pd.Series(np.arange(180) % 15 == 0, index)
    folds = folds_of(X, y)
    assert (folds.groupby("customer").nunique() == 1).all()
    assert y.groupby(folds).sum().tolist() == [3] * 4
    by_month = folds_of(X, X.a % 7 / 2, folds=3, holdout_by="month")
    assert (by_month.groupby("month").nunique() == 1).all()


def test_folds_depend_on_the_seed_but_not_on_the_order_of_rows_or_on_the_columns():
    X, y = people(120)
    folds = folds_of(X, y)
    assert folds.equals(folds_of(shuffled(X), y, ignore="a"))
    assert (folds != folds_of(X, y, seed=1)).mean() > 0.5


def test_a_host_cannot_replay_the_folds_without_every_label():
    """The strata stay the same here, so a shuffle by the seed alone would give the same folds."""
    X, y = people(120, objective="squared")
    nearly = y.mask(y == y.max(), y.max() + 1)
    assert (folds_of(X, y) == folds_of(X, nearly)).mean() < 0.5


def test_rows_that_a_holdout_keeps_for_a_final_test_are_in_no_fold():
    X, y = people(200)
    trained = Guest().fit(X, y, Params(**QUICK, holdout=0.25))
    tuning = Guest().tune(X, y, Params(**QUICK, holdout=0.25), folds=2)
    assert len(tuning.folds) == trained.summary["rows"] < 200
    assert tuning.best.holdout == 0.25
    rest = tuning.folds.index
    assert tuning.trials.equals(Guest().tune(X.loc[rest], y[rest], Params(**QUICK), folds=2).trials)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1, 0], "3 customers are too few for 4 `folds`"),
        ([0, 1] * 3, "no class has as many customers as the 4 `folds`"),
        ([0] * 19 + [1], "the label 1 are in one fold"),
        ([0] * 18 + [1] * 2, "has one class, and so no auc"),
    ],
)
def test_too_few_customers_are_refused(labels, message):
    with pytest.raises(DataError, match=message):
        folds_of(pd.DataFrame({"a": range(len(labels))}), labels)
