"""One message, or one stored value, is damaged at random. Nobody may crash or be left waiting."""

import copy
import json
import os
import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from google.protobuf.message import DecodeError, Message
from parties import Federation, params, people

from hetero_boost import Guest, Host
from hetero_boost.data.ids import encode_part
from hetero_boost.data.table import read_columns
from hetero_boost.guest.checkpoint import Checkpoint
from hetero_boost.guest.lookup_sessions import SessionHost, SessionPool
from hetero_boost.guest.online import OnlineScorer
from hetero_boost.host.lookup import LookupResponder, check_question
from hetero_boost.host.lookup_session import AdmittedLookup, serve_session
from hetero_boost.host.policy import UNRESTRICTED
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.model import Model
from hetero_boost.params import HostRules
from hetero_boost.protocols import PROTOCOL_NAMES, SEALED
from hetero_boost.share import HostShare
from hetero_boost.wire.outcomes import outcome_of
from hetero_pipelines.storage.files import read_record
from hetero_transfer import memory_pair
from hetero_transfer.channel import Channel

CASES = int(os.environ.get("HETERO_BOOST_FUZZ_CASES", 150))
pytestmark = pytest.mark.timeout(180 + 2 * CASES)

X, y = people(40)
SETTINGS = params(rounds=2, depth=2, bins=4, min_child_weight=0)
REFUSALS = {"invalid_argument", "data_error", "peer_error"}
# The lattice protocol's own messages, and those of the others that its code acts on.
LATTICE_TARGETS = {"lattice_setup", "hint", "node_count", "vectors", "flooded_sums"}
LATTICE_TARGETS |= {"open", "shapes", "sample"}
# The same for the sealed protocol.
SEALED_TARGETS = {"sealed_walk", "sealed_setup", "sealed_terms", "sealed_columns", "scored"}
SEALED_TARGETS |= {"open", "guest_shares", "host_shares"}
SEALED_TARGETS |= {"lookup", "known_ids", "want_scores", "scored_ids"}
SEALED_SETTINGS = params(rounds=1, depth=1, bins=2, min_child_weight=0, protocol=SEALED)

ODD_INTEGERS = [0, 1, 2, 3, 7, 41, 255, 256, 513, 2048, 65536, 2**31 - 1, 2**32 - 1]
ODD_FLOATS = [-1.0, 0.5, 1e9, 1e300, float("nan")]
ODD_TEXTS = ["", "../x", "|O", "<f8", "train", "predict", "release", "f" * 32, "\0" * 9999]
ODD_JSON = [None, -1, 1e308, -1e308, float("nan"), 2**70, "", "x", "number", "category", "date"]
ODD_JSON += [[], {}, True, 0.5, *ODD_INTEGERS]


def damaged_bytes(data, draw):
    at = draw.randrange(len(data) + 1)
    patch = draw.choice([bytes([draw.randrange(256)]), b"\0" * 140, b"\xff" * 140, b"\1"])
    cut_short = data[:at]
    patched = (data[:at] + patch + data[at + len(patch) :])[: len(data)]
    filled = patch[:1] * len(data)
    return draw.choice([cut_short, data + data, patched, patched, patched, filled])


def damaged_value(value, draw):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return draw.choice([*ODD_INTEGERS, value + 1, max(0, value - 1)])
    if isinstance(value, float):
        return draw.choice(ODD_FLOATS)
    if isinstance(value, bytes):
        return damaged_bytes(value, draw)
    return draw.choice(ODD_TEXTS)


def damage_message(message, draw):
    """Damage one field in place, or now and then the message's bytes."""
    fields = list(message.DESCRIPTOR.fields)
    if not fields or draw.random() < 0.15:
        try:
            message.ParseFromString(damaged_bytes(message.SerializeToString(), draw))
        except DecodeError:
            message.Clear()
        return
    field = draw.choice(fields)
    value = getattr(message, field.name)
    try:
        if isinstance(value, Message):
            damage_message(value, draw)
        elif isinstance(value, int | float | str | bytes):
            setattr(message, field.name, damaged_value(value, draw))
        elif value:
            damage_list(value, draw)
    except ValueError:  # it does not fit the field
        message.ClearField(field.name)


def damage_list(items, draw):
    if draw.random() < 0.3:
        if draw.random() < 0.5:
            items.pop()
        else:
            items.append(items[0])
        return
    at = draw.randrange(len(items))
    if isinstance(items[at], Message):
        damage_message(items[at], draw)
    else:
        items[at] = damaged_value(items[at], draw)


