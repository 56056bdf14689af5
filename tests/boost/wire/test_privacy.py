"""Everything that crosses the channels of a training and a prediction, against the promises.

test_declared_fields.py says what may cross. These tests look at what does. The sealed protocol
takes one host and promises more, so it has tests/boost/protocols/sealed/test_views.py.
"""

import math
import struct
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd
import phe
import pytest
from google.protobuf.message import Message
from leak_search import Haystack
from parties import Federation, params, people, shuffled
from scipy import stats

from hetero_boost import DataError, Model
from hetero_boost.protocols import PROTOCOL_NAMES, SEALED
from hetero_boost.protocols.paillier.guest import key as guest_key
from hetero_boost.protocols.secureboost.guest import booster
from hetero_boost.tree.gradients import GRADIENT
from hetero_boost.wire import variables
from hetero_crypto.lattice.wide import NUMBER_BYTES
from hetero_crypto.numbers import from_rows
from hetero_crypto.paillier import Packer
from hetero_transfer import PeerError
from hetero_transfer.channel import Channel, Variable

SEED = 0x5EED5EED5EED
HOSTS = ("alpha", "bravo")
COMMON_ROWS = 140
ROW_SAMPLE = 0.9
ROUNDS = 2
SEALED_VARIABLES = {"sealed_walk", "sealed_setup", "sealed_terms", "sealed_columns", "scored"}
SEALED_VARIABLES |= {"guest_shares", "host_shares", "lookup", "known_ids", "want_scores"}
SEALED_VARIABLES |= {"scored_ids"}
# Those of counting, screening, choosing columns and tuning, which this job does not do.
OTHER_TASKS = {"shuffled_ids", "root_count", "column_numbers", "screened", "column_choices"}
OTHER_TASKS |= {"choices_accepted", "folds", "fits_allowed"}


@dataclass(frozen=True)
class Sent:
    receiver: str
    name: str
    message: Message


class Recording:
    """What crosses any channel while `patch` is active, and some secrets from inside the parties.

    Attributes:
        wire: By role, the bytes of all frames that reached the guest, or any host.
        packings: For each call of `Packer.pack`, the packer, the sums and their ciphertexts.
    """

    def __init__(self, patch):
        self.sent = []
        self.wire = defaultdict(bytearray)
        self.keys = []
        self.gradients = []
        self.packings = []
        send = Channel.send
        deliver = Channel.deliver
        pack = Packer.pack

        def recording_send(channel, variable, message, tag=()):
            self.sent.append(Sent(channel.peer, variable.name, message))
            send(channel, variable, message, tag)

        def recording_deliver(channel, frame, timeout=None):
            self.wire[channel.role].extend(frame.SerializeToString())
            deliver(channel, frame, timeout)

        def recording_pack(packer, sums):
            packed = pack(packer, sums)
            self.packings.append((packer, sums, packed))
            return packed

        patch.setattr(Channel, "send", recording_send)
        patch.setattr(Channel, "deliver", recording_deliver)
        patch.setattr(Packer, "pack", recording_pack)
        patch.setattr(guest_key, "PrivateKey", keeping(guest_key.PrivateKey, self.keys))
        patch.setattr(booster, "quantise", keeping(booster.quantise, self.gradients))

    def named(self, name, to=None):
        """Return the messages of one variable, to one party or to any."""
        return [s.message for s in self.sent if s.name == name and to in (None, s.receiver)]


def keeping(function, results):
    """Wrap a function so that it appends each result to `results`."""

    def wrapped(*arguments):
        result = function(*arguments)
        results.append(result)
        return result

    return wrapped


def rows_of(array):
    return np.frombuffer(array.data, array.dtype).reshape(array.shape)


def integers_in(arrays):
    return [integer for array in arrays for integer in from_rows(rows_of(array))]


def fields_set(messages):
    return {field.name for message in messages for field, _ in message.ListFields()}


