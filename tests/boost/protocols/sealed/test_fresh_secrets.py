"""Nothing random of one attempt at a sealed job is used in another."""

from collections import Counter

import pytest
from parties import one_host, people

from hetero_boost import Callback, Params, WorkerLost
from hetero_boost.protocols.sealed.link import ChannelLink
from hetero_pipelines import Checkpoints

X, y = people(100)
BLOCK_BYTES = 16


class FailAfterEachRound(Callback):
    def __init__(self, *errors):
        self.errors = list(errors)

    def on_round_end(self, progress):
        if self.errors:
            raise self.errors.pop(0)


def test_a_retry_and_a_resume_of_the_same_round_send_nothing_that_was_sent_before(
    monkeypatch, tmp_path
):
    """The three attempts have the same inputs and seed, so a reused secret would repeat bytes."""
    sent = {}  # by link, of which each attempt has one for each party and table
    swap = ChannelLink.swap

    def recording_swap(link, outgoing, incoming_bytes):
        data = outgoing.tobytes()
        starts = range(0, len(data) - BLOCK_BYTES + 1, BLOCK_BYTES)
        sent.setdefault(link, set()).update(data[start : start + BLOCK_BYTES] for start in starts)
        return swap(link, outgoing, incoming_bytes)

    monkeypatch.setattr(ChannelLink, "swap", recording_swap)
    ours, federation = one_host(X[list("abc")])
    settings = Params(protocol="sealed", rounds=1, depth=2, bins=4, holdout=0.2)
    faults = FailAfterEachRound(WorkerLost("lost a worker"), ZeroDivisionError())
    checkpoints = Checkpoints(tmp_path)
    with pytest.raises(ZeroDivisionError):
        federation.fit(ours, y, settings, checkpoints=checkpoints, callbacks=[faults])
    assert federation.fit(ours, y, checkpoints=checkpoints, resume=True).rounds == 1

    assert len(sent) == 3 * 2 * 2
    links_by_block = Counter(block for blocks in sent.values() for block in blocks)
    assert len(links_by_block) > 10_000
    assert [block for block, links in links_by_block.items() if links > 1] == []
