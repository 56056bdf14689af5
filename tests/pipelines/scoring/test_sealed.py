"""Online scoring with a sealed model, against a real host service."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import numpy as np
import pandas as pd
import pytest
from parties import people
from services import ScoringService, serve_table, until

from hetero_boost import Guest, Params
from hetero_boost.data.ids import encode_part
from hetero_boost.errors import InvalidArgument
from hetero_boost.guest import lookup_sessions
from hetero_boost.guest.hosts import HostLink
from hetero_boost.guest.lookup import question_for
from hetero_boost.guest.lookup_sessions import LookupSession
from hetero_boost.guest.online import OnlineScorer
from hetero_boost.guest.share_proof import share_proofs
from hetero_boost.host import lookup_session
from hetero_boost.model.reasons import Explaining
from hetero_boost.protocols.sealed import opening
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import Open
from hetero_pipelines import connect, save
from hetero_pipelines.hosting.local_host import LocalHostServer
from hetero_pipelines.hosting.local_orders import MAIN_DATASET, LocalHostOrders
from hetero_pipelines.hosting.lookup_sessions import MOST_SESSIONS
from hetero_pipelines.scoring.host_client import HostClient
from hetero_pipelines.storage.models import ModelStore
from hetero_pipelines.tables.settings import ReadSettings
from hetero_transfer.client import Client
from hetero_transfer.errors import PeerError, PeerUnavailable
from hetero_transfer.server import Server

X, y = people(objective="multiclass")
OURS = X[["a", "d"]]
ROWS = OURS.reset_index().replace({np.nan: None}).to_dict("records")
SEALED = Params(protocol="sealed", objective="multiclass", rounds=1, depth=2, bins=6)
CAP = 6
BATCH_SCORINGS = 2  # one for each version
POLICY = f'protocols = ["sealed"]\nmin_rounds = 1\nmax_scorings_per_id = {CAP}\nmax_jobs = 1\n'


class Deployment:
    """A host service, and a model with versions 1 and 2. Each test takes ids of its own."""

    def __init__(self, folder):
        self.host = serve_table(folder, "telco", X[["c", "e"]], policy=POLICY)
        self.host.settings = self.host.settings.replace('"train"', '"lookup", "train"')
        self.host.start()
        self.certs = folder / "lender/certs"
        self.model = folder / "lender/model"
        with self.connected() as hosts:
            guest = Guest(hosts)
            self.first = save(guest.fit(OURS, y, SEALED), self.model)
            second = guest.fit(OURS, y, Params(rounds=1), warm_start=self.first)
            self.second = save(second, self.model, promote=False)
            self.batch = {m.version: guest.predict(m, OURS) for m in (self.first, self.second)}
        self.flags = ["--model", self.model, "--host", f"telco={self.host.url()}"]
        self.flags += ["--certs", self.certs]

    def connected(self):
        return connect({"telco": self.host.url()}, certs=self.certs)

    @contextmanager
    def client(self):
        with self.connected() as hosts:
            yield noting_client(hosts["telco"])

    def expected(self, version, rows):
        return self.batch[version].iloc[rows].filter(like="probability").to_dict("records")


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    deployed = Deployment(tmp_path_factory.mktemp("sealed"))
    yield deployed
    deployed.host.stop()


@pytest.fixture
def disposable(tmp_path):
    """A deployment for one test to spoil. Tests run in any order, so the shared one must last."""
    deployed = Deployment(tmp_path)
    yield deployed
    deployed.host.stop()


def noting_client(link):
    """Return the scoring service's own client, which also notes the channel of each session."""
    client = HostClient("telco", link, seconds=60)
    client.channels = []
    open_session = client.client.open_session

    def open_and_note(peer):
        client.channels.append(open_session(peer))
        return client.channels[-1]

    client.client.open_session = open_and_note
    return client


