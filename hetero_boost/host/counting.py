"""A host's side of the task `match`, in which the guest learns only how many ids are common.

`wire/matching.py` explains the method. The host learns only how many ids the guest offers.
"""

from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from hetero_boost.data.id_mixtures import warn_of_mixed_ids
from hetero_boost.data.ids import Ids
from hetero_boost.host.accepted import HostStatus
from hetero_boost.host.resources import HostResources
from hetero_boost.wire import variables
from hetero_boost.wire.matching import ID_DOMAIN, IDS_PER_TASK, sortable_tags
from hetero_boost.wire.messages_pb2 import Consent, IdReply
from hetero_boost.wire.requests import MatchRequest
from hetero_boost.workers.interface import Workers, split_work
from hetero_crypto.blinding import POINT_BYTES, Blinder
from hetero_crypto.numbers import Bytes, Malformed
from hetero_transfer.arrays import receive_rows, send_rows
from hetero_transfer.channel import Channel

_TAG = (variables.MAIN,)


def serve_count(
    channel: Channel, request: MatchRequest, resources: HostResources, status: HostStatus
) -> None:
    """Consent, count the call against the policy's caps, and let the guest count the common ids."""
    resources.policy.check_match(request)
    with status.timer.phase("open"):
        snapshot = resources.dataset(request.dataset, request.id_columns)
        status.fingerprints = [snapshot.fingerprint]
        meter = resources.meter(request.dataset)
        # Every host consents before any is sent an id. So a refusal here costs no call elsewhere.
        meter.require_match_call(request.id_count)
        channel.send(variables.CONSENT, Consent(id_parts=[snapshot.ids.part_count]))
    if request.check_only:
        return

    with status.timer.phase("match"), closing(resources.workers()) as workers:
        channel.watch(workers.close)  # an abort stops the computing at once
        parts = receive_rows(channel, variables.BLINDED_IDS, request.id_count, POINT_BYTES, _TAG)
        guest_points = np.concatenate(list(parts))
        meter.spend_match_call(request.id_count)
        status.offered_ids = request.id_count
        warn_of_mixed_ids(snapshot.ids)
        try:
            _answer(channel, workers, snapshot.ids, guest_points)
        except Malformed as error:  # a point of the guest's
            raise channel.broke(str(error)) from None


def _answer(channel: Channel, workers: Workers, ids: Ids, guest_points: Bytes) -> None:
    """Send the guest's points blinded again and shuffled, and the tags of the host's own ids."""
    # The secret serves this call alone. Under the snapshot's own, the guest could know a tag from
    # another job, or compare the tags of two calls.
    blinder = Blinder()
    blinding = [
        workers.submit(blinder.blind_again, guest_points[part])
        for part in split_work(len(guest_points), workers, IDS_PER_TASK)
    ]
    tagging = [
        workers.submit(blinder.tags, ids.keys[part], ID_DOMAIN)
        for part in split_work(len(ids.keys), workers, IDS_PER_TASK)
    ]
    # All points are shuffled as one list. Part by part, the guest would get a count for each part.
    # Sorting is the shuffle: the result depends on the set alone, and not on the order it came in.
    points = np.concatenate([task.result() for task in blinding])
    shuffled = np.unique(points.view(f"S{POINT_BYTES}"))
    # An id that is sent twice could be told from the others by its two copies.
    channel.require(len(shuffled) == len(points), "an id is offered twice")
    tags = np.sort(sortable_tags([task.result() for task in tagging]))

    channel.send(variables.ID_REPLY, IdReply(count=len(tags)), _TAG)
    send_rows(channel, variables.SHUFFLED_IDS, _as_rows(shuffled), _TAG)
    send_rows(channel, variables.HOST_TAGS, _as_rows(tags), _TAG)


def _as_rows(strings: NDArray[np.generic]) -> Bytes:
    """Turn byte strings of one length back into an array of [string, byte]."""
    return strings.view(np.uint8).reshape(len(strings), -1)
