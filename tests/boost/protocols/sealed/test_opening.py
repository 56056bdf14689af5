"""An opening sends no more than it shows, and refuses what no honest party could have sent."""

import numpy as np
import pytest
from parties import one_host, people
from sharing_pair import at_both, links, share, within

from hetero_boost import Params
from hetero_boost.protocols.sealed import opening
from hetero_boost.protocols.sealed.fixed_point import SCORE_WIDTH
from hetero_boost.protocols.sealed.link import ChannelLink
from hetero_crypto.numbers import Malformed
from hetero_transfer.errors import PeerError

X, y = people(60)
STUMP = {"protocol": "sealed", "rounds": 1, "depth": 1, "bins": 8}


def open_winners(guests, hosts):
    """Open the winners' numbers, among 8 candidates of each party."""
    guests, hosts = share(guests, 64), share(hosts, 64, seed=1)
    ours, theirs = (guests[0], hosts[1]), (hosts[0], guests[1])
    return at_both(opening.open_winners, links(), ours, theirs, [8, 8])


def test_scores_are_opened_by_the_hosts_shares_alone_with_nothing_above_their_width():
    scores = within(2 ** (SCORE_WIDTH - 1), 50)
    shares = share(scores, SCORE_WIDTH)
    guest, host = links()
    opened, at_host = at_both(opening.open_scores, (guest, host), shares)
    assert ((opened.astype(object) - scores) % 2**SCORE_WIDTH == 0).all()
    assert at_host.size == 0
    assert guest.sent == [b""]
    expected = [int(word).to_bytes(8, "little")[: SCORE_WIDTH // 8] for word in shares[1]]
    assert host.sent == [b"".join(expected)]


def test_a_winners_number_is_shown_to_its_owner_alone():
    at_guest, at_host = open_winners([8, 0, 0], [0, 3, 0])
    assert [each.tolist() for each in at_guest] == [[8, 0, 0], [False, True, False]]
    assert [each.tolist() for each in at_host] == [[0, 3, 0], [True, False, False]]


@pytest.mark.parametrize(("number", "problem"), [(9, "does not exist"), (1, "two splits")])
def test_impossible_winners_are_refused(number, problem):
    with pytest.raises(Malformed, match=problem):
        open_winners([number], [number])


@pytest.mark.parametrize("sender", ["guest", "one"])
def test_a_bad_point_is_blamed_on_its_sender(monkeypatch, sender):
    swap = ChannelLink.swap

    def send_zeros(link, outgoing, incoming_bytes):
        if link.is_first == (sender == "guest"):
            outgoing = np.zeros_like(outgoing)
        return swap(link, outgoing, incoming_bytes)

    monkeypatch.setattr(ChannelLink, "swap", send_zeros)
    assert "not on the curve" in str(error_of_the_receiver(sender))


@pytest.mark.parametrize("sender", ["guest", "one"])
def test_an_impossible_winner_is_blamed_on_its_sender(monkeypatch, sender):
    swap_words = opening.swap_words

    def send_too_much(link, words, width, incoming):
        if link.is_first == (sender == "guest"):
            words = words + np.uint64(1000)
        return swap_words(link, words, width, incoming)

    monkeypatch.setattr(opening, "swap_words", send_too_much)
    assert "does not exist" in str(error_of_the_receiver(sender))


def error_of_the_receiver(sender):
    """Train until the job fails, and return the other party's error, which blames the sender."""
    own, federation = one_host(X)
    with pytest.raises(PeerError) as raised:
        federation.fit(own, y, Params(**STUMP))
    error = federation.served["one"].exception() if sender == "guest" else raised.value
    assert isinstance(error, PeerError)
    assert "broke the protocol" in str(error)
    return error