def scorer_of(model, client):
    scorer = OnlineScorer(model, {"telco": client}, average=False, fallback=False)
    until(lambda: is_ready(scorer))
    return scorer


def is_ready(scorer):
    try:
        scorer.prepare_hosts()
    except PeerUnavailable:  # the host is reading its table
        return False
    return True


def score(scorer, *rows):
    ids = [encode_part(ROWS[row]["id"]) for row in rows]
    return scorer.score(ids, [[ROWS[row]["a"], ROWS[row]["d"]] for row in rows])


def probabilities(rows):
    return [{key: row[key] for key in row if key.startswith("probability")} for row in rows]


def marks(row):
    return {key: row[key] for key in ("prediction", "matched", "withheld")}


def scorings_left(scorer, row):
    return sum(not scored["withheld"] for scored in score(scorer, *[row] * CAP))


def test_sessions_are_reused_across_threads_and_versions_and_give_batch_scores(deployed):
    with deployed.client() as client:
        scorers = {m.version: scorer_of(m, client) for m in (deployed.first, deployed.second)}
        assert len(client.channels) == 1
        calls = [(version, row) for row in range(100, 108) for version in scorers]
        with ThreadPoolExecutor(8) as threads:
            found = list(threads.map(lambda call: score(scorers[call[0]], call[1]), calls))
        assert len(client.channels) <= lookup_sessions.MOST_SESSIONS
    for (version, row), scored in zip(calls, found, strict=True):
        assert probabilities(scored) == deployed.expected(version, [row])


def test_only_the_scores_of_admitted_rows_are_opened(deployed):
    with deployed.client() as client:
        scorer = scorer_of(deployed.first, client)
        received = []
        client.channels[0].listener = lambda name, message, tag: received.append((name, message))
        scored = score(scorer, *[120] * CAP, 121)
    left = CAP - BATCH_SCORINGS
    assert [row["withheld"] for row in scored] == [False] * left + [True] * BATCH_SCORINGS + [False]
    names = [name for name, _ in received if not name.endswith("_shares")]
    assert names == ["lookup", "known_ids", "want_scores", "scored_ids"]
    classes, bytes_per_score = 3, 6
    assert len(received[-1][1].data) == (left + 1) * classes * bytes_per_score


def test_a_look_up_that_breaks_before_its_scores_costs_no_scoring(deployed, monkeypatch):
    with deployed.client() as client:
        scorer = scorer_of(deployed.first, client)
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(LookupSession, "ask_for_scores", lambda *_: 1 / 0)
            score(scorer, 122)
        assert client.channels[0].over
        assert scorings_left(scorer, 122) == CAP - BATCH_SCORINGS
        assert len(client.channels) == 2


def test_a_look_up_that_breaks_at_its_scores_says_so_and_is_not_repeated(deployed, monkeypatch):
    def lose_link(link, shares):
        raise PeerUnavailable("telco", "was lost")

    with deployed.client() as client:
        scorer = scorer_of(deployed.first, client)
        with monkeypatch.context() as patch:
            patch.setattr(opening, "open_scores", lose_link)
            with pytest.raises(PeerUnavailable, match="may have counted these ids as scored"):
                score(scorer, 123)
        assert scorings_left(scorer, 123) == CAP - BATCH_SCORINGS - 1


def test_a_session_that_turns_out_to_be_lost_is_replaced_within_the_call(deployed):
    with deployed.client() as client:
        scorer = scorer_of(deployed.first, client)
        [channel] = client.channels
        channel.listener = lambda *_: channel.lose(PeerUnavailable("telco", "was lost"))
        assert probabilities(score(scorer, 124)) == deployed.expected(1, [124])
        assert scorings_left(scorer, 124) == CAP - BATCH_SCORINGS - 1


