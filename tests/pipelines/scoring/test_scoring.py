"""serve-scores, over real sockets, against a real host service."""

import json
import os
import signal
import ssl
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest
from parties import Federation, cli, params, people
from services import OPEN_POLICY, ScoringService, until

from hetero_boost import Guest, Params
from hetero_pipelines import connect, save
from hetero_pipelines.storage.models import ModelStore

X, y = people()
OURS = X[["a", "d"]].assign(
    seen=(pd.Timestamp("2024-01-01") + pd.to_timedelta((X.f * 99).round(), "D"))
)
ROWS = json.loads(
    OURS.assign(seen=OURS.seen.dt.strftime("%Y-%m-%d"))
    .reset_index()
    .to_json(orient="records", double_precision=15)
)


@pytest.fixture
def scores():
    """Starts scoring services. Each is a function that makes one call."""
    services = []

    def start(*flags, context=None):
        services.append(ScoringService("--model", "model", *flags, context=context))
        return services[-1]

    yield start
    for service in services:
        service.close()


def trained(serve, policy="", tasks='"lookup", "train", "predict"'):
    """Versions 1 and 2, of which 1 is current, and their batch scores."""
    host = serve(columns="ce", policy=policy, start=False)
    host.settings = host.settings.replace(OPEN_POLICY.split("\n")[0], f"tasks = [{tasks}]")
    host.start()
    with connect({"telco": host.url()}, certs="certs") as hosts:
        guest = Guest(hosts)
        first = save(guest.fit(OURS, y, params()), "model")
        second = save(
            guest.fit(OURS, y, Params(rounds=2), warm_start=first), "model", promote=False
        )
        batch = {m.version: guest.predict(m, OURS).probability.tolist() for m in (first, second)}
    return host, ["--host", f"telco={host.url()}", "--certs", "certs"], batch


def test_under_load_a_promotion_drops_nothing_and_a_restart_gives_no_wrong_score(serve, scores):
    host, flags, batch = trained(serve)
    call, seen, stop = scores(*flags), [], threading.Event()

    def keep_calling():
        while not stop.wait(0.005):
            status, reply = call({"rows": ROWS[:20]})
            version = reply.get("version")
            seen.append(
                (
                    status,
                    version,
                    not version or [r["probability"] for r in reply["rows"]] == batch[version][:20],
                )
            )

    callers = [threading.Thread(target=keep_calling, daemon=True) for _ in range(3)]
    for caller in callers:
        caller.start()
    try:
        until(lambda: seen)
        ModelStore("model").promote(2)
        until(lambda: seen[-1][1] == 2)
        assert {entry[:2] for entry in seen} == {(200, 1), (200, 2)}
        host.process.send_signal(signal.SIGSTOP)
        until(lambda: seen[-1][0] == 503)
        host.stop()
        host.start()
        until(lambda: all(entry[:2] == (200, 2) for entry in seen[-9:]))
    finally:
        stop.set()
    assert {entry[0] for entry in seen} == {200, 503} and all(entry[2] for entry in seen)

    for caller in callers:
        caller.join()
    [stranger] = call({"rows": [ROWS[0] | {"id": 7}], "explain": True})[1]["rows"]
    assert stranger == {"id": 7, "matched": False, "version": 2} | dict.fromkeys(
        ["prediction", "probability", "reasons"]
    )
    table = host.folder / "people.csv"
    pd.read_csv(table).replace({ROWS[0]["id"]: "7"}).to_csv("next.csv", index=False)
    os.replace("next.csv", table)
    assert (
        until(lambda: call({"rows": [ROWS[0] | {"id": 7}]})[1]["rows"][0]["probability"])
        == batch[2][0]
    )
    host.process.terminate()
    host.process.wait()
    counts = host.audit()[-1]
    assert counts["task"] == "lookup" and counts["ids"] > 180 and counts["unknown_ids"] >= 1
    assert ROWS[1]["id"] not in (host.folder / "log").read_text()
    call.process.terminate()
    assert call.process.wait() == 0


