"""A host holds every fit of a job that tunes to its policy, and refuses before the first."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
from parties import SHORT_KEY, people

from hetero_boost import Callback, Guest, Params, PeerError
from hetero_boost.errors import Unavailable
from hetero_boost.host.job import HostJob
from hetero_boost.host.memory_shares import SharesInMemory
from hetero_boost.host.meter import UsageMeter
from hetero_boost.host.policy import UNRESTRICTED
from hetero_boost.host.resources import HostResources
from hetero_boost.host.scorings import ScoringCounts
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.params import HostRules
from hetero_boost.workers.threads import ThreadWorkers
from hetero_pipelines import TrialCache
from hetero_transfer import memory_pair

X, Y = people(120)
STUMPS = {"rounds": 1, "depth": 1, "bins": 4, **SHORT_KEY}
SEALED = {"protocol": "sealed", "objective": "squared"}


class Partner:
    """A host under a policy, which knows 100 of the guest's 120 people."""

    def __init__(self, callbacks=(), table=None, **policy):
        policy = UNRESTRICTED.model_copy(update=policy)
        table = X.iloc[20:][["c"]] if table is None else table
        snapshot = Snapshot(table, HostRules(), b"key")
        self.meter = UsageMeter(policy)
        self.resources = HostResources(
            dataset=lambda name, id_columns: snapshot,
            shares=SharesInMemory(),
            workers=lambda: ThreadWorkers(1),
            policy=policy,
            callbacks=callbacks,
            meter=lambda dataset: self.meter,
            scorings=ScoringCounts(policy.max_scorings_per_id),
        )
        self.jobs = []

    def open(self, peer):
        guest_end, host_end = memory_pair(patience=60)
        self._threads.submit(self._serve, host_end)
        return guest_end.open(peer)

    def _serve(self, end):
        with closing(end.open("guest")) as channel, suppress(Exception):
            self.jobs.append(HostJob(channel))
            self.jobs[-1].run(lambda request: self.resources)

    def tune(self, grid=None, cache=None, **settings):
        with ThreadPoolExecutor(2) as self._threads:
            guest = Guest({"one": self}, workers=1)
            return guest.tune(X[["a"]], Y, Params(**STUMPS | settings), grid, folds=2, cache=cache)

    def fits(self):
        return [[(fit["trial"], fit["fold"]) for fit in job.status.fits] for job in self.jobs]


def test_every_fit_counts_and_ids_count_once_and_no_share_stays():
    host = Partner(max_nodes_per_row=0.08, max_scored_rows=200, max_offered_ids=120)
    host.tune({"l2": [1, 2]})
    spent = host.meter.spent
    assert spent.nodes_per_row == pytest.approx(4 * 1 / 50)  # a root each, on half of the rows
    assert (spent.scored_rows, spent.offered_ids) == (200, 120)
    assert (spent.repeated_rounds, spent.repeated_scorings) == (0, 0)
    assert host.fits() == [[(1, 1), (1, 2), (2, 1), (2, 2)]]
    assert not any(vars(host.resources.shares).values())


@pytest.mark.parametrize(
    ("policy", "grid", "settings", "message"),
    [
        ({"max_depth": 2}, {"depth": [1, 3]}, {}, "1 to 2 levels of depth, not 3"),
        ({"max_bins": 8}, {"bins": [4, 9]}, {}, "2 to 8 bins, not 9"),
        ({"max_rounds": 5}, {"rounds": [1, 6]}, {}, "1 to 5 rounds, not 6"),
        ({"tasks": ("predict",)}, None, {}, "does not allow this guest to train"),
        ({"protocols": ("sealed",)}, None, {}, "the protocol 'paillier'"),
        ({"noise": 1.0}, None, SEALED, "has noise"),
        ({"min_rounds": 2}, {"rounds": [2, 1]}, SEALED, "at least 2 rounds"),
        ({"min_rounds": 1}, {"guest_rounds": [0, 1]}, SEALED, "would add 0"),
        ({"open_loss": False}, {"tol": [0, 0.1]}, SEALED, "open_loss"),
    ],
)
def test_a_trial_that_the_policy_forbids_is_refused_before_matching(
    policy, grid, settings, message
):
    host = Partner(**policy)
    with pytest.raises(PeerError, match=message):
        host.tune(grid, **settings)
    assert host.meter.spent.offered_ids == 0


@pytest.mark.parametrize(
    ("policy", "grid", "settings", "message"),
    [
        (
            {"max_nodes_per_row": 0.07},
            {"l2": [1, 2]},
            {},
            "0.07 are left, but these 4 fits need up to 0.08",
        ),
        ({"max_scored_rows": 199}, {"l2": [1, 2]}, {}, "199 are left, not 200"),
        ({"min_rows": 51}, None, {}, "needs 51 matched people, and a fold leaves 50"),
        ({"max_scorings_per_id": 1}, {"l2": [1, 2]}, SEALED, "100 ids .* one needs 2 and has 1"),
        ({"min_rows": 30}, {"row_sample": [1, 0.5]}, SEALED, "`row_sample` leaves 25"),
    ],
)
def test_a_plan_that_will_not_fit_is_refused_before_any_fit(policy, grid, settings, message):
    host = Partner(**policy)
    with pytest.raises(PeerError, match=message):
        host.tune(grid, **settings)
    assert host.fits() == [[]]
    assert (host.meter.spent.nodes_per_row, host.meter.spent.scored_rows) == (0, 0)


def test_a_sealed_trial_scores_each_id_once():
    host = Partner(max_scorings_per_id=1)
    host.tune(**SEALED)
    with pytest.raises(PeerError, match="one needs 1 and has 0"):
        host.tune(**SEALED)


class BeforeFit(Callback):
    """Does something at the host, once, as its nth fit starts."""

    def __init__(self, number, action):
        self._left = number
        self._action = action

    def on_train_start(self, progress):
        self._left -= 1
        if self._left == 0:
            self._action()


def fail(error):
    raise error


def test_no_other_job_can_take_what_the_later_fits_need():
    def reserve_a_round():
        host.meter.reserve_rounds(host.meter.open_reservation("other"), 1, 1, 50)

    host = Partner([BeforeFit(1, reserve_a_round)], max_nodes_per_row=0.09)
    with pytest.raises(PeerError, match=r"running jobs have reserved another 0\.08"):
        host.tune({"l2": [1, 2]})
    assert host.meter.spent.nodes_per_row == 0


def test_after_a_lost_host_the_job_goes_on_from_the_finished_fits():
    host = Partner([BeforeFit(4, lambda: fail(Unavailable("it is restarting")))])
    tuning = host.tune({"l2": [1, 20]})
    assert host.fits() == [[(1, 1), (1, 2), (2, 1), (2, 2)], [(2, 2)]]
    assert tuning.trials.equals(Partner().tune({"l2": [1, 20]}).trials)


def test_a_later_job_reuses_fits_unless_the_hosts_table_or_noise_has_changed(tmp_path):
    cache = TrialCache(tmp_path)
    with pytest.raises(PeerError) as failure:
        Partner([BeforeFit(2, lambda: fail(ValueError()))]).tune(cache=cache)
    assert failure.value.__notes__ == ["That was in trial 1, on fold 2."]
    same = Partner(max_nodes_per_row=0.02)  # enough for the one fit that is left
    assert same.tune(cache=cache).summary["earlier_fits"] == 1
    assert same.fits() == [[(1, 2)]]
    for other in (Partner(table=X.iloc[20:][["e"]]), Partner(noise=5.0)):
        assert other.tune(cache=cache).summary["earlier_fits"] == 0