@dataclass(frozen=True)
class Ending:
    """How a job between the guest and one host ended."""

    errors: list  # of the parties that had one
    sent: Counter  # how many messages of each variable
    deadlock: dict  # what each party waited for, if both waited with nothing on its way

    @property
    def outcomes(self):
        return {outcome_of(error) for error in self.errors}

    def gave_up_on(self, name):
        """Say whether a party waited in vain for this variable, and the job then ended cleanly."""
        one_gave_up_and_told_the_other = self.outcomes == {"peer_unavailable", "peer_error"}
        return name in self.deadlock.values() and one_gave_up_and_told_the_other


class FaultyWire:
    """Stands in for `Channel.send` and `receive` during one job, and tampers with one message.

    It counts the messages that are on their way, and so sees a deadlock without a clock. It then
    takes away the patience of the party that came last, which ends the job as waiting would.
    """

    def __init__(self, patch, target, tamper):
        self.sent = Counter()
        self.deadlock = {}
        self._target = target
        self._tamper = tamper
        self._lock = threading.Lock()
        self._on_the_way_to = Counter()
        self._awaited_by = {}
        self._send = Channel.send
        self._receive = Channel.receive
        patch.setattr(Channel, "send", lambda *arguments: self.send(*arguments))
        patch.setattr(Channel, "receive", lambda *args, **options: self.receive(*args, **options))

    def send(self, channel, variable, message, tag=()):
        self.sent[variable.name] += 1
        if (variable.name, self.sent[variable.name]) == self._target:
            message = self._tamper(copy.deepcopy(message))
        if message is None:
            return
        with self._lock:
            self._on_the_way_to["host" if channel.role == "guest" else "guest"] += 1
        self._send(channel, variable, message, tag)

    def receive(self, channel, variable, tag=(), **options):
        with self._lock:
            self._awaited_by[channel.role] = variable.name
            both_wait = len(self._awaited_by) == 2
            if both_wait and self._on_the_way_to.total() == 0 and not channel.over:
                self.deadlock = dict(self._awaited_by)
                channel.patience = 0
        try:
            return self._receive(channel, variable, tag, **options)
        finally:
            with self._lock:
                del self._awaited_by[channel.role]
                self._on_the_way_to[channel.role] -= 1


def run_job(protocol, target=None, tamper=None):
    """Train with validation. `target` is a variable's name, and which of its messages, from 1.

    `tamper` is given a copy of that message, and returns what to send, or None to drop it.
    """
    guest_end, host_end = memory_pair(patience=60)
    host = Host(host_end, workers=1)
    guest = Guest({"h": guest_end}, workers=1)
    theirs = X[["c", "d"]]
    settings = SETTINGS.model_copy(update={"protocol": protocol})
    if protocol == SEALED:
        settings = SEALED_SETTINGS
    serve = partial(host.fit, theirs[:30], validation=theirs[30:])
    ask = partial(guest.fit, X[["a"]][:29], y[:29], settings, validation=(X[30:], y[30:]))
    return run_on_faulty_wire([serve, ask], target, tamper)


def run_on_faulty_wire(calls, target, tamper):
    """Make both parties' calls at once."""
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor() as threads:
        wire = FaultyWire(patch, target, tamper)
        parties = [threads.submit(call) for call in calls]
    errors = [party.exception() for party in parties if party.exception()]
    return Ending(errors, wire.sent, wire.deadlock)


@pytest.fixture(scope="module", params=[name for name in PROTOCOL_NAMES if name != SEALED])
def protocol(request):
    return request.param


@pytest.fixture(scope="module")
def honest(protocol):
    """How many messages of each variable an undamaged job sends."""
    ending = run_job(protocol)
    assert (ending.errors, ending.deadlock) == ([], {})
    return ending.sent


