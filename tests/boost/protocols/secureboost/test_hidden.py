"""Hidden partitions: the standard mode's model, from a view that says almost nothing."""

import copy

import numpy as np
import pytest
from parties import Federation, params, people, raw, shuffled, two_hosts

from hetero_boost import InvalidArgument, Params
from hetero_boost.host import policy
from hetero_boost.protocols import PROTOCOL_NAMES, SEALED
from hetero_boost.protocols.secureboost.host.half import SecureBoostHost
from hetero_boost.wire.messages_pb2 import Consent
from hetero_transfer import PeerError
from hetero_transfer.channel import Channel

SECUREBOOST_PROTOCOLS = [name for name in PROTOCOL_NAMES if name != SEALED]


@pytest.mark.parametrize(
    ("objective", "settings"),
    [
        ("binary", {"depth": 8, "rounds": 1, "bins": 4, "min_child_weight": 0}),
        ("binary", {"depth": 6, "rounds": 1, "bins": 4, "key_bits": 2048}),
        ("multiclass", {"row_sample": 0.6, "column_sample": 0.4}),
        ("squared", {"guest_rounds": 1, "monotone": {"a": 1}, "holdout": 0.3}),
        ("huber", {"min_gain": 1e9}),
        ("poisson", {}),
        ("tweedie", {"depth": 1}),
    ],
)
def test_the_model_is_exactly_the_standard_modes(objective, settings):
    X, y = people(objective=objective)
    ours, federation = two_hosts(X)
    found = []
    for hidden in (False, True):
        given = {"objective": objective, "rounds": 3, "hide_partitions": hidden} | settings
        model = federation.fit(ours, y, params(**given))
        shares = [federation.share(name, model).share for name in ("one", "two")]
        scores = raw(federation.predict(model, ours[50:], raw=True)).tolist()
        found.append((model.trees, model.share, shares, model.summary["metrics"], scores))
    assert found[0] == found[1]


def test_a_guest_that_asked_for_it_never_falls_back(monkeypatch):
    X, y = people()
    ours, federation = two_hosts(X)
    with pytest.raises(InvalidArgument, match="at most 8 with hidden"):
        params(hide_partitions=True, depth=9)
    model = federation.fit(ours, y, params(hide_partitions=True, rounds=1))
    monkeypatch.setattr(SecureBoostHost, "consent", lambda *arguments: Consent())
    with pytest.raises(PeerError, match="another mode"):
        federation.fit(ours, y, Params(rounds=1), warm_start=model)
    monkeypatch.setattr(
        policy,
        "UNRESTRICTED",
        policy.UNRESTRICTED.model_copy(update={"allow_hidden_partitions": False}),
    )
    with pytest.raises(PeerError, match="does not allow hidden partitions"):
        federation.predict(model, ours)


def hosts_view(monkeypatch, y, protocol):
    """Return a model, and all that its host received in training, a warm start and a prediction.

    Each message comes as its variable's name, its tag, and a copy of it.
    """
    X, _ = people()
    received = []
    send = Channel.send

    def recording_send(channel, variable, message, tag=()):
        if channel.role == "guest":
            received.append((variable.name, tag, copy.deepcopy(message)))
        send(channel, variable, message, tag)

    federation = Federation(one=shuffled(X[list("cdef")]))
    ours = X[["a", "b"]]
    settings = params(hide_partitions=True, depth=4, rounds=2, holdout=0.2, row_sample=0.7)
    settings = settings.model_copy(update={"protocol": protocol})
    with monkeypatch.context() as patch:
        patch.setattr(Channel, "send", recording_send)
        model = federation.fit(ours, y, settings)
        model = federation.fit(ours[9:], y[9:], Params(rounds=1), warm_start=model)
        federation.predict(model, ours[30:])
    return model, received


def blank_what_may_differ(name, message):
    """Erase what is drawn at random for each job, and what tells which of the host's splits won."""
    match name:
        case "open":
            message.job_id = message.model_id = message.share_id = ""
            message.training.version_id = ""
            message.share_proof.digest = b""  # of the splits that the host has won
        case "gradients" | "vectors" | "blinded_ids" | "matched":
            message.data = bytes(len(message.data))
        case "key":
            message.ClearField("modulus")
        case "lattice_setup":
            message.ClearField("matrix_seed")
        case "id_offer":
            message.ClearField("whole_set")
        case "choices":
            message.ClearField("choices")
        case "question":
            message.ClearField("splits")


@pytest.mark.parametrize("protocol", SECUREBOOST_PROTOCOLS)
def test_a_hosts_view_differs_only_in_ciphertexts_and_in_which_of_its_splits_won(
    monkeypatch, protocol
):
    X, y = people()
    deep_model, deep = hosts_view(monkeypatch, y, protocol)
    shallow_model, shallow = hosts_view(monkeypatch, (X.c > 0).astype(int), protocol)
    assert len(deep_model.trees[0].left) > len(shallow_model.trees[0].left)
    for name, _, message in deep + shallow:
        blank_what_may_differ(name, message)
    assert deep == shallow


@pytest.mark.parametrize("protocol", SECUREBOOST_PROTOCOLS)
def test_a_host_is_told_no_node_and_is_asked_about_all_its_splits_of_whole_trees(
    monkeypatch, protocol
):
    model, received = hosts_view(monkeypatch, people()[1], protocol)
    first, second, third = (
        [split for party, _, split, _ in tree.splits() if party] for tree in model.trees
    )
    whole_trees = [first, second, first + second, third, first + second + third]
    asked = [
        np.frombuffer(message.splits.data, "<u4").tolist()
        for name, _, message in received
        if name == "question" and message.rows
    ]
    assert len(asked) >= 3
    assert all(splits in map(sorted, whole_trees) for splits in asked)

    assert [message.hide_partitions for name, _, message in received if name == "open"] == [
        True
    ] * 3
    assert {"nodes", "node_count"}.isdisjoint(name for name, _, _ in received)
    assert not any(message.nodes.count for name, _, message in received if name == "choices")
    assert not any(m.HasField("waiting") for name, _, m in received if name == "question")
