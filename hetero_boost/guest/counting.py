"""The guest's side of the task `match`: how many of its ids each host has, but not which.

`wire/matching.py` explains the method. This is what `Guest.screen` does without labels.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hetero_boost.data.id_hints import is_small, parts_differ, warn_of_small_overlap
from hetero_boost.data.id_mixtures import warn_of_mixed_ids
from hetero_boost.data.ids import Ids, read_ids
from hetero_boost.data.lazy_frame import require_frame
from hetero_boost.data.people import columns_to_match, id_names, ids_to_match
from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.guest.hosts import Hosts
from hetero_boost.guest.matching import send_blinded_ids
from hetero_boost.guest.roster import HostState
from hetero_boost.guest.session import Session
from hetero_boost.params import MAX_ROWS, Params
from hetero_boost.screening.result import Screening
from hetero_boost.wire import variables
from hetero_boost.wire.matching import sortable_tags
from hetero_boost.wire.requests import UNKNOWN_TASK, MatchRequest
from hetero_boost.workers.interface import Workers
from hetero_crypto.blinding import POINT_BYTES, TAG_BYTES, Blinder
from hetero_crypto.numbers import Malformed
from hetero_transfer.arrays import receive_rows
from hetero_transfer.channel import Channel
from hetero_transfer.errors import PeerError

_TAG = (variables.MAIN,)


@dataclass(frozen=True)
class HostCount:
    """All that the guest learns from one host."""

    host_ids: int  # how many it has in all
    common_ids: int


class CountingJob:
    """One count at every host. Making it checks the arguments of `Guest.screen`."""

    def __init__(
        self,
        hosts: Hosts,
        X: pd.DataFrame,
        params: Params | None,
        weight: object,
        compare: object,
    ) -> None:
        require_frame(X)
        if not isinstance(params, Params | None):
            raise InvalidArgument("params: should be a Params")
        for name, value in {"weight": weight, "compare": compare}.items():
            if value is not None:
                raise InvalidArgument(f"{name}: needs labels; without them, only ids are counted")
        params = params or Params()
        for name in ("min_matched", "validate_from"):
            if getattr(params, name):
                raise InvalidArgument(f"{name}: needs labels; without them, all ids are counted")
        if not hosts:
            raise InvalidArgument("without labels, screening counts common ids, and needs a host")
        id_columns = id_names(X.index)
        self._match_columns = columns_to_match(id_columns, params.match_by)
        self._ids = ids_to_match(read_ids(X.index, repeats=True), id_columns, params.match_by)
        warn_of_mixed_ids(self._ids)
        # It outlasts an attempt, since asking a host again would use up another of its calls.
        self._counts: dict[str, HostCount] = {}

    def attempt(self, session: Session) -> Screening:
        """Get a count from each host that has not given one yet, and return them all."""
        names = [name for name in session.hosts if name not in self._counts]
        for name in names:
            session.roster.add(name)
        with session.tracker.timer.phase("open"):
            channels = session.run_in_parallel([partial(self._join, session, n) for n in names])
        session.establish(channels)

        def count_at(channel: Channel) -> None:
            self._counts[channel.peer] = _count_common_ids(channel, session.workers, self._ids)

        with session.tracker.timer.phase("match"):
            session.run_in_parallel([partial(count_at, channel) for channel in channels])
        for count in self._counts.values():
            if is_small(count.common_ids, [len(self._ids.keys), count.host_ids]):
                warn_of_small_overlap(self._ids)
                break
        return Screening(self._summarise(session))

    def _join(self, session: Session, name: str) -> Channel:
        """Have a host consent. Fail before it counts a call, if none of its ids could match."""
        link = session.hosts[name]
        request = MatchRequest(
            job_id=session.tracker.job_id,
            dataset=link.dataset,
            id_columns=link.id_columns_to_send(self._match_columns),
            id_count=len(self._ids.keys),
        )
        channel, host_parts = ask_to_count(session, name, request)
        if host_parts != self._ids.part_count:
            problem = parts_differ({"the guest": self._ids.part_count, f"host {name}": host_parts})
            raise DataError(problem, "the numbers of id parts differ between the parties")
        session.roster.move(name, HostState.JOINED)
        return channel

    def _summarise(self, session: Session) -> dict[str, Any]:
        """Return the counts, and None for each figure that takes knowing which ids matched."""
        ids = len(self._ids.keys)
        input_rows = len(self._ids.rows_in_id_order)
        hosts = {}
        for name in session.hosts:
            count = self._counts[name]
            hosts[name] = {
                "ids": count.host_ids,
                "common": count.common_ids,
                "match_rate": count.common_ids / ids,
            }
        match_rate = None
        if len(hosts) == 1:
            [count] = self._counts.values()
            match_rate = count.common_ids / ids
            if ids == input_rows:  # or else some ids stand for more rows than others
                session.tracker.rows = count.common_ids
        status = session.tracker.status()
        return {
            "input_rows": input_rows,
            "ids": ids,
            "rows": status.rows,
            "match_rate": match_rate,
            "hosts": hosts,
            "columns": [],
            "job_id": status.job_id,
            "seconds": status.seconds,
            "bytes": status.bytes,
        }


def ask_to_count(session: Session, name: str, request: MatchRequest) -> tuple[Channel, int]:
    """Get a host's consent. Return the channel to it, and how many parts its ids have."""
    try:
        channel = session.dial(name, request)
        consent = channel.receive(variables.CONSENT)
    except PeerError as error:
        if error.problem.endswith(UNKNOWN_TASK):
            problem = "is too old to count common ids without showing which; it needs an upgrade"
            raise PeerError(name, problem, error.code) from None
        raise
    channel.require(len(consent.id_parts) == 1, "it did not say how many parts its ids have")
    return channel, consent.id_parts[0]


def _count_common_ids(channel: Channel, workers: Workers, ids: Ids) -> HostCount:
    """Have one host blind our ids too and shuffle them, and count their tags in its list."""
    blinder = Blinder()  # one for each host, so that hosts cannot compare what they were sent
    count = len(ids.keys)
    send_blinded_ids(channel, workers, _TAG, ids, blinder)
    host_ids = channel.receive(variables.ID_REPLY, _TAG).count
    channel.require(0 < host_ids <= MAX_ROWS, "its number of ids is out of range")
    unblinding = [
        workers.submit(blinder.unblind, points)
        for points in receive_rows(channel, variables.SHUFFLED_IDS, count, POINT_BYTES, _TAG)
    ]
    host_list = list(receive_rows(channel, variables.HOST_TAGS, host_ids, TAG_BYTES, _TAG))
    try:
        own_tags = sortable_tags([task.result() for task in unblinding])
    except Malformed as error:  # a point of the host's
        raise channel.broke(str(error)) from None
    return HostCount(host_ids, len(np.intersect1d(own_tags, sortable_tags(host_list))))