def message_never_sent(name, honest, damaged):
    """Return the variable that a damaged message makes a party expect in vain, if there is one.

    Some messages say how many others follow, or whether a reply is due. Damage that leaves such a
    message well formed has the effect of a dropped one: the party that waits has been told nothing
    that an honest, slow peer might not have said. No other damage may leave a party waiting.
    """
    match name:
        case "id_offer" if damaged.count > honest.count:
            return "blinded_ids"
        case "id_reply" if damaged.count > honest.count:
            return "host_tags"
        case "shapes" if bins_announced(damaged) > bins_announced(honest):
            return "sums"
        case "sample" if has_further_bits(honest.columns, damaged.columns):
            return "sums"
        case "sample" if has_further_bits(damaged.rows, honest.rows):
            return "gradients"
        case "nodes" if damaged.count == 0 and not damaged.node_of_row.data:
            return "sums"
        case "sums" if 0 < damaged.count < honest.count:  # the rest seem to follow
            return "sums"
        case "choices" if not damaged.choices and not damaged.nodes.count:
            return "splits"
    return None


def lattice_message_never_sent(name, honest, damaged):
    """Do the same as `message_never_sent`, for the messages in `LATTICE_TARGETS`."""
    match name:
        case "shapes" if bins_announced(damaged) > bins_announced(honest):
            return "hint"
        case "sample" if has_further_bits(honest.columns, damaged.columns):
            return "flooded_sums"
        case "node_count" if damaged.value == 0:
            return "flooded_sums"
    return None


def bins_announced(shapes):
    return sum(column.bins if column.has_missing else column.bins - 1 for column in shapes.columns)


def has_further_bits(array, other):
    """Say whether an array of bits has one set that the other has not."""
    return int.from_bytes(array.data) & ~int.from_bytes(other.data) != 0


def run_damaged_job(protocol, case, honest):
    """Damage one message, chosen by the seed `case`.

    Return the message's name, the job's ending, and any variable that it is right to wait for.
    """
    draw = random.Random(case)
    name = draw.choice(sorted(honest if protocol == "paillier" else LATTICE_TARGETS))
    never_sent = None

    def damage(message):
        nonlocal never_sent
        original = copy.deepcopy(message)
        damage_message(message, draw)
        never_sent = message_never_sent(name, original, message)
        if protocol == "lattice":
            never_sent = lattice_message_never_sent(name, original, message)
        return message

    ending = run_job(protocol, (name, draw.randint(1, honest[name])), damage)
    return name, ending, never_sent


@pytest.mark.filterwarnings("ignore:few ids matched")
def test_a_damaged_message_ends_in_a_refusal_or_a_result_with_nobody_left_waiting(protocol, honest):
    faults = []
    refused = 0
    cases = CASES if protocol == "paillier" else CASES // 3  # it has a third as many targets
    for case in range(cases):
        name, ending, never_sent = run_damaged_job(protocol, case, honest)
        if ending.deadlock:
            as_it_should = ending.gave_up_on(never_sent)
        else:
            as_it_should = ending.outcomes <= REFUSALS  # and so nobody's patience ran out
        if not as_it_should:
            faults.append(f"case {case}, {name}: {ending.deadlock} {ending.errors}")
        if ending.outcomes == {"peer_error"}:
            refused += 1
    assert not faults, "\n".join(faults)
    assert refused > cases / 3


def test_a_dropped_message_is_noticed_from_the_next_or_else_waited_for(protocol, honest):
    """If its sender goes on to wait for a reply, nothing tells the loss from a slow party."""
    noticed = set()
    for name in honest:
        ending = run_job(protocol, (name, 1), lambda message: None)
        if ending.deadlock:
            assert ending.gave_up_on(name), name
        else:
            assert ending.outcomes == {"peer_error"}, name
            noticed.add(name)
    assert noticed >= {"matched", "booster_dim", "sample", "stop_flag", "committed"}
    assert noticed.isdisjoint({"open", "consent", "gradients", "sums", "splits", "commit"})
    if protocol == "lattice":
        assert noticed & LATTICE_TARGETS == {"shapes", "hint", "sample", "node_count"}


@pytest.fixture(scope="module")
def sealed_model():
    """A federation, and its sealed model, in which each party has a split."""
    federation = Federation(host=X[["c"]])
    labels = 2.0 * (X.c > X.c.median()) + (X.a > X.a.median())
    settings = SEALED_SETTINGS.model_copy(update={"depth": 2, "objective": "squared"})
    model = federation.fit(X[["a"]], labels, settings)
    assert set(model.share.sealed_rounds[0].trees[0].nodes) == set("gh.")
    return federation, model


def run_sealed_prediction(federation, model, target=None, tamper=None):
    """Predict with a new guest, which has no cached scores. See `run_job` for the arguments."""
    guest = Guest({"host": federation.ends["host"][0]}, workers=1)
    serve = partial(federation.hosts["host"].predict, X[["c"]])
    return run_on_faulty_wire([serve, partial(guest.predict, model, X)], target, tamper)