def test_a_silent_host_misses_its_deadline_and_one_call_at_a_time_then_waits(deployed):
    with deployed.client() as client:
        scorer = scorer_of(deployed.first, client)
        client._seconds = 0.3
        deployed.host.process.send_signal(signal.SIGSTOP)
        try:
            with pytest.raises(PeerUnavailable, match=r"did not answer within 0\.3 s$"):
                score(scorer, 125)
            client._seconds = 60
            with ThreadPoolExecutor() as threads:
                probe = threads.submit(score, scorer, 126)
                until(lambda: len(client.channels) == 2)
                with pytest.raises(PeerUnavailable, match="did not answer"):
                    score(scorer, 125)
                deployed.host.process.send_signal(signal.SIGCONT)
        finally:
            deployed.host.process.send_signal(signal.SIGCONT)
        assert probabilities(probe.result()) == deployed.expected(1, [126])
        assert scorings_left(scorer, 125) == CAP - BATCH_SCORINGS


def test_halves_that_do_not_belong_together_are_refused_and_the_session_goes_on(deployed):
    mixed = deployed.first.model_copy(update={"hosts": deployed.second.hosts})
    with deployed.client() as client:
        with pytest.raises(PeerError, match="its splits are not this model's"):
            scorer_of(mixed, client)
        scorer_of(deployed.first, client)
        assert len(client.channels) == 1


def test_a_stateless_look_up_gets_no_side_of_a_sealed_model(deployed):
    model = deployed.first
    ids = [encode_part(ROWS[0]["id"])]
    with deployed.client() as client:
        scorer_of(model, client)
        with pytest.raises(PeerError, match="refused the look-up"):
            client(question_for(model, model.hosts[0], share_proofs(model)["telco"], ids))


def test_a_guests_sessions_are_bounded_and_leave_room_for_its_jobs(deployed):
    request = Open(protocol=variables.VERSION, task="lookup", training_protocol="sealed")

    def open_session():
        channel = stack.enter_context(closing(hosts["telco"].endpoint.open_session("telco")))
        channel.send(variables.OPEN, request)
        channel.receive(variables.CONSENT)

    with ExitStack() as stack, deployed.connected() as hosts:
        for _ in range(MOST_SESSIONS):
            open_session()
        with pytest.raises(PeerUnavailable, match=f"has {MOST_SESSIONS} look-up sessions open"):
            open_session()
        scores = Guest(hosts).predict(deployed.first, OURS[200:210])
    pd.testing.assert_frame_equal(scores, deployed.batch[1][200:210])


def test_a_host_ends_an_idle_session_and_the_guest_opens_another(deployed, tmp_path, monkeypatch):
    """The host is a local one, here on a thread, with a copy of the service's share."""
    shutil.copytree(deployed.host.folder / "state/lender", tmp_path / "local")
    for key_file in deployed.host.folder.glob("state/*key*"):
        shutil.copy(key_file, tmp_path)
    orders = LocalHostOrders(
        name="telco",
        socket=str(tmp_path / "s"),
        tables={MAIN_DATASET: str(deployed.host.folder / "people.csv")},
        shares_folder=str(tmp_path),
        reading=ReadSettings(id="id").model_dump(),
        workers=1,
        timeout=60,
        patience=60,
    )
    host = LocalHostServer(orders, print, lambda thread: None)
    with closing(Client(orders.socket, paced=False)) as connection:
        client = noting_client(HostLink(connection, MAIN_DATASET))
        scorer = scorer_of(deployed.first, client)
        with monkeypatch.context() as patch:
            patch.setattr(lookup_session, "SESSION_IDLE_SECONDS", 0.01)
            scorer.prepare_hosts()
            until(lambda: client.channels[0].over)
        assert probabilities(score(scorer, *[0] * 20)) == deployed.expected(1, [0] * 20)
        assert len(client.channels) > 1
    host._server.stop()


