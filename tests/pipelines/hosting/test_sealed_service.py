"""A real host service under the sealed protocol: what it refuses, counts, and lets be resumed."""

from pathlib import Path

import pandas as pd
import pytest
from parties import cli, logs, params, people, shuffled
from services import At, Relay, launch, until

from hetero_boost import Guest, Params
from hetero_boost.data.ids import encode_part
from hetero_boost.host.committed_rounds import CommittedRounds
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import LookedUp, Lookup
from hetero_pipelines import Checkpoints, connect, load, save
from hetero_pipelines.jobs.history import History
from hetero_pipelines.storage.files import read_record
from hetero_pipelines.storage.shares import FingerprintKey, ShareStore
from hetero_transfer import PeerError

X, y = people()
OURS = X[["a"]]
SEALED = {"protocol": "sealed", "objective": "squared", "depth": 1, "bins": 4}
WAIT_FOR_THE_END = """
import os, time
from hetero_boost import Callback

class Wait(Callback):
    def on_round_start(self, progress):
        while progress.round == 1 and not os.path.exists("{audit}"):
            time.sleep(0.02)
"""


def look_up(hosts, model):
    """Ask which way one id goes at the host's splits, as online scoring does."""
    question = Lookup(
        protocol=variables.VERSION,
        dataset="people",
        model_id=model.model_id,
        version_id=model.version_id,
        ids=[encode_part(X.index[0])],
    )
    answer = hosts["telco"].endpoint.ask("telco", question.SerializeToString(), 60)
    return LookedUp.FromString(answer)


def test_with_sealed_alone_no_job_look_up_or_older_model_gets_a_sum_or_a_side(serve):
    telco = serve(policy='protocols = ["paillier"]\n', start=False)
    telco.settings = telco.settings.replace('"predict"]', '"predict", "lookup"]')
    with connect({"telco": telco.start().url()}, certs="certs") as hosts:
        guest = Guest(hosts)
        older = guest.fit(OURS, y, params(rounds=1))
        assert look_up(hosts, older).left
        with pytest.raises(PeerError, match="does not allow this guest the protocol 'sealed'"):
            guest.fit(OURS, y, Params(**SEALED))
        cache = guest._cache

    telco.stop()
    telco.settings = telco.settings.replace('["paillier"]', '["sealed"]')
    with connect({"telco": telco.start().url()}, certs="certs") as hosts:
        guest = Guest(hosts)
        for attempt in [
            lambda: guest.fit(OURS, y, params()),
            lambda: guest.fit(OURS, y, params(protocol="lattice")),
            lambda: guest.fit(OURS, y, warm_start=older),
            lambda: guest.fit(OURS, y, refit=older),
            lambda: guest.predict(older, OURS),
            lambda: guest.evaluate(older, OURS, y),
            lambda: Guest(hosts, cache=cache).predict(older, OURS),
            lambda: look_up(hosts, older),
        ]:
            with pytest.raises(PeerError, match=r"does not allow this guest .* allows 'sealed',"):
                attempt()
        renamed = older.params.model_copy(update={"protocol": "sealed"})
        with pytest.raises(PeerError, match="sealed from its first round to its last"):
            guest.predict(older.model_copy(update={"params": renamed}), OURS)


