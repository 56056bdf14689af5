"""Repeated rows never lift a guest over a host's floor, nor stretch one of its caps."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from loans import customers_of, loan_book
from parties import Federation, params, warnings_of

from hetero_boost import PeerError
from hetero_boost.guest import fit, matching
from hetero_boost.host import host
from hetero_boost.host.meter import UsageMeter
from hetero_boost.host.policy import UNRESTRICTED
from hetero_boost.host.repeats import fewest_people_in_sample
from hetero_boost.host.scorings import ScoringCounts
from hetero_boost.protocols.secureboost.guest import booster

PEOPLE = 60
OURS, y, THEIRS = loan_book(PEOPLE)
MOST_LOANS = 5


@pytest.fixture
def train(monkeypatch):
    """Trains against a host with these limits. `train.meter` has what the last job has spent."""
    resources = host.HostResources

    def train(limits, ours=OURS, labels=y, validation=None, **settings):
        policy = UNRESTRICTED.model_copy(update=limits)
        train.meter = UsageMeter(policy)
        own = {
            "policy": policy,
            "meter": lambda dataset: train.meter,
            "scorings": ScoringCounts(policy.max_scorings_per_id),
        }
        monkeypatch.setattr(host, "HostResources", lambda **given: resources(**given | own))
        small = {"match_by": "customer", "rounds": 1, "depth": 1, "bins": 4}
        federation = Federation(one=THEIRS[["c"]])
        train.model = federation.fit(
            ours, labels, params(**small | settings), validation=validation
        )
        return train.model

    return train


def test_the_fewest_people_in_a_sample_are_those_of_the_worst_one():
    host_rows = np.array([7, 2, 7, 4, 7, 2, 9])
    for size in range(len(host_rows) + 1):
        worst = min(len(set(sample)) for sample in itertools.combinations(host_rows, size))
        assert fewest_people_in_sample(host_rows, size) == worst


def test_min_rows_counts_people(train):
    assert train({"min_rows": PEOPLE}).summary["rows"] > 2 * PEOPLE
    with pytest.raises(PeerError, match="needs 61 matched people, not 60"):
        train({"min_rows": PEOPLE + 1})


def test_the_caps_count_people(train):
    warnings_of(train, {}, validation=(OURS, y), rounds=2)
    spent = train.meter.spent
    assert spent.nodes_per_row == pytest.approx(2 / PEOPLE)
    assert (spent.scored_rows, spent.offered_ids) == (PEOPLE, 2 * PEOPLE)
    with pytest.raises(PeerError, match="enough for 1 rounds"):
        train({"max_nodes_per_row": 1.9 / PEOPLE}, rounds=2)


def test_max_ids_bounds_the_rows_that_a_host_repeats(train, monkeypatch):
    train({"max_ids": len(OURS)})
    with pytest.raises(PeerError, match=f"at most {len(OURS) - 1} matched rows .* raise max_ids"):
        train({"max_ids": len(OURS) - 1})
    monkeypatch.setattr(matching, "_require_room_for_repeats", lambda hosts, rows: None)
    with pytest.raises(PeerError, match="too many matches"):
        train({"max_ids": len(OURS) - 1})


def test_a_host_that_was_not_told_of_repeats_refuses_them(train, monkeypatch):
    request = fit.TrainRequest
    monkeypatch.setattr(
        fit, "TrainRequest", lambda **given: replace(request(**given), repeats=False)
    )
    with pytest.raises(PeerError, match="a row is matched twice"):
        train({})


def test_repeats_do_not_raise_a_persons_gradients_above_the_noise(train, monkeypatch):
    widths = []
    quantise = booster.quantise

    def noting(*arguments):
        widths.append(arguments[-1])
        return quantise(*arguments)

    monkeypatch.setattr(booster, "quantise", noting)
    is_first = ~customers_of(OURS).duplicated()
    train({"noise": 1000.0}, OURS[is_first], y[is_first])
    train({"noise": 1000.0})
    assert widths[0] == widths[1]


def test_a_sealed_sample_must_have_enough_people_whichever_rows_it_takes(train):
    assert len(OURS) // 2 > 40
    with pytest.raises(PeerError, match=r"needs 40 rows for each tree.* of only \d+ people"):
        train({"min_rows": 40}, protocol="sealed", row_sample=0.5)


def test_no_person_may_dominate_a_sealed_loss(train):
    most = len(OURS) // MOST_LOANS
    assert most < PEOPLE
    assert len(train({"min_rows": most}, protocol="sealed").summary["loss"]) == 1
    assert train({"min_rows": most + 1}, protocol="sealed").summary["loss"] == []
    with pytest.raises(PeerError, match="training rows match, but one person has more than 1 in"):
        train({"min_rows": most + 1}, protocol="sealed", tol=0.1)

    index = pd.MultiIndex.from_product([THEIRS.index[:1], range(len(OURS))], names=OURS.index.names)
    of_one_person = OURS.set_axis(index), y.to_numpy()
    with pytest.raises(PeerError, match="validation rows match, but one person"):
        warnings_of(train, {"min_rows": 2}, validation=of_one_person, protocol="sealed", tol=0.1)


def test_each_loan_scored_under_seal_counts_against_its_person(train):
    warnings_of(train, {"max_scorings_per_id": 2}, validation=(OURS, y), protocol="sealed")
    loans_each = customers_of(OURS).value_counts()
    assert train.model.summary["assessment"]["rows"] == loans_each.clip(upper=2).sum()
