"""All that each party receives in a sealed training and prediction, against what it may learn.

A party's *view* is the messages that it receives, in order. Two pairs of tables have nothing in
common but their sizes, their ids, and the shapes and owners of the trees that they give.
"""

import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from joined_halves import joined_trees, raw_scores
from parties import Federation, params

from hetero_boost.host import policy
from hetero_boost.protocols.sealed import grower, opening
from hetero_boost.protocols.sealed.fixed_point import decode_scores
from hetero_boost.protocols.sealed.link import ChannelLink
from hetero_transfer.channel import Channel

ROWS = 400
ROUNDS = 2
SHAPE = "hgh...."
ROLES = ("guest", "host")
SHARES = {"guest": "host_shares", "host": "guest_shares"}  # by receiver

# The messages that differ between any two jobs: random ids, keyed hashes and blinded ids.
RANDOM = {"open", "consent", "id_offer", "id_reply", *SHARES.values()}
# All the others. Their fields are in tests/boost/wire/test_declared_fields.py.
FIXED = {
    "guest": {"published", "sealed_terms", "saved", "committed", "scored"},
    "host": {"same_ids", "sealed_walk", "booster_dim", "sealed_setup", "sealed_columns"}
    | {"matched", "stop_flag", "commit"},
}


def joined_table(kind):
    """Return cells, labels and weights. Column c matters most, and then a or d, by its side."""
    draw = np.random.default_rng(len(kind))
    flags = pd.DataFrame(draw.random((ROWS, 4)) < 0.5, columns=list("abcd"))
    second = np.where(flags.c, flags.d, flags.a)
    if kind == "numbers":
        odds = np.where(flags.c, 0.6, 0) + 0.4 * second
        return flags.astype(float), (draw.random(ROWS) < odds).astype(int), None
    X = pd.DataFrame(
        {
            "a": np.where(flags.a, None, "known"),
            "b": np.nan,
            "c": np.where(flags.c, np.nan, draw.normal(size=ROWS)),
            "d": np.where(flags.d, "Avon", draw.choice(["Bree", "Cair"], ROWS)),
        }
    )
    odds = np.where(flags.c, 0, 0.65) + 0.35 * ~second
    return X, (draw.random(ROWS) < odds).astype(int), draw.choice([0, 2, 3, 3, 3], ROWS)


class Recording:
    """What each party receives, is shown and keeps secret while `patch` is active, by role.

    Attributes:
        views: The name, the tag and the message of all that it receives.
        callers: The functions outside `hetero_crypto` that exchange bytes without its help.
        opened: What each function of `opening` has returned.
        own_shares: Its shares of gradients and of sums.
    """

    def __init__(self, patch):
        self.views = defaultdict(list)
        self.callers = defaultdict(set)
        self.opened = defaultdict(list)
        self.own_shares = defaultdict(list)
        self._patch = patch
        self._after(Channel, "receive", self._keep_message)
        self._after(ChannelLink, "swap", self._keep_caller)
        self._after(grower.Grower, "grow", self._keep_root)
        self._after(grower, "find_winners", self._keep_sums)
        for name in ("open_winners", "open_scores", "open_loss"):
            self._after(opening, name, lambda *call, name=name: self._keep_opened(name, *call))

    def _after(self, owner, name, keep):
        function = getattr(owner, name)

        def spied(*arguments, **options):
            result = function(*arguments, **options)
            keep(result, *arguments)
            return result

        self._patch.setattr(owner, name, spied)

    def _keep_message(self, message, channel, variable, tag=()):
        self.views[channel.role].append((variable.name, tag, message))

    def _keep_caller(self, incoming, link, *arguments):
        frame = sys._getframe(2)
        while Path(frame.f_code.co_filename).name == "link.py":  # it only packs words and bits
            frame = frame.f_back
        module = frame.f_globals["__name__"]
        if not module.startswith("hetero_crypto") and len(incoming):
            self.callers[role_of(link)].add(f"{module.split('.')[-1]}.{frame.f_code.co_name}")

    def _keep_root(self, grown, party, root, columns):
        self.own_shares[role_of(party._transfers.link)].append(root.copy())

    def _keep_sums(self, winners, transfers, rules, field, totals, left_sums):
        shares = [totals.copy(), left_sums.flatten(), winners.left_sums.copy()]
        self.own_shares[role_of(transfers.link)] += shares

    def _keep_opened(self, name, result, link, *arguments):
        self.opened[role_of(link), name].append(result)

    def share_messages(self, role):
        messages = [message for name, _, message in self.views[role] if name == SHARES[role]]
        return [np.frombuffer(message.data, np.uint8) for message in messages]


def role_of(link):
    return "guest" if link.is_first else "host"


@dataclass(frozen=True)
class Job:
    X: pd.DataFrame
    model: object
    shares: dict  # each role's half of the model
    seen: Recording


def recorded_job(kind, open_loss):
    X, y, weight = joined_table(kind)
    federation = Federation(one=X[["c", "d"]])
    settings = params(protocol="sealed", rounds=ROUNDS, depth=2, bins=4, learning_rate=0.05)
    with pytest.MonkeyPatch.context() as patch:
        allowed = policy.UNRESTRICTED.model_copy(
            update={"open_loss": open_loss, "share_drift": False}
        )
        patch.setattr(policy, "UNRESTRICTED", allowed)
        seen = Recording(patch)
        model = federation.fit(X[["a", "b"]], y, settings, weight=weight)
        federation.predict(model, X[["a", "b"]])
    assert [round.trees[0].nodes for round in model.share.sealed_rounds] == [SHAPE] * ROUNDS
    return Job(X, model, {"guest": model.share, "host": federation.share("one", model).share}, seen)