@dataclass(frozen=True)
class Job:
    """A training and a prediction with two hosts. Columns a and b of `X` are the guest's."""

    X: pd.DataFrame
    y: pd.Series
    federation: Federation
    model: Model
    scores: pd.DataFrame
    seen: Recording

    def cells(self, letters):
        """Return some columns' numbers, as they were given and as a party keeps them."""
        given = self.X[[f"secret column {letter}" for letter in letters]].to_numpy().ravel()
        return [*given, *given.astype(np.float32)]

    def guests_numbers(self):
        """Return each kind of number that the guest must keep to itself."""
        trees = self.model.trees + self.model.own.trees
        gradients = self.seen.gradients
        return {
            "labels": self.y,
            "start score": self.model.start_scores,
            "gradients": np.concatenate([tree.exact[GRADIENT] for tree in gradients]),
            "quantised gradients": np.concatenate([tree.integers[GRADIENT] for tree in gradients]),
            "scores": self.scores.prediction,
            "leaves": [value for tree in trees for value in tree.value],
            "gains": [gain for tree in trees for gain in tree.gain],
            "losses": self.model.summary["loss"],
            "cells": self.cells("ab"),
        }

    def hosts_thresholds(self):
        shares = [self.federation.share(host, self.model).share for host in HOSTS]
        return [split.threshold for share in shares for split in share.splits if split.threshold]


def recorded_job(protocol):
    X, y = people(200, objective="squared")
    X = X.add_prefix("secret column ").set_axis("customer-" + X.index)
    X["secret column d"] = "town of " + X["secret column d"]
    y.index = X.index
    own = shuffled(X.iloc[:170, :2])
    federation = Federation(alpha=shuffled(X.iloc[10:, 2:4]), bravo=shuffled(X.iloc[30:190, 4:]))
    settings = params(rounds=ROUNDS, bins=6, key_bits=2048, seed=SEED, row_sample=ROW_SAMPLE)
    settings = settings.model_copy(update={"protocol": protocol})
    with pytest.MonkeyPatch.context() as patch:
        seen = Recording(patch)
        model = federation.fit(own, y[own.index], settings)
        scores = federation.predict(model, own.iloc[5:], unmatched="average")
    return Job(X, y, federation, model, scores, seen)


@pytest.fixture(scope="module")
def paillier_job():
    return recorded_job("paillier")


@pytest.fixture(scope="module")
def lattice_job():
    return recorded_job("lattice")


@pytest.fixture(params=[name for name in PROTOCOL_NAMES if name != SEALED])
def job(request):
    return request.getfixturevalue(f"{request.param}_job")


def leaks_in(data, secrets):
    """Return, for each kind of secret that has leaked into `data`, the spellings that it is in."""
    haystack = Haystack(bytes(data))
    found = {kind: haystack.leaks(numbers) for kind, numbers in secrets.items()}
    return {kind: spellings for kind, spellings in found.items() if spellings}


def test_the_recorded_job_sends_every_variable_that_it_can(job):
    defined = {value.name for value in vars(variables).values() if isinstance(value, Variable)}
    others = {
        "paillier": {"lattice_setup", "hint", "node_count", "vectors", "flooded_sums"},
        "lattice": {"key", "gradients", "nodes", "sums"},
    }[job.model.params.protocol]
    never_sent = {"same_ids", "released"} | OTHER_TASKS | others | SEALED_VARIABLES
    assert {sent.name for sent in job.seen.sent} == defined - never_sent


def test_no_message_carries_a_field_that_its_type_does_not_define(job):
    for sent in job.seen.sent:
        known = type(sent.message)()
        known.CopyFrom(sent.message)
        known.DiscardUnknownFields()
        assert known.ByteSize() == sent.message.ByteSize(), sent.name


