"""The guest's side of one job: its channels and workers, which succeed or fail together."""

import re
import secrets
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from hetero_boost import matching, outcomes, protocol
from hetero_boost.clock import Clock
from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.ids import Ids
from hetero_boost.matching import Rows
from hetero_boost.messages_pb2 import Open
from hetero_boost.share import PARTY_NAME
from hetero_boost.workers import Threads, Workers
from hetero_transfer.channel import Channel, Endpoint

T = TypeVar("T")


@dataclass(frozen=True)
class HostLink:
    """How to reach a host, and which of its datasets to use."""

    endpoint: Endpoint
    dataset: str = ""
    validation_dataset: str | None = None  # by default the same
    local: bool = False  # started by the guest, whose id columns it takes by default


def check_host_name(name: str) -> None:
    if not (isinstance(name, str) and re.fullmatch(PARTY_NAME, name)) or name == "guest":
        raise InvalidArgument(
            f"a host cannot be named {name!r}; use letters, digits, - and _, and not 'guest'"
        )


class Job:
    def __init__(self, links: Mapping[str, HostLink], workers: int) -> None:
        self.id = secrets.token_hex(16)
        self.workers: Workers = Threads(workers)
        self.links = links
        self.channels: dict[str, Channel] = {}
        self.fingerprints: dict[str, list[str]] = {}
        self.phase = Clock()
        self._threads = ThreadPoolExecutor(2 * len(links) + 2)
        self._failure: BaseException | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error is not None:
            self.abort(error)
        self.workers.close()
        for channel in list(self.channels.values()):
            channel.close()
        self._threads.shutdown(wait=False)
        if error is not None and self._failure not in (None, error):
            raise self._failure from None  # what failed first, not what that then broke

    def abort(self, error: BaseException) -> None:
        """Stop everything, from any thread, and tell each host why."""
        with self._lock:
            self._failure = self._failure or error
        self.workers.close(self._failure)
        for channel in list(self.channels.values()):
            outcomes.abort(channel, self._failure)

    def together(self, calls: Sequence[Callable[[], T]], /) -> list[T]:
        if self._failure is not None:
            raise self._failure
        if len(calls) == 1:
            return [calls[0]()]
        futures = [self._threads.submit(call) for call in calls]
        for future in wait(futures, return_when=FIRST_EXCEPTION).done:
            future.result()
        return [future.result() for future in futures]

    def each(self, function: Callable[[Channel], T]) -> dict[str, T]:
        results = self.together([partial(function, channel) for channel in self.channels.values()])
        return dict(zip(self.channels, results, strict=True))

    def open(self, requests: Mapping[str, Open], id_columns: Sequence[str]) -> None:
        def ask(name: str) -> tuple[Channel, list[str]]:
            link = self.links[name]
            request = Open(protocol=protocol.VERSION, job_id=self.id, dataset=link.dataset)
            request.id_columns.extend(id_columns if link.local else ())
            request.MergeFrom(requests[name])
            channel = self.channels[name] = link.endpoint.open(name)
            if self._failure is not None:
                self.abort(self._failure)
            channel.watch(self.abort)
            channel.send(protocol.OPEN, request)
            fingerprints = list(channel.receive(protocol.CONSENT).fingerprints)
            tables = 1 + request.training.HasField("validation_dataset")
            lengths = [len(fingerprint) for fingerprint in fingerprints]
            channel.require(lengths == [64] * tables, "its consent lacks a fingerprint")
            return channel, fingerprints

        with self.phase("open"):
            answers = self.together([partial(ask, name) for name in requests])
        self.channels = {name: answer[0] for name, answer in zip(requests, answers, strict=True)}
        self.fingerprints = {name: a[1] for name, a in zip(requests, answers, strict=True)}

    def match(self, table: int, ids: Ids, least: float = 0, *, allow_none: bool = False) -> Rows:
        """The guest's rows that every host knows, in order of id."""
        with self.phase("match"):
            return self._match(table, ids, least, allow_none)

    def _match(self, table: int, ids: Ids, least: float, allow_none: bool) -> Rows:
        alone = len(self.channels) == 1
        overlaps = self.each(lambda c: matching.find(c, self.workers, table, ids, only_host=alone))
        common = np.ones(len(ids.rows), bool)
        for overlap in overlaps.values():
            common &= overlap.places[ids.key_of_row] >= 0
        matched, rows = int(common.sum()), len(ids.rows)
        if not matched and not allow_none:
            sizes = "".join(f", host {name} has {o.host_ids:,}" for name, o in overlaps.items())
            raise DataError(
                f"no {'validation ' * table}ids are common to all parties (the guest has "
                f"{len(ids.keys):,}{sizes}); ids are compared as text, so check their formats: "
                "007, 7.0 and 7 all differ",
                "no ids are common to all parties",
            )
        if matched / rows < least:
            raise DataError(
                f"only {matched:,} of {rows:,} rows matched ({matched / rows:.1%}), "
                f"under --min-matched {least:g}",
                "too few rows matched",
            )
        keys = ids.key_of_row[common]
        self.each(lambda c: matching.settle(c, table, overlaps[c.peer].places[keys]))
        return ids.rows[common]

    def costs(self) -> dict[str, Any]:
        channels = list(self.channels.values())
        return {
            "seconds": self.phase.seconds(),
            "bytes": {
                "sent": sum(channel.sent for channel in channels),
                "received": sum(channel.received for channel in channels),
            },
        }
