"""The warnings about offsets come when they should, and only then."""

import re

import numpy as np
import pandas as pd
import pytest
from offsets import rated
from parties import Federation, params, warnings_of

from hetero_boost import Guest, Params
from hetero_boost.guest.plan import make_plan

DRAW = np.random.default_rng(0)
YEARS = np.minimum(DRAW.uniform(0.02, 1.4, 3000), 1)
MONTHS = np.ceil(12 * YEARS)
CLAIMS = DRAW.poisson(0.2 * YEARS)


def doubts(offsets, y, **settings):
    X = pd.DataFrame({"a": np.arange(len(y)) % 5, "start": offsets})
    return warnings_of(
        make_plan, X, y, Params(**{"objective": "poisson", "offset": "start"} | settings)
    )


@pytest.mark.parametrize("exposure", [YEARS, MONTHS, 52 * YEARS], ids=["years", "months", "weeks"])
def test_an_exposure_is_warned_of_and_its_logarithm_is_not(exposure):
    assert "needs its natural logarithm" in doubts(exposure, CLAIMS)
    assert doubts(np.log(exposure), CLAIMS) == ""


def test_logarithms_that_look_like_years_are_not_warned_of():
    assert doubts(YEARS, np.random.default_rng(1).poisson(0.2 * np.exp(YEARS))) == ""


def test_a_logarithm_that_the_labels_hardly_follow_is_not_taken_for_an_exposure():
    assert doubts(np.log(365 * YEARS), np.random.default_rng(1).poisson(1, len(YEARS))) == ""


@pytest.mark.parametrize(("objective", "rounds"), [("poisson", 5), ("tweedie", 2)])
def test_too_few_rounds_for_the_base_rate_are_warned_of_with_the_right_figures(objective, rounds):
    settings = {"objective": objective, "rounds": rounds}
    warning = doubts(np.log(YEARS), CLAIMS, **settings)
    times, shift = map(float, re.search(r"about (\S+) times.*Add (\S+) to", warning).groups())

    X = pd.DataFrame({"a": np.arange(len(YEARS)) % 5, "start": np.log(YEARS)})
    with pytest.warns(UserWarning, match="too few"):
        model = Guest().fit(X, CLAIMS, Params(offset="start", **settings))
    assert Guest().predict(model, X).prediction.sum() / CLAIMS.sum() == pytest.approx(times, 0.05)
    assert shift == pytest.approx(np.log(0.2), abs=0.1)
    assert doubts(np.log(YEARS) + shift, CLAIMS, **settings) == ""


def test_a_scorecard_that_knows_the_labels_is_a_leak():
    X, y = rated("binary")
    assert doubts(X.start.to_numpy(), y.to_numpy(), objective="binary") == ""
    assert "may be a leak" in doubts(8 * y.to_numpy() - 4, y.to_numpy(), objective="binary")


def test_a_column_that_holds_what_the_offset_leaves_is_a_leak_at_either_party():
    X, y = rated("squared")
    left = (y - X.start).to_frame("left")
    settings = params(objective="squared", offset="start", protocol="lattice", bins=32)
    assert warnings_of(make_plan, X, y, settings) == ""
    assert "column 'left' alone" in warnings_of(make_plan, X.join(left), y, settings)
    assert "column one.0 alone" in warnings_of(Federation(one=left).fit, X, y, settings)


def test_an_offset_that_leaves_nothing_to_learn_is_named():
    X, _ = rated("squared")
    warning = warnings_of(Guest().fit, X, X.start, params(offset="start"))
    assert re.search("learned nothing.*offset 'start' leaves anything to learn", warning)


def test_points_and_probabilities_are_warned_of_and_log_odds_are_not():
    log_odds = DRAW.normal(-2, 1, 3000)
    chances = 1 / (1 + np.exp(-log_odds))
    y = DRAW.random(3000) < chances
    assert "looks like points" in doubts(600 - 29 * log_odds, y, objective="binary")
    assert "looks like probabilities" in doubts(chances, y, objective="binary")
    assert doubts(log_odds, y, objective="binary") == ""
