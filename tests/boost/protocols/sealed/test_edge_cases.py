"""Odd tables and settings give the scores of plain boosting on the joined table, or are refused."""

import numpy as np
import pandas as pd
import pytest
from parties import Federation, params, people, raw

from hetero_boost import DataError, Guest, TooFewMatches
from hetero_boost.params import MAX_BINS

X, y = people(200, objective="squared", missing=0)
X = X.drop(columns="d")  # plain boosting may group categories, which the sealed protocol does not
AMOUNTS = np.exp(y / 2)
CLASSES = (y > 0.5).astype(int)
ONES = pd.Series(1.0, X.index)
MANY_ZEROS = pd.Series(np.arange(len(X)) % 3, X.index)
OWN = ["a", "b"]

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::UserWarning")


def small(**settings):
    return params(**{"rounds": 1, "depth": 1, "bins": 4, "objective": "squared"} | settings)


def with_first(values, first):
    return values.mask(values.index == values.index[0], first)


def sealed_job(labels, own=OWN, weight=None, **settings):
    """Return the model, and the raw scores of the rows that it was trained on."""
    table = X.loc[labels.index]
    federation = Federation(one=table.drop(columns=own))
    model = federation.fit(table[own], labels, small(protocol="sealed", **settings), weight=weight)
    return model, raw(federation.predict(model, table[own], raw=True))


def plain_scores(labels, weight=None, **settings):
    table = X.loc[labels.index]
    model = Guest().fit(table, labels, small(**settings), weight=weight)
    return raw(Guest().predict(model, table, raw=True))


def shapes(model):
    return [tree.nodes for round in model.share.sealed_rounds for tree in round.trees]


@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        pytest.param(y[:2], {"depth": 2}, id="two rows"),
        pytest.param(y, {"bins": 2}, id="the fewest bins"),
        pytest.param(y, {"learning_rate": 1, "l2": 0}, id="whole steps"),
        pytest.param(y * 1e30, {}, id="huge labels"),
        pytest.param(y * 1e-90, {}, id="tiny labels"),
        pytest.param(y + 1e9, {}, id="labels far from zero"),
        pytest.param(y, {"weight": ONES * 1e30}, id="huge weights"),
        pytest.param(y, {"weight": ONES * 1e-30}, id="tiny weights"),
        pytest.param(y, {"weight": with_first(ONES, 1e3)}, id="one heavy row"),
        pytest.param(
            with_first(y, 1e9), {"weight": MANY_ZEROS}, id="zero weights, one an outlier's"
        ),
        pytest.param(y, {"l2": 1e300}, id="a huge penalty"),
    ],
)
def test_amounts_get_the_scores_of_plain_boosting(labels, settings):
    _, scores = sealed_job(labels, **settings)
    spread = labels[1:].std() if len(labels) > 2 else 1
    assert np.abs(scores - plain_scores(labels, **settings)).max() < 2e-3 * spread


def test_the_most_bins_give_the_scores_of_plain_boosting():
    table = pd.DataFrame({"c": np.arange(2.0 * MAX_BINS)})
    labels = (table.c >= 2 * MAX_BINS - 2).astype(float)  # only the last cut parts them
    federation = Federation(one=table)
    settings = small(protocol="sealed", bins=MAX_BINS, learning_rate=1, l2=0)
    model = federation.fit(table[[]], labels, settings)
    scores = raw(federation.predict(model, table[[]], raw=True))
    assert scores[:, 0] == pytest.approx(labels.to_numpy(), abs=1e-3)


@pytest.mark.parametrize("own", [[], list(X.columns)], ids=["guest", "host"])
def test_a_party_may_have_no_columns(own):
    _, scores = sealed_job(y, own)
    assert scores == pytest.approx(plain_scores(y), abs=1e-3)


def test_a_round_of_a_guest_with_no_columns_is_a_single_leaf():
    model, scores = sealed_job(y, [], rounds=2, guest_rounds=1)
    assert shapes(model) == [".", "h.."]
    assert scores == pytest.approx(plain_scores(y), abs=1e-3)


@pytest.mark.parametrize("setting", ["min_gain", "min_child_weight"])
def test_a_rule_that_no_split_can_meet_gives_single_leaves(setting):
    model, scores = sealed_job(CLASSES, objective="binary", **{setting: 1e300})
    assert shapes(model) == ["."]
    assert scores == pytest.approx(model.start_scores[0], abs=0.06)


