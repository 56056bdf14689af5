"""A host's caps, counted across jobs and restarts."""

import pytest
from parties import logs, params, people
from services import until

from hetero_boost import Callback, Guest
from hetero_pipelines import Checkpoints, connect
from hetero_transfer import PeerError


def test_caps_hold_across_jobs_and_restarts(serve):
    X, y = people()
    host = serve(policy="max_nodes_per_row = 0.04\nmax_scored_rows = 500\nnoise = 1000\n")
    with connect({"telco": host.url()}, certs="certs") as hosts:
        guest = Guest(hosts)
        with pytest.raises(PeerError, match="does not allow hidden partitions"):
            guest.fit(X[["a"]], y, params(hide_partitions=True))
        model = guest.fit(X[["a"]], y, params(rounds=2))  # eight of the twelve nodes
        guest.predict(model, X[["a"]])  # from the cache, and so free
        Guest(hosts).predict(model, X[["a"]])
        until(lambda: len(host.audit()) == 4)
    assert host.audit()[-1]["spent"]["people"] == pytest.approx(
        {
            "nodes_per_row": 8 / 300,
            "scored_rows": 300,
            "offered_ids": 900,
            "match_calls": 0,
            "repeated_rounds": 0,
            "repeated_scorings": 0,
        }
    )
    host.stop()
    with connect({"telco": host.start().url()}, certs="certs") as hosts:
        guest = Guest(hosts)
        with pytest.raises(PeerError, match="enough for 1 rounds of this depth on 300 rows"):
            guest.fit(X[["a"]], y, params(rounds=2))
        assert guest.fit(X[["a"]], y, params(rounds=1)).summary["hosts"]["telco"]["noise"] == 1000
        with pytest.raises(PeerError, match="200 are left, not 201"):
            guest.predict(model, X[["a"]][:201])
        assert guest.predict(model, X[["a"]][:200]).matched.all()


def test_a_job_that_just_fits_its_caps_survives_a_restart(serve):
    X, y = people()
    host, cut = serve(policy="max_nodes_per_row = 0.06\nmax_scored_rows = 100\n"), []

    class Restart(Callback):
        def on_round_end(self, progress):
            if progress.round == 2 and not cut:
                cut.append(host.stop())
                host.start()

    with connect({"telco": host.url()}, certs="certs") as hosts:
        guest, validation = Guest(hosts), (X[200:][["a"]], y[200:])
        with pytest.raises(PeerError, match="enough for 3 rounds"):  # and that costs nothing
            guest.fit(X[:200][["a"]], y[:200], params(rounds=4), validation=validation)
        with logs("trying again"):
            model = guest.fit(
                X[:200][["a"]],
                y[:200],
                params(rounds=3),
                validation=validation,
                callbacks=[Restart()],
            )
    assert model.rounds == 3


def spent(host, records):
    """Wait for so many audit records, and return the counts in the last."""
    until(lambda: len(host.audit()) == records)
    return host.audit()[-1]["spent"]["people"]


def test_a_guest_that_keeps_resuming_one_checkpoint_pays_for_it(serve):
    X, y = people()
    host = serve()

    class BreakOff(Callback):
        def on_round_end(self, progress):
            raise InterruptedError

    with connect({"telco": host.url()}, certs="certs") as hosts:
        for attempt in range(9):
            with pytest.raises(InterruptedError):
                Guest(hosts).fit(
                    X[["a"]],
                    y,
                    params(rounds=3),
                    callbacks=[BreakOff()],
                    checkpoints=Checkpoints("model"),
                    resume=attempt > 0,
                )
            counts = spent(host, attempt + 1)
    assert counts["repeated_rounds"] == 5
    assert counts["nodes_per_row"] == pytest.approx((9 - 5) * 4 / 300)


def test_a_running_job_keeps_its_part_of_a_cap_until_it_ends(serve):
    X, y = people()
    host = serve(policy="max_nodes_per_row = 0.04\n")  # three rounds

    class AfterOneRound(Callback):
        def on_round_end(self, progress):
            with pytest.raises(PeerError, match="running jobs have reserved"):
                Guest(hosts).fit(X[["a"]], y, params(rounds=1))
            raise InterruptedError

    with connect({"telco": host.url()}, certs="certs") as hosts:
        with pytest.raises(InterruptedError):
            Guest(hosts).fit(X[["a"]], y, params(rounds=3), callbacks=[AfterOneRound()])
        assert spent(host, 2)["nodes_per_row"] == pytest.approx(4 / 300)
        assert Guest(hosts).fit(X[["a"]], y, params(rounds=2)).rounds == 2


def test_offered_ids_are_counted_however_a_job_ends_and_outlast_a_lost_file(serve):
    X, y = people()
    host = serve(policy="max_offered_ids = 650\n")
    with connect({"telco": host.url()}, certs="certs") as hosts:
        guest = Guest(hosts)
        model = guest.fit(X[["a"]], y, params(rounds=1))  # the whole sets are equal
        guest.fit(X[["a"]], y, params(rounds=1, holdout=0.3))  # two tables
        with pytest.raises(PeerError, match="matched rows"):
            guest.fit(X[:9][["a"]], y[:9], params(rounds=1))
        assert spent(host, 3)["offered_ids"] == 609
    assert sorted(record["offered_ids"] for record in host.audit()) == [9, 300, 300]
    host.stop()
    (host.folder / "state/lender/people.spent").unlink()
    with connect({"telco": host.start().url()}, certs="certs") as hosts:
        with pytest.raises(PeerError, match="650 offered ids in all, and 41 are left, not 42"):
            Guest(hosts).predict(model, X[:42][["a"]])
        assert Guest(hosts).predict(model, X[:41][["a"]]).matched.all()
    assert any("is lost" in event["message"] for event in host.events("warning"))
