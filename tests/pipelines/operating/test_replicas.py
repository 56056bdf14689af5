"""Look-ups outlast the loss of a host's process, and its caps hold over all of them."""

import os
import signal
import time
from collections import Counter

import pytest
from deployments import ADMIN, ROWS, Deployment, load_on
from parties import cli
from services import until

from hetero_boost.host.spent import Spent
from hetero_pipelines.storage.files import write_record
from hetero_pipelines.storage.locks import folder_lock


@pytest.mark.parametrize("protocol", ["lattice", "sealed"])
def test_no_request_fails_and_no_score_is_wrong_when_a_process_is_lost(serve, protocol):
    deployed = Deployment(serve, "max_scorings_per_id = 1000\nmax_scored_rows = 100000", protocol)
    expected = deployed.probabilities()
    hosts = [deployed.host, deployed.host.replica("two"), deployed.host.replica("three")]
    with (
        deployed.scoring(*ADMIN, "--lookup-seconds", 3, hosts=hosts) as service,
        load_on(service) as (replies, wait_for_more),
    ):
        deployed.stop_in_order(hosts[2])
        wait_for_more()
        hosts[0].stop()
        wait_for_more()
        hosts[0].start()
        until(lambda: service.admin.metric("host_up") == 2)
        wait_for_more()
        hosts[1].stop()
        wait_for_more()
        assert service.admin.is_ready()
    assert {status for status, _ in replies} == {200}
    for _, reply in replies:
        [row] = reply["rows"]
        assert row["probability"] == pytest.approx(expected[row["id"]], abs=1e-12)

    [usage] = deployed.operate("usage")["usage"]
    assert len(replies) <= usage["lookups"] <= len(replies) + 6  # those in flight at a kill
    deployed.stop_in_order()
    records = [record for record in deployed.host.audit() if record["task"] == "lookup"]
    assert sum(record["ids"] for record in records) == usage["lookups"]
    assert {record.get("replica") for record in records if record["ids"]} == {None, "two", "three"}
    deployed.operate("verify")


def test_a_frozen_replica_is_passed_over(serve):
    deployed = Deployment(serve)
    replica = deployed.host.replica("two")
    with deployed.scoring(hosts=[replica, deployed.host]) as service:
        replica.process.send_signal(signal.SIGSTOP)
        assert [service({"rows": [row]})[0] for row in ROWS[:6]] == [200] * 6


@pytest.mark.parametrize("cap", ["max_scored_rows = 300", "max_offered_ids = 600"])
def test_a_cap_holds_for_the_sum_of_the_processes(serve, cap):
    deployed = Deployment(serve, cap)  # training offers 300 ids
    hosts = [deployed.host, deployed.host.replica("two")]
    with deployed.scoring("--lookup-seconds", 20, hosts=hosts) as service:
        with load_on(service) as (replies, wait_for_more):
            wait_for_more(320)
        statuses = Counter(status for status, _ in replies)
    assert statuses.keys() == {200, 502}
    assert 294 <= statuses[200] <= 300  # each process may hold a hundredth in reserve
    deployed.predict(code=4)


def test_an_ids_scorings_are_counted_over_the_processes(serve):
    deployed = Deployment(serve, "max_scorings_per_id = 5", "sealed")
    hosts = [deployed.host, deployed.host.replica("two")]
    with deployed.scoring("--lookup-seconds", 20, hosts=hosts) as service:

        def is_withheld():
            return service({"rows": ROWS[:1]})[1]["rows"][0]["withheld"]

        assert [is_withheld() for _ in range(3)] == [False] * 3
        deployed.host.replica("three")  # which writes the file anew as it starts
        assert [is_withheld() for _ in range(4)] == [False, False, True, True]
    assert deployed.predict()["withheld_rows"] == 1


def test_what_a_replica_cannot_do_is_refused(serve):
    host = serve(start=False)
    host.settings = host.settings.replace('"predict"]', '"predict", "lookup"]')
    host.file.write_text(f'listen = "127.0.0.1:0"\n{host.settings}')
    start = ["serve-host", host.file, "--replica", "two", "--listen", "127.0.0.1:0"]
    assert "start the service once" in cli(*start, code=2)["message"]
    replica = host.start().replica("two")
    assert "another replica named two" in cli(*start, code=2)["message"]
    check = ["check", "--certs", "certs", "--key-bits", 512, "--insecure-key", "--host"]
    assert "only look-ups" in cli(*check, f"telco={replica.url()}", code=4)["message"]
    cli(*check, f"telco=grpcs://127.0.0.1:{host.port},127.0.0.1:{replica.port}/people")

    host.reload(host.settings + "lookups_per_second = 10")
    assert "cannot hold across replicas" in host.events("warning")[-1]["message"]
    assert "cannot hold across replicas" in cli(*start, code=2)["message"]


def test_a_rate_that_a_reload_brings_in_is_not_got_round_at_a_replica(serve):
    deployed = Deployment(serve, flags=ADMIN)
    host, replica = deployed.host, deployed.host.replica("two")
    with deployed.scoring(hosts=[host, replica]) as service:
        host.reload(host.settings + "lookups_per_second = 0.01")
        assert replica.reload()["event"] == "reloaded"
        assert [service({"rows": [row]})[0] for row in ROWS[:3]] == [200, 503, 503]
    assert "lookups_per_second" in replica.admin("/readyz")[1]


def test_a_process_is_not_ready_while_another_keeps_the_counts_locked(serve):
    deployed = Deployment(serve, flags=ADMIN)
    until(deployed.host.admin.is_ready)
    with folder_lock(deployed.state / "lender"):
        assert "keeps the counts of lender locked" in deployed.host.admin("/readyz")[1]
    assert deployed.host.admin.is_ready()


def test_a_retired_replicas_counts_end_with_their_period(serve):
    deployed = Deployment(serve, 'max_scored_rows = 350\ncaps_renew = "year"')
    retired = deployed.state / "lender/people@old.spent"
    write_record(retired, Spent(scored_rows=100))
    assert "250 are left" in deployed.predict(code=4)["message"]
    os.utime(retired, (time.time() - 400 * 86400,) * 2)
    deployed.predict()
    assert deployed.operate("usage")["usage"][0]["scored_rows_left"] == 50
