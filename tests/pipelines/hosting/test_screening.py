"""Screening with hosts in processes of their own: a service with caps, and a local host."""

import pandas as pd
import pytest
from direct_count import assert_binary, coarse_people, of_bins
from parties import SHORT_KEY, logs
from services import Relay, serve_table, until

from hetero_boost import Guest, Params, PeerError
from hetero_boost.guest import screen
from hetero_pipelines import connect
from hetero_pipelines.jobs.history import History

X, SIGNAL = coarse_people()
Y = (SIGNAL > 1).astype(int)
OURS = X[["a"]]
PARAMS = Params(**SHORT_KEY)


@pytest.fixture
def service(tmp_path):
    policy = "max_nodes_per_row = 0.0225\nmax_offered_ids = 2500\n"  # nine roots on all rows
    service = serve_table(tmp_path, "telco", X[["c", "d"]], policy=policy).start()
    yield service
    service.stop()


def test_a_service_counts_each_root_and_records_the_job(service, tmp_path, monkeypatch):
    def spent_after(jobs):
        until(lambda: len(service.audit()) == jobs)
        spent = service.audit()[-1]["spent"]["people"]
        return round(spent["nodes_per_row"] * 400, 6), spent["offered_ids"]

    relay = Relay(service.port)
    with connect({"telco": service.url(port=relay.port)}, certs=tmp_path / "lender/certs") as hosts:
        guest = Guest(hosts)
        summary = guest.screen(OURS, Y, PARAMS, compare=OURS[:100]).summary
        assert_binary(summary["columns"][2], X.d, Y)
        assert spent_after(1) == (1 + 4, 500)  # a root on a quarter of the rows counts fourfold
        [record] = service.audit()
        [entry] = History(service.folder / "state").entries()
        assert record["task"] == entry["task"] == "screen"
        assert (record["job_id"], record["rows"]) == (summary["job_id"], 400)

        with pytest.raises(PeerError, match=r"0\.01 are left, but this screening needs 0\.0125"):
            guest.screen(OURS, Y, PARAMS, compare=OURS[:100])
        assert spent_after(2) == (5, 1000)

        # The link breaks once, before any sum. The second attempt needs two roots for its weights.
        cuts = [relay.cut]
        addends_for = screen.addends_for

        def cutting(*arguments, **options):
            if cuts:
                cuts.pop()()
            return addends_for(*arguments, **options)

        monkeypatch.setattr(screen, "addends_for", cutting)
        with logs("trying again"):
            retried = guest.screen(OURS, Y, PARAMS, weight=1.0 + Y)
        assert_binary(retried.summary["columns"][1], X.c, Y, 1.0 + Y)
        assert spent_after(4) == (7, 1800)

        guest.screen(OURS, Y, PARAMS)
        with pytest.raises(PeerError, match="2,500 offered ids in all, and 300 are left"):
            guest.screen(OURS, Y, PARAMS)
    relay.close()
    assert not list((service.folder / "state/lender").glob("*/*.json"))  # no share


def test_a_local_host_reads_the_second_periods_dates_in_the_first_periods_order(tmp_path):
    ids = pd.Index([f"p{n}" for n in range(40)], name="id")
    first = pd.DataFrame({"joined": ["20/01/2024", "20/06/2024"] * 20}, ids)
    later = pd.DataFrame({"joined": ["07/02/2024"] * 30 + ["02/07/2024"] * 10}, ids)
    first.to_csv(tmp_path / "first.csv")
    later.to_csv(tmp_path / "later.csv")
    ours = pd.DataFrame(index=ids)
    sources = {"telco": tmp_path / "first.csv"}
    with connect(sources, validation={"telco": tmp_path / "later.csv"}) as hosts:
        screening = Guest(hosts).screen(ours, [0, 0, 1, 1] * 10, PARAMS, compare=ours)
    [column] = screening.summary["columns"]
    assert of_bins(column, "rows") == [20, 20]
    assert of_bins(column, "compare_rows") == [30, 10]