def run_sealed_session(federation, model, target=None, tamper=None):
    """Look up an unknown id and three known ones, of which the host withholds the first."""
    guest_end, host_end = memory_pair(patience=60)
    channel = guest_end.open("host")
    stored = federation.share("host", model)
    snapshot = Snapshot(X[["c"]], HostRules(), b"key")
    table = read_columns(snapshot.frame, stored.share.columns, stored.share.splits)
    responder = LookupResponder(snapshot, stored, table)

    @contextmanager
    def admit(question):
        check_question(question)
        responder.require_proof(question.share_proof)
        found = responder.find(question.ids)
        yield AdmittedLookup(found, charge=lambda: np.arange(len(found.rows)) > 0)

    def serve():
        with closing(host_end.open("guest")) as hosts_channel:
            serve_session(hosts_channel, UNRESTRICTED, admit, timeout=60)

    def ask():
        host = SessionHost("host", "people", lambda: channel, lambda size: 60, nullcontext)
        hosts = {"host": SimpleNamespace(sessions=partial(SessionPool, host))}
        scorer = OnlineScorer(model, hosts, average=False, fallback=False)
        ids = [encode_part(name) for name in ["stranger", *X.index[:3]]]
        with closing(channel):
            scorer.score(ids, [[0.5]] * len(ids))

    return run_on_faulty_wire([serve, ask], target, tamper)


@pytest.fixture(scope="module", params=["training", "prediction", "session"])
def sealed_job(request, sealed_model):
    """A function that runs a sealed job, and how many of each target an undamaged one sends."""
    run = partial(run_job, SEALED)
    if request.param == "prediction":
        run = partial(run_sealed_prediction, *sealed_model)
    if request.param == "session":
        run = partial(run_sealed_session, *sealed_model)
    ending = run()
    assert (ending.errors, ending.deadlock) == ([], {})
    return run, {name: ending.sent[name] for name in sorted(SEALED_TARGETS & ending.sent.keys())}


@pytest.mark.filterwarnings("ignore")
def test_a_damaged_sealed_message_ends_in_a_refusal_or_a_result(sealed_job):
    """Any bytes of the right length are some share, so other bits in a share go unnoticed."""
    run, honest = sealed_job
    faults = []
    refused = 0
    cases = CASES // 10  # a sealed job takes far longer than the others
    for case in range(cases):
        draw = random.Random(case)
        name = list(honest)[case % len(honest)]

        def damage(message, draw=draw):
            damage_message(message, draw)
            return message

        # The first messages of shares, which set up the transfers, are the least like the rest.
        number = draw.randint(1, min(honest[name], draw.choice([5, honest[name]])))
        ending = run((name, number), damage)
        if ending.deadlock or not ending.outcomes <= REFUSALS:
            faults.append(f"case {case}, {name} {number}: {ending.deadlock} {ending.errors}")
        if ending.outcomes == {"peer_error"}:
            refused += 1
    assert not faults, "\n".join(faults)
    assert refused > cases / 3


@pytest.mark.filterwarnings("ignore")
def test_a_dropped_sealed_message_is_noticed_from_the_next_or_else_waited_for(sealed_job):
    run, honest = sealed_job
    for name in honest:
        ending = run((name, 1), lambda message: None)
        if ending.deadlock and "lookup" in honest:  # a new session may do better, both are told
            assert name in ending.deadlock.values(), name
            assert "peer_unavailable" in ending.outcomes, name
            assert ending.outcomes <= {"peer_unavailable", "peer_error"}, name
        elif ending.deadlock:
            assert ending.gave_up_on(name), name
        else:
            assert ending.outcomes == {"peer_error"}, name


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("party", ["guest", "host"])
def test_a_sealed_tree_with_none_of_a_partys_columns_is_refused(party):
    """The parties would disagree on whose vectors are due, and wait for each other."""

    def clear(message):
        getattr(message, party).data = b"\0"
        return message

    ending = run_job(SEALED, ("sealed_columns", 1), clear)
    assert (ending.outcomes, ending.deadlock) == ({"peer_error"}, {})


def test_opened_scores_that_no_leaves_add_up_to_are_refused(sealed_model):
    def reverse(message):
        message.data = message.data[::-1]
        return message

    last = run_sealed_prediction(*sealed_model).sent["host_shares"]
    ending = run_sealed_prediction(*sealed_model, ("host_shares", last), reverse)
    assert ending.outcomes == {"peer_error"}
    assert "its share of a score does not fit ours" in str(ending.errors[-1])