def test_fields_that_need_somebodys_choice_stay_empty_without_it(job):
    requests = job.seen.named("open")
    named = {"training_protocol"} if job.model.params.protocol == "lattice" else set()
    assert fields_set(requests) == named | {
        "protocol",
        "job_id",
        "task",
        "model_id",
        "share_id",
        "share_proof",
        "training",
        "wants_drift",
    }
    training = fields_set(request.training for request in requests)
    assert training == {"version_id", "rounds", "depth", "bins", "key_bits", "column_numbers"}
    assert fields_set(request.training.column_numbers for request in requests) == set()
    assert fields_set(job.seen.named("consent")) == named | {
        "fingerprints",
        "id_parts",
        "tells_drift",
    }
    assert fields_set(job.seen.named("published")) == {"numbers"}
    assert fields_set(job.seen.named("stop_flag")) == {"stop", "rounds"}


def test_no_host_gets_a_label_gradient_score_leaf_or_guest_value(job):
    received = job.seen.wire["host"]
    assert leaks_in(received, job.guests_numbers() | {"seed": [SEED]}) == {}
    assert b"secret column" not in received
    assert SEED.to_bytes(6, "little") not in received


def test_hosts_shares_hold_nothing_of_the_guests(job):
    stored = "".join(job.federation.share(host, job.model).model_dump_json() for host in HOSTS)
    assert leaks_in(stored.encode(), job.guests_numbers()) == {}
    assert "secret column a" not in stored
    assert "customer-" not in stored


def test_the_guest_gets_no_host_value_threshold_category_or_column_name(job):
    received = job.seen.wire["guest"]
    known = received + job.model.model_dump_json().encode()
    thresholds = job.hosts_thresholds()
    assert leaks_in(known, {"cells": job.cells("cef"), "thresholds": thresholds}) == {}
    for text in (b"town of", b"secret column c", b"secret column e"):
        assert text not in known
    # There are so few thresholds that even one float32 would be more than chance.
    assert not any(struct.pack("<f", threshold) in received for threshold in thresholds)


def test_gradients_travel_as_fresh_ciphertexts_under_one_full_length_key(paillier_job):
    [key] = paillier_job.seen.keys
    n = key.public.n
    assert key.public.bits == 2048
    ciphertexts = integers_in(paillier_job.seen.named("gradients", to="alpha"))
    assert ciphertexts == integers_in(
        paillier_job.seen.named("gradients", to="bravo")
    )  # encrypted once

    # Modulo n, a ciphertext is its mask. That is 1 if there is none.
    masks = {ciphertext % n for ciphertext in ciphertexts} - {1}
    assert len(masks) == ROUNDS * round(ROW_SAMPLE * COMMON_ROWS)
    oracle = phe.PaillierPrivateKey(phe.PaillierPublicKey(n), *key.primes)
    assert all(0 < oracle.raw_decrypt(ciphertext) < 2**64 for ciphertext in ciphertexts[:10])


@pytest.mark.parametrize("byte_order", ["big", "little"])
def test_no_host_gets_a_prime_of_the_key(paillier_job, byte_order):
    [key] = paillier_job.seen.keys
    p, q = key.primes
    assert p.to_bytes(128, byte_order) not in paillier_job.seen.wire["host"]
    assert q.to_bytes(128, byte_order) not in paillier_job.seen.wire["host"]


def test_no_id_crosses_and_a_host_learns_only_the_ids_common_to_all(job):
    assert b"customer-" not in job.seen.wire["host"] + job.seen.wire["guest"]
    for host in HOSTS:
        named_rows = [len(rows_of(message)) for message in job.seen.named("matched", to=host)]
        assert named_rows == [COMMON_ROWS, job.scores.matched.sum()]


def test_ids_are_blinded_afresh_for_each_host_and_job(job):
    points = [bytes(row) for message in job.seen.named("blinded_ids") for row in rows_of(message)]
    assert len(set(points)) == len(points) == len(HOSTS) * (170 + 165)


def test_hosts_hear_nothing_of_each_other(job):
    assert b"alpha" not in job.seen.wire["host"]
    assert b"bravo" not in job.seen.wire["host"]
    assert {sent.receiver for sent in job.seen.sent} == {"guest", *HOSTS}


