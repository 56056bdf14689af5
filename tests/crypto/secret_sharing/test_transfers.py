"""A chooser gets the pad that it chose, and nothing is used twice or shows a choice."""

import copy

import numpy as np
import pytest
from sharing_pair import Pair, at_both, links

from hetero_crypto.numbers import Malformed
from hetero_crypto.secret_sharing import extension
from hetero_crypto.secret_sharing.base_transfers import run_base_transfers
from hetero_crypto.secret_sharing.pads import Batch, hash_keys


def exchange_pads(transfers, choices, offers, words):
    """Return the pads that we chose, and those that the other party has if it chose 0 or 1."""
    taken = transfers.take(choices, offers)
    flips, _ = transfers.exchange(taken)
    return (
        hash_keys(taken.choosing, False, words),
        hash_keys(taken.offering, flips, words),
        hash_keys(taken.offering, ~flips, words),
    )


def test_base_transfers_give_the_chosen_key_and_not_the_other():
    results = at_both(run_base_transfers, links())
    for chooser, offerer in (results, results[::-1]):
        assert 20 < chooser.choices.sum() < 108
        for choice, key, keys in zip(chooser.choices, chooser.chosen, offerer.offered, strict=True):
            assert key == keys[int(choice)] != keys[1 - choice]


@pytest.mark.parametrize("point", [bytes(32), b"\1" + bytes(31), b"\xff" * 32])
def test_a_point_outside_the_main_subgroup_is_refused(point):
    ours, theirs = links()
    theirs._outbox.put(point)
    with pytest.raises(Malformed, match="not on the curve"):
        run_base_transfers(ours)


def test_the_transposition_is_numpys():
    rows = np.random.default_rng(0).integers(0, 256, (128, 5), np.uint8)
    bits = np.unpackbits(rows, axis=1, bitorder="little")
    expected = np.packbits(bits.T, axis=1, bitorder="little")
    assert np.array_equal(extension._transpose(rows).view(np.uint8), expected)


def test_the_offerer_can_open_all_seeds_of_a_group_but_one():
    drawn = []
    ours, theirs = at_both(run_base_transfers, links())
    sealed = extension.Chooser(ours.offered, drawn.append).setup.reshape(32, 16, 4, 16)
    for group, seeds in enumerate(drawn[0]):
        opened = set()
        for number, bit in np.ndindex(16, 4):
            pad = extension._seed_pad(theirs.chosen[4 * group + bit], number)
            opened.add((sealed[group, number, bit] ^ np.frombuffer(pad, np.uint8)).tobytes())
        missing = [number for number in range(16) if seeds[number].tobytes() not in opened]
        assert missing == [theirs.choices[4 * group : 4 * group + 4] @ [1, 2, 4, 8]]


def test_each_choice_gives_its_pad_and_no_pad_comes_twice():
    pair = Pair()
    draw = np.random.default_rng(1)
    every_word = []
    for *counts, words in [(1, 0, 1), (0, 0, 2), (13, 70_000, 1), (32_754, 9, 3), (1, 1, 40)]:
        choices = [draw.random(count) < 0.5 for count in counts]
        pads = pair.run(exchange_pads, choices, counts[::-1], [words] * 2)
        for (chosen, _, _), (_, if_zero, if_one), choice in zip(
            pads, pads[::-1], choices, strict=True
        ):
            assert np.array_equal(chosen, np.where(choice[:, None], if_one, if_zero))
            assert chosen.shape == (len(choice), words)
            differences = if_zero ^ if_one  # all equal, if keys were not hashed
            every_word += [if_zero.ravel(), if_one.ravel(), differences.ravel()]
    words = np.concatenate(every_word)
    assert len(np.unique(words)) == len(words)


def test_equal_keys_in_two_transfers_give_other_pads():
    keys = np.zeros((3, 2), np.uint64)
    batches = [Batch(keys, keys[0], first, bytes(16)) for first in (0, 3)]
    pads = np.concatenate([hash_keys(batch, False, 4) for batch in batches])
    assert len(np.unique(pads)) == pads.size


def test_transfers_are_numbered_on_from_one_operation_to_the_next():
    transfers = Pair().transfers[0]
    taken = [transfers.take(np.zeros(5, bool), 7) for _ in range(3)]
    assert [each.choosing.first for each in taken] == [0, 5, 10]
    assert [each.offering.first for each in taken] == [0, 7, 14]


def test_each_operation_and_each_way_hashes_under_a_key_of_its_own():
    ours, theirs = (
        [transfers.take(np.zeros(5, bool), 5) for _ in range(3)] for transfers in Pair().transfers
    )
    choosing = [taken.choosing.hash_key for taken in ours]
    offering = [taken.offering.hash_key for taken in ours]
    assert len({*choosing, *offering}) == 6
    assert choosing == [taken.offering.hash_key for taken in theirs]


def test_small_operations_take_one_exchange_each_and_few_transfers_are_wasted():
    pair = Pair()

    def party(transfers):
        for _ in range(60):
            exchange_pads(transfers, np.ones(700, bool), 700, 1)

    pair.run(party)
    for sizes in pair.sizes():
        assert len(sizes) == 60
        assert sum(sizes) < 2 * 4 * 60 * 700


@pytest.mark.parametrize("choice", [False, True])
def test_a_transfer_costs_four_bytes_that_look_random_whatever_is_chosen(choice):
    pair = Pair()
    count = 1 << 16
    pair.run(exchange_pads, [np.full(count, choice)] * 2, [count] * 2, [1] * 2)
    _, message = pair.links[0].sent  # the flips, and corrections for as many transfers again
    bits = np.unpackbits(np.frombuffer(message, np.uint8)).reshape(32, count)
    assert np.abs(bits.mean(axis=1) - 0.5).max() < 0.015  # over seven standard deviations


def test_two_set_ups_have_nothing_in_common_and_neither_can_be_copied():
    pairs = [Pair(), Pair()]
    messages = [message for pair in pairs for link in pair.links for message in link.sent]
    blocks = np.frombuffer(b"".join(messages), np.uint64)
    assert len(np.unique(blocks)) == len(blocks)
    with pytest.raises(TypeError, match="again"):
        copy.copy(pairs[0].transfers[0])


def test_transfers_are_not_used_after_an_exchange_has_failed():
    pair = Pair()
    pair.links[1]._outbox.put(b"too long")
    with pytest.raises(AssertionError):
        exchange_pads(pair.transfers[0], np.zeros(1, bool), 0, 1)
    with pytest.raises(RuntimeError, match="out of step"):
        exchange_pads(pair.transfers[0], np.zeros(1, bool), 0, 1)
