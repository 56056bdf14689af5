"""Damage to stored files, and restores to earlier moments. `make campaign` runs every case.

Every command must then give the scores of a model that one party has trained on the joined table,
or a message that names the cause. Whatever stops a command, `verify` must have reported.
"""

import collections
import itertools
import os
import random
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from moments import copy_parties
from parties import ROOT, cli, params, people
from services import TRAIN, serve_table, until

from hetero_boost import DataError, Guest, Params
from hetero_boost.errors import Unavailable
from hetero_pipelines import Updater, save
from hetero_pipelines.hosting.service import Service
from hetero_pipelines.hosting.settings import read_service
from hetero_pipelines.jobs.history import History

CASES = os.environ.get("HETERO_BOOST_DAMAGES", "5")  # how many, or "all"
SEED = int(os.environ.get("HETERO_BOOST_FAULT_SEED", 0))
ROUNDS = 4
# The moments of the story in order, each with the version that is current then.
CURRENT = {"first fit": None, "one version": 1, "second fit": 1, "rows waiting": 2}
DAMAGES = ("truncate", "flip a byte", "change a digit", "delete", "swap")
CAUSE = re.compile(r"damaged|lost|missing|stale|no share|another model|later release")
X, y = people()


@contextmanager
def serving(folder):
    """Run the host's service in this process. Yield the flags with which the guest reaches it."""
    service = Service(read_service(folder / "telco/host.toml"), folder / "telco")
    try:
        yield ["--host", f"telco=grpcs://127.0.0.1:{service.port}/people", "--certs", "certs"]
    finally:
        service.stop(Unavailable("it is shutting down"))


def tell_story(folder, moments):
    """Train two versions, and leave rows waiting. Copy both parties at each moment."""
    telco = serve_table(folder, "telco", X[["c", "d"]], policy="max_scored_rows = 999999")
    telco.file.write_text(f'listen = "127.0.0.1:0"\n{telco.settings}')
    guest = folder / "lender"
    table = X[["a", "b"]].assign(y=y)
    for name, rows in {"guest": table, "early": table[:50], "late": table[50:100]}.items():
        rows.to_csv(guest / f"{name}.csv")

    def copy_when_idle(moment):
        history = History(telco.folder / "state")
        until(lambda: len(telco.audit()) == len(history.entries()))
        copy_parties(folder, moments / moment)

    shutil.copy(ROOT / "tests/moments.py", guest)  # where the command looks for a callback
    with serving(folder) as host:
        train = [*TRAIN, *host, "--rounds", ROUNDS, "--callback", "moments:CopyInMidFit"]
        cli(*train, cwd=guest, env={"MOMENT": str(moments / "first fit")})
        copy_when_idle("one version")
        cli(*train, "--warm-start", cwd=guest, env={"MOMENT": str(moments / "second fit")})
        cli(*predict_words(host), cwd=guest)
        sizes = ["--rows-per-update", 100, "--rounds", 1]
        cli("update", "model", "--data", "early.csv", *sizes, *host, cwd=guest)
        copy_when_idle("rows waiting")


def predict_words(host):
    files = ["--data", "guest.csv", "--model", "model", "--cache", "cache"]
    return ["predict", *files, "--out", "scores.parquet", *host]


def right_scores(folder):
    """Return each version's scores, from one party that has all columns. 3 is the update's."""
    joined = X[list("abcd")]
    first = save(Guest().fit(joined, y, params(rounds=ROUNDS)), folder)
    second = save(Guest().fit(joined, y, warm_start=first), folder)
    models = {1: first, 2: second}
    updater = Updater(
        Guest(),
        folder,
        Params(rounds=1),
        rows_per_update=100,
        on_new_version=lambda old, new: models.update({3: new}),
    )
    updater.add(joined[:100], y[:100])
    return {version: Guest().predict(model, joined) for version, model in models.items()}


def stored_files(folder):
    """Return both parties' stored files, in an order that does not depend on random ids."""
    files = [
        path
        for root in ("lender/model", "lender/cache", "telco/state")
        for path in (folder / root).rglob("*")
        if path.is_file() and path.stat().st_size and not path.name.endswith("-journal")
    ]
    return sorted(files, key=lambda path: (kind_of(path, folder), path.stat().st_mtime_ns))


def kind_of(path, folder):
    return re.sub(r"[0-9a-f]{32,}", "ID", str(path.relative_to(folder)))


