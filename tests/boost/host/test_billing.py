"""A host reserves and charges a job's work before it serves it, and bounds the free repeats."""

import contextlib
import datetime

import pytest

from hetero_boost.errors import Aborted, Refusal, Unavailable
from hetero_boost.host.billing import JobAccount, RoundBilling, ScoringCharge
from hetero_boost.host.meter import UsageMeter
from hetero_boost.host.policy import Policy
from hetero_boost.host.spent import Spent
from hetero_boost.share import HostShare, Share
from hetero_boost.wire.requests import ProtocolChoice, TrainRequest

JOB, OTHER_JOB = "a" * 32, "b" * 32
ROWS = 8
FULL = 4  # nodes in a round of full trees


def account(meter, job=JOB):
    return JobAccount(lambda dataset: meter, job)


def training(account, start, planned, *, job=JOB, base=None, digest="rows"):
    """Start an attempt at training, as far as its reservation."""
    protocol = ProtocolChoice("paillier")
    request = TrainRequest(
        job, "people", None, (), JOB, JOB, None, start, planned - start, 3, 8, protocol
    )
    billing = RoundBilling(account, request, base, digest, ROWS)
    billing.reserve_rounds(FULL)
    return billing


def serve(billing, rounds, used=FULL):
    for round in rounds:
        billing.serve_round(round, FULL, lambda round: used)


def break_in(billing, round, max_cost=FULL):
    def broken(round):
        raise ConnectionError

    with contextlib.suppress(ConnectionError):
        billing.serve_round(round, max_cost, broken)


def score(account, rows, digest="rows", *, paid=False):
    ScoringCharge(account, "people", digest, rows, paid=paid)()


def nodes(meter):
    return meter.spent.nodes_per_row * ROWS


def capped(rounds):
    return UsageMeter(Policy(max_nodes_per_row=rounds * FULL / ROWS))


def restarted(meter):
    return UsageMeter(Policy(), Spent.model_validate_json(meter.spent.model_dump_json()))


def test_a_round_is_stored_in_full_before_it_is_served_and_the_rest_comes_back():
    stored = []
    meter = UsageMeter(Policy(), store=stored.append)

    def three_nodes(round):
        assert stored[-1].nodes_per_row == FULL / ROWS
        return 3

    training(account(meter), 0, 2).serve_round(0, FULL, three_nodes)
    assert nodes(meter) == 3


def test_a_round_that_cannot_be_stored_is_neither_served_nor_counted():
    def full_disk(spent):
        raise OSError

    meter = UsageMeter(Policy(), store=full_disk)
    with pytest.raises(OSError):
        training(account(meter), 0, 2).serve_round(0, FULL, pytest.fail)
    assert meter.spent == Spent()


def test_only_five_repeats_of_a_round_are_free_across_restarts_and_jobs():
    meter = UsageMeter(Policy())
    for job in (JOB, OTHER_JOB):
        for _ in range(4):
            break_in(training(account(meter, job), 0, 2, job=job), 0)
            meter = restarted(meter)
    assert (nodes(meter), meter.spent.repeated_rounds) == ((8 - 5) * FULL, 5)


def test_a_job_that_just_fits_survives_five_breaks_and_no_more():
    meter = capped(rounds=3)
    serve(training(account(meter), 0, 3), [0, 1])
    for _ in range(1 + 5):
        break_in(training(account(meter), 2, 3), 2)
    with pytest.raises(Refusal, match="enough for 0 rounds"):
        training(account(meter), 2, 3).serve_round(2, FULL, pytest.fail)


def test_going_back_to_an_earlier_round_pays_for_every_round_again():
    meter = UsageMeter(Policy())
    serve(training(account(meter), 0, 9), range(4))
    serve(training(account(meter), 1, 9), range(1, 4))
    assert nodes(meter) == 7 * FULL


def test_going_back_further_than_the_cap_allows_is_refused_before_any_sums():
    meter = capped(rounds=5)
    serve(training(account(meter), 0, 4), range(3))
    billing = training(account(meter), 0, 4)  # it may only be stopping early
    with pytest.raises(Refusal, match="enough for 2 rounds"):
        billing.serve_round(0, FULL, pytest.fail)


def test_a_repeat_is_free_only_up_to_what_was_paid_and_only_on_the_same_rows():
    meter = UsageMeter(Policy())
    serve(training(account(meter), 0, 2), [0], used=1)
    break_in(training(account(meter), 0, 2), 0, max_cost=16)
    assert nodes(meter) == 16
    serve(training(account(meter), 0, 2, digest="others"), [0])
    assert nodes(meter) == 16 + FULL


def test_a_checkpoint_of_the_first_release_frees_only_its_last_two_rounds():
    checkpoint = HostShare(
        model_id=JOB,
        version_id=JOB,
        rounds=3,
        id_columns=[],
        share=Share(columns=[], splits=[]),
        split_counts={},
        matched=("rows",),
        paid_rounds=4,
    )
    meter = UsageMeter(Policy())
    serve(training(account(meter), 0, 5, base=checkpoint), range(5))
    assert (nodes(meter), meter.spent.repeated_rounds) == (3 * FULL, 2)