def test_an_id_is_capped_across_jobs_datasets_and_restarts_and_rounds_cost_nothing(serve):
    policy = 'protocols = ["sealed"]\nmin_rounds = 2\nmax_scorings_per_id = 2\n'
    extra = '[datasets.later]\npath = "later.csv"\nid = "id"\n'
    telco = serve(policy=f"{policy}max_nodes_per_row = 1e-6\n", extra=extra, start=False)
    telco.settings = telco.settings.replace('["people"]', '["people", "later"]')
    shuffled(X[["c", "d"]][100:].assign(c=0.5)).to_csv(telco.folder / "later.csv")
    relay = Relay(telco.start().port)
    with connect({"telco": telco.url(port=relay.port)}, certs="certs") as hosts:
        guest = Guest(hosts)
        with logs("trying again"):
            model = guest.fit(
                OURS[:200],
                y[:200],
                Params(rounds=2, **SEALED),
                validation=(OURS[200:], y[200:]),
                callbacks=[At(1, relay.cut)],
            )
        assert not guest.predict(model, OURS[190:210]).withheld.any()
    relay.close()
    until(lambda: len(telco.audit()) == 3)
    last = telco.audit()[-1]
    assert (last["scorings"], last["withheld_rows"]) == (120, 0)
    assert last["spent"]["people"] == {
        "nodes_per_row": 0,
        "scored_rows": 120,
        "offered_ids": 620,
        "match_calls": 0,
        "repeated_rounds": 0,
        "repeated_scorings": 1,
    }

    telco.stop()
    [record] = telco.folder.glob("state/lender/*/committed-rounds")
    committed = read_record(record, CommittedRounds)
    record.unlink()  # it is then made from the versions that are left
    shares = ShareStore(FingerprintKey(telco.folder / "state"), "lender")
    assert shares.committed_rounds(model.model_id) == committed != CommittedRounds()

    telco.start()
    OURS[195:215].to_csv("new.csv")
    host = ["--host", f"telco={telco.url('later')}", "--certs", "certs"]
    save(model, "model")
    done = cli("predict", "--data", "new.csv", "--model", "model", "--out", "out.csv", *host)
    assert done["withheld_rows"] == 10 and "max_scorings_per_id" in done["log"]
    written = pd.read_csv("out.csv", dtype=str)
    assert written.withheld.tolist() == ["false"] * 5 + ["true"] * 10 + ["false"] * 5
    assert (written.prediction.isna() == (written.withheld == "true")).all()
    assert set(written.matched) == {"true"}
    until(lambda: len(telco.audit()) == 4)
    assert (telco.audit()[-1]["scorings"], telco.audit()[-1]["withheld_rows"]) == (130, 10)
    assert "10 rows are marked as withheld" in done["log"]

    # Every id is now at its cap, and the scores that were written are the last to be had.
    scores = Path("out.csv").read_bytes()
    again = ["predict", "--data", "new.csv", "--model", "model", "--out", "out.csv", *host]
    assert "withheld every score" in cli(*again, code=3)["message"]
    assert Path("out.csv").read_bytes() == scores


def test_the_command_line_resumes_after_an_abort_and_after_the_hosts_commit(serve):
    telco = serve(policy='protocols = ["sealed"]\nmin_rounds = 2\nopen_loss = true\n')
    host = ["--host", f"telco={telco.url()}", "--certs", "certs"]
    job = ["--data", "guest.csv", "--id", "id", "--label", "y", *host]

    flags = [f"--{name}={value}" for name, value in SEALED.items()]
    Path("hooks.py").write_text(WAIT_FOR_THE_END.format(audit=telco.folder / "state/audit.jsonl"))
    flags += ["--rounds", 3, "--callback", "hooks:Wait"]
    guest = launch("train", *job, "--model", "model", *flags)
    [running] = until(lambda: [entry for entry in History().entries() if entry.get("round")])
    cli("abort", running["job_id"])
    assert "aborted" in guest.communicate(timeout=60)[1]
    assert until(telco.audit)[0]["state"] == "aborted"
    assert cli("train", *job, "--model", "model", "--resume")["rounds"] == 3
    assert cli("evaluate", *job, "--model", "model")["metrics"]["rmse"] < 0.95 * y.std()

    # A model that is not saved leaves just what a crash does between the two commits.
    table = X[["a", "b"]].assign(y=y)
    contrary = table[200:].assign(y=1 - table.y)
    table[:200].to_csv("first.csv")
    contrary.to_csv("contrary.csv")
    job = ["--data", "first.csv", "--id", "id", "--label", "y", *host]
    for folder, settings, validation in [
        ("plain", {"rounds": 2}, None),
        ("stopped", {"rounds": 3, "early_stopping_rounds": 1}, (contrary[["a", "b"]], contrary.y)),
    ]:
        with connect({"telco": telco.url()}, certs="certs") as hosts:
            lost = Guest(hosts).fit(
                table[["a", "b"]][:200],
                table.y[:200],
                Params(**SEALED, **settings),
                validation=validation,
                checkpoints=Checkpoints(folder),
            )
        more = ["--validation", "contrary.csv"] if validation else []
        summary = cli("train", *job, *more, "--model", folder, "--resume")
        assert load(folder).share.sealed == lost.share.sealed and lost.rounds == 2
        assert summary.get("assessment") == lost.summary.get("assessment")
        assert summary["stop_reason"] == lost.summary["stop_reason"]
    assert summary["stop_reason"] == "early_stopping"