def test_a_host_without_sessions_is_said_to_be_too_old(deployed, tmp_path):
    socket = str(tmp_path / "s")
    released = Server(socket, lambda channel, caller: None)
    with closing(Client(socket)) as client, pytest.raises(PeerError, match="telco is too old"):
        scorer_of(deployed.first, HostClient("telco", HostLink(client), 60))
    released.stop()


def test_what_needs_the_leaves_is_refused_by_name_before_any_call(deployed):
    hosts = {"telco": None}
    for name, average, fallback in (("unmatched", True, False), ("fallback", False, True)):
        with pytest.raises(InvalidArgument, match=f"{name}: the sealed protocol cannot .* because"):
            OnlineScorer(deployed.first, hosts, average=average, fallback=fallback)
    with deployed.client() as client:
        scorer = OnlineScorer(deployed.first, {"telco": client}, average=False, fallback=False)
        with pytest.raises(InvalidArgument, match="explain: the sealed protocol cannot"):
            scorer.score([b"id"], [[0.0, None]], explaining=Explaining())
        assert not client.channels


def test_the_service_follows_promotions_tables_restarts_and_deletions(disposable):
    deployed = disposable
    host = deployed.host
    with closing(ScoringService(*deployed.flags, "--lookup-seconds", 60)) as service:
        stranger = ROWS[1] | {"id": "stranger"}
        _, reply = service({"rows": [stranger, *ROWS[:20]]})
        assert probabilities(reply["rows"][1:]) == deployed.expected(1, range(20))
        assert marks(reply["rows"][0]) == {"prediction": None, "matched": False, "withheld": False}
        for name, reason in (("explain", "the row's path"), ("leaves", "which leaf")):
            status, reply = service({"rows": ROWS[:1], name: True})
            assert (status, reply["field"]) == (422, name)
            assert reason in reply["message"]

        ModelStore(deployed.model).promote(2)
        until(lambda: service(path="/health")[1]["version"] == 2)
        _, reply = service({"rows": ROWS[:20]})
        assert probabilities(reply["rows"]) == deployed.expected(2, range(20))

        X[["c", "e"]].rename({ROWS[1]["id"]: "stranger"}).to_csv(host.folder / "next.csv")
        shutil.move(host.folder / "next.csv", host.folder / "people.csv")
        until(lambda: service({"rows": [stranger]})[1]["rows"][0]["matched"])
        assert probabilities(service({"rows": [stranger]})[1]["rows"]) == deployed.expected(2, [1])

        host.process.terminate()
        host.process.wait()
        assert service({"rows": ROWS[:1]})[0] == 503
        assert any(record.get("unknown_ids") for record in host.audit())
        assert ROWS[0]["id"] not in (host.folder / "log").read_text()

        spent = host.audit()[-1]["spent"]["people"]
        host.settings += f"max_scored_rows = {spent['scored_rows'] + 5}\n"
        host.settings += f"max_offered_ids = {spent['offered_ids'] + 10}\n"
        host.start()
        until(lambda: service({"rows": [ROWS[0] | {"id": "nobody"}]})[0] == 200)
        status, reply = service({"rows": [ROWS[0]] * 6})
        assert status == 502
        assert "scored rows in all, and 5 are left" in reply["message"]
        rows = service({"rows": [ROWS[0]] * 3})[1]["rows"]  # it has had four scores
        assert probabilities(rows[:2]) == deployed.expected(2, [0, 0])
        assert marks(rows[2]) == {"prediction": None, "matched": True, "withheld": True}
        assert "offered ids in all, and 0 are left" in service({"rows": ROWS[2:3]})[1]["message"]

        for file in host.folder.glob(f"state/lender/*/{deployed.second.version_id}.json"):
            file.unlink()
        status, reply = service({"rows": ROWS[2:3]})
        assert status == 502
        assert "it has no share of this version" in reply["message"]
        host.process.terminate()
        host.process.wait()
        record = host.audit()[-1]
        assert (record["ids"], record["unknown_ids"], record["withheld_ids"]) == (4, 1, 1)