def damage_json(content, draw):
    """Delete or replace one value, at any depth. A model's summary is left alone."""
    parent = None
    key = None
    while isinstance(content, dict | list) and content and (parent is None or draw.random() < 0.9):
        if isinstance(content, dict):
            key = draw.choice([name for name in content if name != "summary"])
        else:
            key = draw.choice(range(len(content)))
        parent = content
        content = parent[key]
    if draw.random() < 0.2:
        del parent[key]
    else:
        parent[key] = draw.choice(ODD_JSON)


class AllCheckpoints:
    """A checkpoint store that keeps every checkpoint in memory."""

    locked = nullcontext

    def __init__(self, *kept):
        self.kept = list(kept)
        self.save = self.kept.append

    def load(self):
        return self.kept[-1]

    def append(self, trained):
        self.kept.append(self.kept[-1].with_rounds([trained]))


def assert_damage_is_refused_or_harmless(record, use, path, cases=2 * CASES):
    """Damage a stored record in many ways, read each back, and call `use` with it."""
    crashes = []
    refused = 0
    for case in range(cases):
        content = json.loads(record.model_dump_json())
        damage_json(content, random.Random(case))
        path.write_text(json.dumps(content))
        try:
            use(read_record(path, type(record)))
        except Exception as error:
            refused += 1
            if outcome_of(error) not in REFUSALS:
                crashes.append(f"case {case}: {error!r}")
    assert not crashes, "\n".join(crashes)
    assert cases / 2 < refused < cases


def evaluate(federation, model):
    score_afresh(federation, partial(federation.evaluate, model, X, y, unmatched="average"))


def score_afresh(federation, score):
    """Call `score` with a new guest, which has no cached scores. A host's crash comes first."""
    federation.guest = Guest({"host": federation.ends["host"][0]})
    try:
        score()
    finally:
        for served in federation.served.values():
            if served.exception() and outcome_of(served.exception()) not in REFUSALS:
                raise served.exception()


@pytest.mark.filterwarnings("ignore")
def test_no_damaged_model_is_an_internal_error(tmp_path):
    federation = Federation(host=X[["c", "d"]])
    model = federation.fit(X[["a"]], y, SETTINGS)

    def use(damaged: Model):
        if {host.name for host in damaged.hosts} == {"host"}:  # the federation has no other
            evaluate(federation, damaged)

    assert_damage_is_refused_or_harmless(model, use, tmp_path / "model")


@pytest.mark.filterwarnings("ignore")
def test_no_damaged_host_share_is_an_internal_error(tmp_path):
    federation = Federation(host=X[["c", "d"]])
    model = federation.fit(X[["a"]], y, SETTINGS)

    def use(damaged: HostShare):
        federation.hosts["host"]._shares._versions[model.model_id, model.version_id] = damaged
        evaluate(federation, model)

    assert_damage_is_refused_or_harmless(federation.share("host", model), use, tmp_path / "share")


@pytest.mark.filterwarnings("ignore")
def test_no_damaged_checkpoint_is_an_internal_error(tmp_path):
    checkpoints = AllCheckpoints()
    Guest().fit(X, y, SETTINGS, checkpoints=checkpoints)
    after_one_round = checkpoints.kept[1]

    def use(damaged: Checkpoint):
        if damaged.model.params.rounds < 50:  # more would only take long
            Guest().fit(X, y, checkpoints=AllCheckpoints(damaged), resume=True)

    assert_damage_is_refused_or_harmless(after_one_round, use, tmp_path / "checkpoint")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("half", ["guest", "host"])
def test_no_damaged_half_of_a_sealed_model_is_an_internal_error(sealed_model, tmp_path, half):
    federation, model = sealed_model
    versions = federation.hosts["host"]._shares._versions
    share = federation.share("host", model)

    def use(damaged):
        guests, hosts = (damaged, share) if half == "guest" else (model, damaged)
        if [host.name for host in guests.hosts] != ["host"]:  # the federation has no other
            return
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(versions, (model.model_id, model.version_id), hosts)
            score_afresh(federation, partial(federation.predict, guests, X))

    record = model if half == "guest" else share
    assert_damage_is_refused_or_harmless(record, use, tmp_path / half, CASES // 7)
