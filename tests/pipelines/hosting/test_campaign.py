"""Kills, freezes and cut links at seeded random moments. `make campaign` runs 200 a protocol."""

import collections
import os
import random
import signal
import subprocess
import time

import pytest
from parties import COMMAND, params, people, raw, shape
from services import TRAIN, Relay, until
from sklearn.metrics import log_loss

from hetero_boost import Guest
from hetero_pipelines import connect, load
from hetero_pipelines.storage.models import ModelStore

FAULTS = int(os.environ.get("HETERO_BOOST_FAULTS", 6))
SEED = int(os.environ.get("HETERO_BOOST_FAULT_SEED", 0))
PROTOCOL = os.environ.get("HETERO_BOOST_FAULT_PROTOCOL", "paillier")
TIMEOUT = 1.5
X, y = people()

HOSTS = {"telco": "cd", "shop": "ef"}
SETTINGS = {"rounds": 30, "row_sample": 0.8, "learning_rate": 0.02}
if PROTOCOL == "sealed":
    HOSTS = {"telco": "cdef"}
    SETTINGS = {"rounds": 10, "row_sample": 0.8, "learning_rate": 0.05, "holdout": 0.2}


def journal_size():
    try:
        return os.path.getsize("model/checkpoint.rounds")
    except FileNotFoundError:
        return None


def assert_same_trees(model, joined):
    """A sealed model is randomised, so it has only as many rounds, after its parent's own."""
    if not model.is_sealed:
        assert shape(model) == shape(joined)
        return
    assert model.rounds == joined.rounds
    assert model.summary["assessment"]["rows"] == joined.summary["assessment"]["rows"]
    if model.version > 1:
        parent = load("model", model.version - 1)
        assert model.share.sealed[: parent.rounds] == parent.share.sealed


def assert_same_scores(model, scores, joined):
    """A sealed model's are equally good, and not equal."""
    expected = Guest().predict(joined, X, raw=True)
    if model.is_sealed:
        loss = log_loss(y, scores.probability)
        assert loss == pytest.approx(log_loss(y, expected.probability), abs=0.04)
    else:
        assert (raw(scores) == raw(expected)).all()


@pytest.mark.timeout(180 + 20 * FAULTS)
def test_no_fault_hangs_a_job_loses_a_version_or_changes_the_model(serve):
    policy = f'max_rounds = 9999\nprotocols = ["{PROTOCOL}"]\nmax_scorings_per_id = 9999'
    services = {
        name: serve(name, columns, extra=f"timeout = {TIMEOUT}", policy=policy)
        for name, columns in HOSTS.items()
    }
    relays = {name: Relay(service.port) for name, service in services.items()}
    draw, struck, landed = random.Random(SEED), collections.Counter(), collections.Counter()
    command = [*COMMAND, *TRAIN, "--timeout", TIMEOUT, "--protocol", PROTOCOL]
    for name, value in SETTINGS.items():
        command += [f"--{name.replace('_', '-')}", value]
    for name, service in services.items():
        command += ["--host", f"{name}={service.url(port=relays[name].port)}"]
    store = ModelStore("model")
    expected = []

    def time_to_strike(guest):
        """Most faults of a sealed job wait for a new round, or its long start would take all."""
        if PROTOCOL != "sealed" or draw.random() < 0.25:
            return draw.uniform(0, 3)
        before = journal_size()
        until(lambda: journal_size() != before or guest.poll() is not None, 120)
        return draw.uniform(0, 1)

    def strike(guest):
        fault = draw.choice(["kill", "kill", "freeze", "freeze", "cut", "silent cut"])
        party = draw.choice([*services] if "cut" in fault else ["guest", *services])
        struck[fault, "guest" if party == "guest" else "host"] += 1
        landed["with a checkpoint" if os.path.exists("model/checkpoint.json") else "without"] += 1
        process = guest if party == "guest" else services[party].process
        if "cut" in fault:
            relays[party].cut(silently=fault != "cut")
        elif fault == "freeze":
            process.send_signal(signal.SIGSTOP)
            time.sleep(draw.uniform(0.2, 1.5) * TIMEOUT)
            process.send_signal(signal.SIGCONT)
        else:
            process.kill()
            process.wait()
            if party != "guest":
                services[party].start()

    with open("log", "w") as log:
        while struck.total() < FAULTS:
            # Each version has its own seed, as a job has its own data: it is not the job before.
            seed = len(expected)
            flags, code = ["--seed", seed, *["--warm-start"] * bool(expected)], None
            while code != 0:
                guest = subprocess.Popen(
                    list(map(str, command + flags + ["--resume"] * (code is not None))), stderr=log
                )
                try:
                    while guest.returncode is None and struck.total() < FAULTS:
                        try:
                            guest.wait(time_to_strike(guest))
                        except subprocess.TimeoutExpired:
                            strike(guest)
                    code = guest.wait(120)  # anything longer is a hang
                finally:
                    guest.kill()
                assert code in (0, 5, -9), open("log").read()[-2000:]  # noqa: SIM115
                assert store.versions()[: len(expected)] == list(range(1, len(expected) + 1))
            given = params(seed=seed, **SETTINGS)
            expected.append(Guest().fit(X, y, given, warm_start=expected[-1] if expected else None))
            assert store.versions()[-1] == len(expected)
            assert_same_trees(load("model"), expected[-1])

    with connect(
        {name: service.url() for name, service in services.items()}, certs="certs"
    ) as hosts:
        for version, joined in enumerate(expected, 1):
            model = load("model", version)
            assert_same_scores(model, Guest(hosts).predict(model, X, raw=True), joined)
    for name, service in services.items():
        relays[name].close()
        assert not service.events("error")
    print(f"{len(expected)} versions; faults: {dict(struck)}; {dict(landed)}")