def damage(path, how, others, draw):
    content = bytearray(path.read_bytes())
    if how == "delete":
        path.unlink()
        return
    if how == "truncate":
        del content[draw.choice([0, draw.randrange(len(content))]) :]
    elif how == "flip a byte":
        place = draw.choice([place for place, byte in enumerate(content) if byte])
        content[place] ^= 1 << draw.randrange(8)
    elif how == "change a digit":
        place = draw.choice([found.start() for found in re.finditer(rb"\d", content)])
        content[place] = draw.choice(b"0123456789".replace(content[place : place + 1], b""))
    else:
        alike = [other for other in others if other.suffix == path.suffix]
        other = draw.choice([other for other in alike if other.parent == path.parent] or others)
        content, own = other.read_bytes(), content
        other.write_bytes(own)
    path.write_bytes(content)


def carry_on(folder, moment, expected):
    """Verify, predict, do the story's next step, and predict again. Return how that ended."""
    guest = folder / "lender"
    at_host = cli("verify", "--state", folder / "telco/state", code=(0, 3))
    refusals = []

    def run(*words):
        result = cli(*words, cwd=guest, code=(0, 3, 4))
        if result["outcome"] != "success":
            refusals.append(result["message"])
        return result

    def predict(host, version):
        if run(*predict_words(host))["outcome"] == "success":
            scores = pd.read_parquet(guest / "scores.parquet").set_index("id")
            right = expected[version].filter(like="prob")
            assert right.size and scores.loc[X.index, right.columns].equals(right), "wrong scores"

    try:
        with serving(folder) as host:
            at_guest = cli("verify", "model", *host, cwd=guest, code=(0, 3))
            version = CURRENT[moment]
            if version:
                predict(host, version)
            if moment == "rows waiting":
                step = run("update", "model", "--data", "late.csv", *host)
                if "buffer.sqlite is missing" in step["log"]:
                    return "warned"
            else:
                flags = ["--warm-start"] * bool(version) + ["--resume"] * ("fit" in moment)
                step = run(*TRAIN, *host, "--rounds", ROUNDS, *flags)
            if "is not made current" in step["log"]:
                return "warned"
            if step["outcome"] == "success":
                predict(host, (version or 0) + 1)
    except DataError as error:  # the service does not start
        refusals.append(str(error))
        at_guest = {}
    for message in refusals:
        assert CAUSE.search(message.replace(str(folder), "")), message
    is_reported = at_host.get("problems") or at_guest.get("problems")
    # A service is asked only about finished versions, so `verify` cannot see an unfinished job's.
    assert is_reported or not refusals or "fit" in moment, f"verify missed: {refusals}"
    return "refused" if refusals else "right"


@pytest.mark.timeout(3600 if CASES == "all" else 120 + 10 * int(CASES))
def test_damage_and_restores_end_in_the_right_scores_or_in_their_cause(tmp_path):
    moments = tmp_path / "moments"
    tell_story(tmp_path / "story", moments)
    expected = right_scores(tmp_path / "joined")
    restores = [(*pair, None, None) for pair in itertools.product(CURRENT, CURRENT)]
    damages = [
        (moment, moment, place, how)
        for moment in ("second fit", "rows waiting")
        for place in range(len(stored_files(moments / moment)))
        for how in DAMAGES
    ]
    draw = random.Random(SEED)
    cases = restores + damages
    if CASES != "all":
        cases = draw.sample(restores, min(len(restores), 1 + int(CASES) // 5))
        cases += draw.sample(damages, int(CASES) - len(cases))

    endings = collections.Counter()
    faults = []
    for number, (guests_moment, hosts_moment, place, how) in enumerate(cases):
        folder = tmp_path / str(number)
        shutil.copytree(moments / guests_moment / "lender", folder / "lender")
        shutil.copytree(moments / hosts_moment / "telco", folder / "telco")
        case = f"{number}: guest at {guests_moment}, host at {hosts_moment}"
        if how:
            files = stored_files(folder)
            path = files.pop(place)
            party = folder / Path(kind_of(path, folder)).parts[0]
            damage(path, how, [file for file in files if file.is_relative_to(party)], draw)
            case += f", {how} {kind_of(path, folder)}"
        try:
            ending = carry_on(folder, guests_moment, expected)
            order = list(CURRENT)
            if not how and order.index(guests_moment) <= order.index(hosts_moment):
                assert ending == "right", "a host's later copy must fit"
            endings[ending] += 1
        except AssertionError as error:
            faults.append(f"{case}: {error}")
    print(f"{len(cases)} cases: {dict(endings)}")
    assert not faults, "\n".join(faults)