def test_a_host_decides_on_look_ups_and_their_rate_and_a_fallback_is_marked(serve, scores):
    host, flags, _ = trained(serve, "lookups_per_second = 0.01\n", '"train", "predict"')
    refusal = cli("serve-scores", "--model", "model", "--port", 0, *flags, code=4)
    assert "does not allow this guest to look up ids" in refusal["message"]
    host.stop()
    call = scores(*flags, "--fallback")
    [row] = call({"rows": ROWS[:1]})[1]["rows"]
    assert (row["fallback"], row["matched"]) == (True, False) and 0 < row["probability"] < 1
    host.settings = host.settings.replace('"train"', '"lookup", "train"').replace("0.01", "0.5")
    host.start()
    until(lambda: call({"rows": ROWS[:100]})[1]["rows"][0]["matched"])
    assert call({"rows": ROWS[:1]})[1]["rows"] == [row]

    listed = cli("versions", "model", "--promote", 2, "--keep", 1, *flags)
    assert [(v["version"], v["parent"], v["current"]) for v in listed["versions"]] == [(2, 1, True)]
    assert len(list(host.folder.glob("state/lender/*/*.json"))) == 1


def test_look_ups_of_unknown_ids_use_up_the_cap_on_offered_ids(serve, scores):
    host, flags, _ = trained(serve, "max_offered_ids = 100_000\n")
    until(lambda: len(host.audit()) >= 2)
    host.process.terminate()
    host.process.wait()
    offered = host.audit()[-1]["spent"]["people"]["offered_ids"]
    host.settings = host.settings.replace("100_000", str(offered + 3))
    host.start()
    call = scores(*flags, "--lookup-seconds", 60)
    strangers = [ROWS[0] | {"id": f"stranger{n}"} for n in range(3)]
    assert [row["matched"] for row in call({"rows": strangers})[1]["rows"]] == [False] * 3
    status, reply = call({"rows": ROWS[:1]})
    assert status != 200
    assert "offered ids in all, and 0 are left" in str(reply)


def test_bad_requests_name_their_field_and_the_spec_holds(serve, scores):
    serve(start=False)
    X[["c", "e"]].to_csv("host.csv")
    with connect({"telco": "host.csv"}, model_dir="model") as hosts:
        save(Guest(hosts).fit(OURS, y, params()), "model")
    call = scores("--host", "telco=host.csv", "--missing", 999, "--normalise-ids", "case")
    rows = [ROWS[0] | {"a": None}, ROWS[0] | {"a": 999, "id": ROWS[0]["id"].upper()}]
    assert len({row["probability"] for row in call({"rows": rows})[1]["rows"]}) == 1
    for body, field in (
        ({"rows": [ROWS[0], ROWS[1] | {"a": "old"}]}, "rows[1].a"),
        ({"rows": [ROWS[0] | {"seen": "2024-02-30"}]}, "rows[0].seen"),
        ({"rows": [ROWS[0] | {"id": 1.5}]}, "rows[0].id"),
        ({"rows": [{"id": "x"}]}, "rows[0].a"),
        ({"rows": []}, "rows"),
        ({"rows": ROWS[:1], "explian": True}, "explian"),
        ("{", "body"),
    ):
        status, reply = call(body)
        assert (status, reply["field"]) == (422, field)
    for unreadable, cause in ((b'{"rows": "\xff"}', "UTF-8"), (b"[" * 50_000, "nested")):
        status, reply = call(iter([unreadable]))
        assert status == 400
        assert cause in reply["message"]
    assert call("x", **{"Content-Length": str(1 << 30)})[0] == 413
    assert call({"rows": ROWS[:1]}, Host="elsewhere.example")[0] == 400
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        "--seed",
        "1",
        "-n",
        "30",
        "--checks",
        "all",
    ]
    done = subprocess.run(
        [*command, f"http://127.0.0.1:{call.port}/openapi.json"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout
    call.process.children()[0].kill()
    assert call.process.wait(60) == 5


def test_off_loopback_it_takes_a_token_and_tls(serve, scores):
    serve(start=False)
    save(Federation().fit(OURS, y, params()), "model")
    Path("token").write_text("sixteen-or-more-letters\n")
    tls = ["--tls-cert", "certs/cert.pem", "--tls-key", "certs/key.pem"]
    for flags in (tls, ["--token-file", "token"]):
        assert (
            "needs --token-file"
            in cli("serve-scores", "--model", "model", "--bind", "0.0.0.0", *flags, code=2)[
                "message"
            ]
        )
    context = ssl.create_default_context(cafile="certs/cert.pem")
    context.check_hostname = False
    call = scores(*tls, "--token-file", "token", "--max-body-bytes", 500, context=context)
    body, good = {"rows": ROWS[:1]}, {"Authorization": "Bearer sixteen-or-more-letters"}
    assert [call(body)[0], call(body, Authorization="Bearer é")[0], call(body, **good)[0]] == [
        401,
        401,
        200,
    ]
    assert [call(path="/openapi.json")[0], call(path="/health")] == [401, (200, {"version": 1})]
    assert call(iter([b" " * 400] * 2), **good)[0] == 413