def test_a_running_job_holds_its_rounds_and_gives_back_those_that_it_does_not_use():
    meter = capped(rounds=5)
    first = account(meter)
    serve(training(first, 0, 4), [0])
    with pytest.raises(Refusal, match=r"enough for 1 rounds.*running jobs have reserved"):
        training(account(meter, OTHER_JOB), 0, 2, job=OTHER_JOB)
    first.close()
    serve(training(account(meter, OTHER_JOB), 0, 4, job=OTHER_JOB), range(4))
    assert nodes(meter) == 5 * FULL


def test_a_new_attempt_takes_over_from_one_that_has_not_ended_yet():
    meter = capped(rounds=3)
    stale = account(meter)
    stale_billing = training(stale, 0, 3)
    billing = training(account(meter), 0, 3)
    with pytest.raises(Unavailable, match="replaced"):
        serve(stale_billing, [0])
    stale.close()
    with pytest.raises(Refusal, match="reserved"):
        training(account(meter, OTHER_JOB), 0, 1, job=OTHER_JOB)
    serve(billing, range(3))


def test_an_attempt_that_has_failed_is_not_charged_and_keeps_its_own_error():
    meter = UsageMeter(Policy())
    failed = account(meter)
    billing = training(failed, 0, 1)
    failed.close(Aborted("by its owner"))
    with pytest.raises(Aborted):
        serve(billing, [0])
    assert nodes(meter) == 0


def test_reserved_rows_are_kept_from_other_jobs_and_from_look_ups():
    meter = UsageMeter(Policy(max_scored_rows=10))
    charge = ScoringCharge(account(meter), "people", "rows", 7)
    charge.reserve()
    with pytest.raises(Refusal, match="3 are left, not 4; running jobs"):
        score(account(meter, OTHER_JOB), 4)
    with pytest.raises(Refusal, match="3 are left, not 4; running jobs"):
        meter.spend_lookup(4, 4)
    meter.spend_lookup(3, 3)
    charge()
    charge()
    assert meter.spent.scored_rows == 10


def test_only_five_attempts_score_the_same_rows_again_for_free():
    meter = UsageMeter(Policy())
    for _ in range(4):
        score(account(meter), 5)
        meter = restarted(meter)
    assert meter.spent.scored_rows == 5
    for _ in range(3):
        attempt = account(meter, OTHER_JOB)
        score(attempt, 100, "training", paid=True)
        score(attempt, 10, "validation", paid=True)
    assert meter.spent.scored_rows == 115


def test_warm_starts_that_pay_for_rounds_never_run_out_of_free_scorings():
    meter = UsageMeter(Policy(max_scored_rows=0))
    for round in range(9):
        attempt = account(meter)
        score(attempt, ROWS, paid=True)
        serve(training(attempt, round, round + 1), [round])
    assert meter.spent.scored_rows == 0


def test_a_look_up_that_is_refused_for_its_known_ids_still_counts_as_offered():
    meter = UsageMeter(Policy(max_scored_rows=0, max_offered_ids=5))
    meter.spend_lookup(2, 0)
    with pytest.raises(Refusal, match="scored rows"):
        meter.spend_lookup(2, 1)
    for known in (0, 2):
        with pytest.raises(Refusal, match="5 offered ids in all, and 1 are left, not 2"):
            meter.spend_lookup(2, known)


def test_the_stored_counts_are_never_behind_the_look_ups_nor_far_ahead():
    stored = []
    meter = UsageMeter(Policy(max_scored_rows=1000, max_offered_ids=2000), store=stored.append)
    for served in range(1, 1001):
        meter.spend_lookup(2, 1)
        assert served <= stored[-1].scored_rows <= served + 10
        assert 2 * served <= stored[-1].offered_ids <= 2 * served + 20
    assert len(stored) < 200


@pytest.mark.parametrize(
    ("renew", "last_day", "next_day"),
    [("day", (2027, 3, 9), (2027, 3, 10)), ("month", (2027, 3, 31), (2027, 4, 1))],
)
def test_a_cap_renews_as_its_period_ends_and_the_totals_go_on(
    renew, last_day, next_day, monkeypatch
):
    def it_is(day):
        for module in ("policy", "meter"):
            monkeypatch.setattr(f"hetero_boost.host.{module}.today", lambda: datetime.date(*day))

    meter = UsageMeter(Policy(max_scored_rows=1000, caps_renew=renew))
    it_is((2027, 3, 9))
    meter.spend_lookup(999, 999)
    it_is(last_day)
    with pytest.raises(Refusal, match=f"each {renew}, and 1 are left"):
        meter.spend_lookup(2, 2)
    it_is(next_day)
    meter.spend_lookup(1000, 1000)
    with pytest.raises(Refusal):
        meter.spend_lookup(1, 1)
    assert meter.spent.scored_rows == 1999