def test_every_returned_ciphertext_is_rerandomised(paillier_job):
    """Packing multiplies shifted sums. Without a fresh mask, the guest could redo the product."""
    [key] = paillier_job.seen.keys
    n = key.public.n
    bits_per_sum = 2 * paillier_job.seen.named("key")[0].slot_bits
    returned = set()
    masks = set()
    for packer, sums, packed in paillier_job.seen.packings:
        unpacked = from_rows(key.public.ring.store(sums))
        for number, ciphertext in enumerate(from_rows(packed)):
            start = number * packer.per_ciphertext
            parts = unpacked[start : start + packer.per_ciphertext]
            shifted = [pow(part, 2 ** (slot * bits_per_sum), n) for slot, part in enumerate(parts)]
            masks.add(ciphertext * pow(math.prod(shifted), -1, n) % n)
            returned.add(ciphertext)
    assert returned == set(
        integers_in(sums.ciphertexts for sums in paillier_job.seen.named("sums"))
    )
    assert len(masks - {1}) == len(returned) > 10


@pytest.mark.parametrize("name", ["hint", "vectors", "flooded_sums"])
def test_each_byte_of_the_lattice_protocols_numbers_is_uniform_and_none_repeats(lattice_job, name):
    data = b"".join(message.data for message in lattice_job.seen.named(name))
    numbers = np.frombuffer(data, np.uint8).reshape(-1, NUMBER_BYTES)
    assert len(np.unique(numbers.view(f"V{NUMBER_BYTES}"))) == len(numbers) > 200
    for place in numbers.T:
        assert stats.chisquare(np.bincount(place >> 4, minlength=16)).pvalue > 1e-10


def test_under_lattice_a_host_gets_no_sample_and_only_the_rows_at_its_own_splits(lattice_job):
    for party, host in enumerate(HOSTS, 1):
        for sample in lattice_job.seen.named("sample", to=host):
            assert int.from_bytes(sample.rows.data).bit_count() == COMMON_ROWS
        nodes = [choices.nodes for choices in lattice_job.seen.named("choices", to=host)]
        won = [split for tree in lattice_job.model.trees for split in tree.splits()]
        assert sum(level.count for level in nodes) == sum(split[0] == party for split in won)

    # A root's rows are all the rows, so they do not show the sample either.
    choices = [lattice_job.seen.named("choices", to=host) for host in HOSTS]
    depth = lattice_job.model.params.depth
    roots = [root.nodes for levels in choices for root in levels[::depth] if root.choices]
    assert roots
    assert not any(rows_of(root.node_of_row).any() for root in roots)


def test_keys_and_blinding_ignore_the_seed_and_row_order_ignores_the_file(monkeypatch):
    X, y = people(60)
    seen = Recording(monkeypatch)
    federation = Federation(host=X[["c"]].iloc[1:])
    sorted_by_label = X[["a"]].loc[y.sort_values().index]
    for own in (sorted_by_label, shuffled(X[["a"]])):
        federation.fit(own, y, params(rounds=1))
    for name in ("key", "blinded_ids", "host_tags"):
        sent = [message.SerializeToString() for message in seen.named(name)]
        assert len(set(sent)) == len(sent) >= 2
    first_upper, first_lower, second_upper, second_lower = seen.named("nodes")
    assert (first_upper, first_lower) == (second_upper, second_lower)


def test_reasons_that_cross_name_no_cell_id_column_or_third_party(monkeypatch):
    X, y = people(60)
    bad = X[["c"]].astype(object).rename(columns={"c": "salary"})
    bad.iloc[7, 0] = "withheld"
    seen = Recording(monkeypatch)
    federation = Federation(alpha=bad, bravo=X[["e"]])
    with pytest.raises(PeerError, match="host alpha stopped the job: one of its columns"):
        federation.fit(X[["a"]], y, params())
    with pytest.raises(DataError, match=r"'salary'.*'withheld'.*'p0-7'"):
        federation.served["alpha"].result()
    with pytest.raises(PeerError, match="another party failed") as at_bravo:
        federation.served["bravo"].result()
    assert "alpha" not in str(at_bravo.value)
    for secret in (b"salary", b"withheld", b"p0-7"):
        assert secret not in seen.wire["guest"] + seen.wire["host"]