@pytest.mark.parametrize("objective", ["squared", "poisson"])
def test_constant_labels_are_predicted(objective):
    _, scores = sealed_job(3.1 * ONES, objective=objective)
    expected = 3.1 if objective == "squared" else np.log(3.1)
    assert scores == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("factor", [1e-9, 1e30])
def test_tweedies_amounts_may_be_in_any_unit(factor):
    settings = {"objective": "tweedie", "l2": 0, "min_child_weight": 0}
    _, scores = sealed_job(AMOUNTS * factor, **settings)
    assert scores == pytest.approx(plain_scores(AMOUNTS * factor, **settings), abs=0.01)


def test_the_score_of_an_amount_beyond_the_grid_stops_near_its_end():
    """A gradient that went on pushing there would carry the score past its label, without end."""
    is_large = X.c > X.c.quantile(0.75)
    weight = ONES.mask(is_large, 1e-5)
    settings = {"objective": "tweedie", "learning_rate": 1, "rounds": 7}
    settings |= {"l2": 0, "min_child_weight": 0}
    model, scores = sealed_job(ONES.mask(is_large, 3e4), weight=weight, **settings)
    assert 7.5 < scores.max() - model.start_scores[0] < 10


@pytest.mark.parametrize(
    ("objective", "problem"),
    [
        ("squared", "outliers"),
        ("huber", "huber_delta"),
        ("poisson", "outliers"),
        ("tweedie", "outliers"),
    ],
)
def test_an_outlier_that_would_drown_all_other_amounts_is_refused(objective, problem):
    with pytest.raises(DataError, match=problem) as refused:
        sealed_job(with_first(AMOUNTS, 1e9), objective=objective)
    assert not any(character.isdigit() for character in refused.value.shared)


@pytest.mark.parametrize("objective", ["squared", "tweedie"])
def test_amounts_with_a_heavy_tail_and_many_zeros_are_taken(objective):
    labels = np.exp(y).mask(X.b > -1, 0)
    assert labels.max() > 30 * labels.mean()
    model, _ = sealed_job(labels, objective=objective)
    assert shapes(model) != ["."]


def test_a_weight_that_would_drown_all_others_is_refused():
    with pytest.raises(DataError, match="largest weight"):
        sealed_job(y, weight=with_first(ONES, 1e9))


@pytest.fixture(scope="module")
def trained():
    federation = Federation(one=X.drop(columns=OWN))
    model = federation.fit(X[OWN], y, small(protocol="sealed", depth=3))
    return federation, model, raw(federation.predict(model, X[OWN], raw=True))


def test_a_warm_start_refuses_labels_in_other_units(trained):
    federation, model, _ = trained
    with pytest.raises(DataError, match="too far from those"):
        federation.fit(X[OWN], y * 1e6, small(protocol="sealed"), warm_start=model)


def test_an_outlier_among_the_validation_rows_stops_nothing():
    federation = Federation(one=X.drop(columns=OWN))
    validation = X[OWN][:50], with_first(y[:50], 1e9)
    model = federation.fit(X[OWN][50:], y[50:], small(protocol="sealed"), validation=validation)
    assert model.summary["metrics"]["validation"]["rmse"][-1] == pytest.approx(1e9 / 50**0.5)


def test_a_table_with_no_matched_row_is_refused(trained):
    federation, model, _ = trained
    with pytest.raises(TooFewMatches):
        federation.predict(model, X[OWN].set_axis("other " + X.index))


def test_repeated_ids_are_each_scored_with_their_own_cells_and_unknown_ones_not_at_all(trained):
    federation, model, scores = trained
    rows = [7, 3, 7, 150, 7, 3]
    table = X[OWN].iloc[rows].copy()
    table.iloc[4] = -9 * table.iloc[4]
    table = pd.concat([table, X[OWN][:1].set_axis(["unknown"])]).rename_axis("id")
    expected = scores[rows]
    expected[4] = raw(federation.predict(model, table.iloc[[4]], raw=True))
    found = raw(federation.predict(model, table, raw=True))
    np.testing.assert_array_equal(found, [*expected, [np.nan]])
