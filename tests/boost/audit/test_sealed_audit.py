"""A sealed job gives the guest nothing in training, and more with each score that it may choose."""

import numpy as np
import pandas as pd
import pytest
from parties import params

from hetero_boost.audit.learn_cells import choose_probes
from hetero_boost.audit.modes import audit_sealed
from hetero_boost.audit.sealed_attacks import attack_sealed
from hetero_boost.audit.sealed_views import host_partitions, reach_in_trees
from hetero_boost.audit.settings import Defences
from hetero_boost.audit.trial import SealedTrial, match_parties, run_sealed_trial
from hetero_boost.data.table import read_columns
from hetero_boost.errors import Refusal
from hetero_boost.guest.plan import make_plan
from hetero_boost.host.policy import UNRESTRICTED
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.params import HostRules
from hetero_boost.sealed_trees import HOST_SPLIT, SealedRound, SealedTree
from hetero_boost.share import Column, Share, Split


def tables(rules=None, **settings):
    """The guest's column says which of the host's two columns matters to a row's label."""
    draw = np.random.default_rng(0)
    X = pd.DataFrame(draw.integers(2, size=(600, 3)), columns=["switch", "b", "c"])
    X = X.rename_axis("id")
    y = np.where(X.switch, 10 + 3 * X.b, X.c)
    settings = params(objective="squared", rounds=1, depth=2, bins=4, holdout=0.3, **settings)
    host = Snapshot(X[["b", "c"]], rules or HostRules(), b"key")
    return make_plan(X[["switch"]], y, settings), {"lab": host}


@pytest.fixture(scope="module")
def rows():
    return audit_sealed(*tables(), Defences(known_ids=100), 1)


def test_training_shows_the_guest_no_cell(rows):
    baseline, sealed = rows
    assert sealed["cells"] == baseline["cells"]
    learned = sealed["learned_cells"]
    assert learned["training"] == pytest.approx(learned["own_columns"], abs=0.02)


def test_chosen_scores_give_away_the_column_that_a_rows_own_score_does_not(rows):
    learned = rows[1]["learned_cells"]
    assert (learned["known_ids"], learned["scorings"]) == (100, 2)
    assert learned["one_score"] == pytest.approx(0.75, abs=0.06)  # one column, and chance
    assert learned["chosen_scores"] == 1


def test_the_host_guesses_labels_no_better_in_the_job_than_outside_it():
    draw = np.random.default_rng(0)
    X = pd.DataFrame(draw.random((900, 6))).add_prefix("x").rename_axis("id")
    y = (X.x1 > 0.5) ^ (draw.random(len(X)) < 0.1)
    plan = make_plan(X[["x0"]], y, params(rounds=1, depth=1, bins=4, holdout=0.5))
    host = Snapshot(X.drop(columns="x0"), HostRules(), b"key")
    _, sealed = audit_sealed(plan, {"lab": host}, Defences(known_ids=5), 1)
    for rows in ("labels", "labels_outside"):
        assert sealed[rows]["balanced_accuracy"] == pytest.approx(0.9, abs=0.04)


def test_the_cap_binds_the_attack_and_its_scores_must_be_those_that_the_job_opened():
    plan, hosts = tables(protocol="sealed")
    parties = match_parties(plan, hosts)
    sealed = run_sealed_trial(parties, plan.params, UNRESTRICTED, 1, [])
    learned = attack_sealed(parties, sealed, Defences(max_scorings_per_id=1)).learned_cells
    assert learned.scorings == 1
    assert learned.chosen_scores < 0.95

    other = SealedTrial(sealed.trial, sealed.host_share, sealed.opened_scores + 1e-5)
    with pytest.raises(AssertionError, match="not those that the sealed job opened"):
        attack_sealed(parties, other, Defences())


def test_the_auditor_gets_the_hosts_own_refusal():
    with pytest.raises(Refusal, match="monotone"):
        audit_sealed(*tables(HostRules(monotone={"b": 1})), Defences(), 1)


def test_a_row_may_reach_both_sides_of_the_other_partys_split():
    tree = SealedTree(nodes="hg.h...", leaves=[0] * 4)
    splits = [Split(round=0, column=0, missing_left=False, threshold=cut) for cut in (3, 2)]
    columns = [Column(name="x", kind="number")]
    sealed = SealedRound(id="0" * 32, joint=True, trees=[tree])
    share = Share(columns=columns, splits=splits, sealed=[sealed])
    table = read_columns(pd.DataFrame({"x": [1, 2, 3]}), columns)

    [reach] = reach_in_trees(share, table, HOST_SPLIT)
    assert reach.leaves.T.tolist() == [[0, 1, 1, 0], [0, 1, 0, 1], [1, 0, 0, 0]]
    [levels] = host_partitions(share, table).values()
    assert [len(set(groups)) for groups in levels] == [2, 2, 3]


def test_probes_are_far_apart_and_none_repeats_another():
    leaves_of_row = [[1, 0, 0, 0], [1, 1, 1, 0], [1, 1, 1, 0], [0, 0, 0, 1]]
    assert choose_probes(np.array(leaves_of_row, bool).T, 12).tolist() == [1, 3, 0]