@pytest.fixture(scope="module", params=[False, True], ids=["closed loss", "open loss"])
def open_loss(request):
    return request.param


@pytest.fixture(scope="module")
def jobs(open_loss):
    return [recorded_job(kind, open_loss) for kind in ("numbers", "gaps and categories")]


@pytest.mark.parametrize("role", ROLES)
def test_two_tables_give_messages_of_the_same_sizes_in_the_same_order(jobs, role):
    one, other = (
        [(name, tag, message.ByteSize()) for name, tag, message in job.seen.views[role]]
        for job in jobs
    )
    assert one == other


@pytest.mark.parametrize("role", ROLES)
def test_all_but_the_random_messages_are_the_same_for_two_tables(jobs, role):
    one, other = ([sent for sent in job.seen.views[role] if sent[0] not in RANDOM] for job in jobs)
    assert one == other
    assert {name for name, _, _ in one} == FIXED[role]


def test_only_the_openings_and_a_rounds_id_bypass_the_cryptography(jobs):
    assert jobs[0].seen.callers == {
        "guest": {"opening.open_winners", "opening._open_to_guest", "trainer._new_round_id"},
        "host": {"opening.open_winners"},
    }


@pytest.mark.parametrize("role", ROLES)
def test_a_party_is_shown_who_owns_each_node_and_only_its_own_splits(jobs, role):
    job = jobs[1]
    levels = job.seen.opened[role, "open_winners"]
    numbers, they_won = (np.concatenate(parts) for parts in zip(*levels, strict=True))
    is_ours = np.array([mark == role[0] for mark in SHAPE.rstrip(".") * ROUNDS])
    assert np.array_equal(they_won, ~is_ours)
    assert not numbers[~is_ours].any()
    columns = (numbers[is_ours] - 1) // job.model.params.bins
    assert columns.tolist() == [split.column for split in job.shares[role].splits]


def test_only_the_guest_is_shown_scores_and_only_the_final_ones_that_it_asks_for(jobs):
    job = jobs[1]
    [opened] = job.seen.opened["guest", "open_scores"]
    exact = raw_scores(job.model, joined_trees(job.model, job.shares["host"], job.X), ROWS)
    shown = job.model.start_scores + decode_scores(opened)
    assert np.sort(shown, axis=0) == pytest.approx(np.sort(exact, axis=0), abs=1e-12)
    assert [len(scores) for scores in job.seen.opened["host", "open_scores"]] == [0]


def test_only_the_guest_is_shown_a_loss_and_only_if_the_policy_allows(jobs, open_loss):
    measurings = 1 + ROUNDS if open_loss else 0
    opened = jobs[0].seen.opened
    assert [len(loss) for loss in opened["guest", "open_loss"]] == [1] * measurings
    assert [len(loss) for loss in opened["host", "open_loss"]] == [0] * measurings
    assert bool(jobs[0].model.summary["loss"]) == open_loss


def count_found(words, messages):
    """Count the words whose six lowest bytes are somewhere in the messages."""
    data = np.concatenate([*messages, np.zeros(8, np.uint8)])
    at_each_byte = np.ndarray(len(data) - 7, "<u8", data, strides=1) & np.uint64(2**48 - 1)
    wanted = np.unique(words & np.uint64(2**48 - 1))
    likely = at_each_byte[np.isin(at_each_byte & 0xFFFFFF, wanted & 0xFFFFFF, kind="table")]
    return len(np.intersect1d(likely, wanted))


@pytest.mark.parametrize(("role", "other"), [ROLES, ROLES[::-1]])
def test_no_party_receives_the_others_share_of_a_gradient_sum_or_leaf(jobs, role, other):
    job = jobs[1]
    leaves = [round.trees[0].leaves for round in job.shares[other].sealed_rounds]
    secrets = np.concatenate([*job.seen.own_shares[other], np.array(leaves, np.uint64).ravel()])
    messages = job.seen.share_messages(role)
    assert count_found(secrets, messages) == 0
    assert count_found(secrets, [messages[-1], secrets[-1:].view(np.uint8)]) == 1


def is_balanced(ones, bits):
    """Say whether so many ones could be those of uniform bits. It errs less than once in 10¹¹."""
    return np.all(np.abs(2 * ones - bits) <= 7.3 * np.sqrt(bits))


BYTE_VALUES = np.arange(256)
BITS_OF_VALUE = BYTE_VALUES >> np.arange(8)[:, None] & 1  # [bit, value]
# A number may end inside a byte, and the bits above it are zeros. So a bit is known to be in use
# only if it is its byte's lowest, or if a higher one is set.
IS_IN_USE = (BYTE_VALUES >> np.arange(1, 9)[:, None] > 0) | (np.arange(8)[:, None] == 0)


@pytest.mark.parametrize("role", ROLES)
def test_every_message_of_shares_looks_uniform_and_alike_for_two_tables(jobs, role):
    messages = [job.seen.share_messages(role) for job in jobs]
    for number, pair in enumerate(zip(*messages, strict=True)):
        counts = np.array([np.bincount(message, minlength=256) for message in pair]).T
        assert is_balanced((BITS_OF_VALUE & IS_IN_USE) @ counts, IS_IN_USE @ counts), number
        one, other = (BITS_OF_VALUE @ counts).T
        assert is_balanced(one, one + other), number


@pytest.mark.parametrize("role", ROLES)
def test_no_message_of_shares_comes_twice_in_a_job_or_in_two(jobs, role):
    messages = [message for job in jobs for message in job.seen.share_messages(role)]
    beginnings = Counter(message[:32].tobytes() for message in messages if len(message) >= 32)
    assert max(beginnings.values()) == 1
