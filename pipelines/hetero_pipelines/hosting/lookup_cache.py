"""A host keeps the versions that one guest looks up ready, and in step with their tables.

A look-up asks about a few ids, and must be answered in milliseconds. So the share and the table
are loaded in the background, and never while a question waits for longer than a moment.

A snapshot is a host's table, held fixed while it is in use.
"""

import logging
import math
import threading
import time
import weakref
from collections import OrderedDict
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial

from hetero_boost.data.date_orders import DateOrders
from hetero_boost.data.table import Table, read_columns
from hetero_boost.data.unicode_form import columns_read_as_spelt
from hetero_boost.errors import Unavailable
from hetero_boost.host.lookup import FoundIds, LookupResponder, failure_for_guest
from hetero_boost.host.share_proof import no_share
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.share import Share
from hetero_boost.wire.messages_pb2 import LookedUp, Lookup
from hetero_pipelines.hosting.datasets import DatasetSource
from hetero_pipelines.storage.shares import ShareStore
from hetero_transfer.background import run_in_background
from hetero_transfer.wire_pb2 import Frame, Piece

logger = logging.getLogger(__name__)

_VERSIONS_KEPT = 8
_SECONDS_BETWEEN_CHECKS = 1.0  # of whether a version's table has changed
_FIRST_LOAD_SECONDS = 0.5  # that a question waits for its version to be ready


@dataclass(frozen=True)
class _Subject:
    """What a question is about: one version of a model, on one dataset."""

    dataset: str
    model_id: str
    version_id: str


class LookupCache:
    """Answers one guest's look-ups, and keeps the last few versions that it asked about loaded."""

    def __init__(self, sources: Mapping[str, DatasetSource], shares: ShareStore) -> None:
        self._sources = sources
        self._shares = shares
        # The least recently used comes first.
        self._responders: OrderedDict[_Subject, _ReloadingResponder] = OrderedDict()
        self._tables: weakref.WeakValueDictionary[object, Table] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    def answer(self, question: Lookup) -> LookedUp:
        """Answer a question, or refuse it if its version is gone or is not loaded yet."""
        responder = self._responder_for(question)
        if question.HasField("share_proof"):  # a released guest sends none
            responder.require_proof(question.share_proof)
        return responder.answer(question.ids, explain=question.explain)

    def find(self, question: Lookup) -> FoundIds:
        """Find the ids of a session's question, or refuse it as `answer` does."""
        responder = self._responder_for(question)
        responder.require_proof(question.share_proof)
        return responder.find(question.ids)

    def tend(
        self, latest: Mapping[str, Snapshot | None], is_too_long_ago: Callable[[float], bool]
    ) -> None:
        """Bring idle versions to each dataset's `latest` snapshot, or else drop them."""
        with self._lock:
            for subject, responder in list(self._responders.items()):
                snapshot = responder.snapshot
                if (
                    subject.dataset not in latest
                    or is_too_long_ago(snapshot.checked_at if snapshot else responder.made_at)
                    or not self._shares.has(subject.model_id, subject.version_id)
                ):
                    del self._responders[subject]
                elif snapshot is not None and snapshot is not latest[subject.dataset]:
                    responder.reload_if_due()

    def _responder_for(self, question: Lookup) -> LookupResponder:
        subject = _Subject(question.dataset, question.model_id, question.version_id)
        self._shares.require_in_use(subject.model_id, subject.version_id)
        if not self._shares.has(subject.model_id, subject.version_id):
            raise no_share()
        with self._lock:
            responder = self._responders.pop(subject, None)
            if responder is None:
                responder = _ReloadingResponder(partial(self._load, subject))
            self._responders[subject] = responder
            if len(self._responders) > _VERSIONS_KEPT:
                self._responders.popitem(last=False)
            responder.reload_if_due()
        current = responder.current()
        self._sources[subject.dataset].require_fresh(current.snapshot)
        return current

    def _load(self, subject: _Subject, earlier: LookupResponder | None) -> LookupResponder:
        """Load a version with the latest snapshot of its dataset, unless `earlier` has that."""
        source = self._sources[subject.dataset]
        if earlier is not None and source.snapshot(earlier.snapshot.id_columns) is earlier.snapshot:
            return earlier
        stored = self._shares.load(subject.model_id, subject.version_id)
        if stored is None:
            raise no_share()
        snapshot = source.snapshot(stored.id_columns)
        orders = self._shares.date_orders(subject.model_id)
        table = self._table_for(snapshot, stored.share, orders)
        profile = self._shares.profile(stored)
        return LookupResponder(snapshot, stored, table, profile, subject.dataset)

    def _table_for(self, snapshot: Snapshot, share: Share, orders: DateOrders) -> Table:
        """Read a snapshot as a share's columns. Versions that read it alike get the same table."""
        columns = tuple((column.name, column.kind, column.retired) for column in share.columns)
        as_spelt = frozenset(columns_read_as_spelt(share.columns, share.splits))
        key = (snapshot.fingerprint, columns, as_spelt, orders.model_dump_json())
        table = self._tables.get(key)
        if table is None:
            frame = snapshot.frame_to_score(share.columns, orders)
            table = read_columns(frame, share.columns, share.splits)
            self._tables[key] = table
        return table


class _ReloadingResponder:
    """Holds the responder for one subject, and replaces it when the table changes.

    While a changed table is read, or if it cannot be, the responder before it goes on answering.
    """

    def __init__(self, load: Callable[[LookupResponder | None], LookupResponder]) -> None:
        """Start the first load. `load` gets the responder so far, and returns the one to use."""
        self.made_at = time.monotonic()
        self._load = load
        self._responder: LookupResponder | None = None
        self._last_problem = ""
        self._next_check = math.inf  # no check is due while a load runs
        self._loading = run_in_background(self._reload)

    @property
    def snapshot(self) -> Snapshot | None:
        """The snapshot that questions are answered from, once there is one."""
        responder = self._responder
        return None if responder is None else responder.snapshot

    def reload_if_due(self) -> None:
        """Start another load, if the last one ended a while ago. One thread at a time may call."""
        if time.monotonic() >= self._next_check:
            self._next_check = math.inf
            self._loading = run_in_background(self._reload)

    def current(self) -> LookupResponder:
        """Return the latest responder. If there is none yet, wait a moment for the load."""
        if self._responder is not None:
            return self._responder
        loading = self._loading
        if wait([loading], _FIRST_LOAD_SECONDS).not_done:
            raise Unavailable("it is reading its table")
        return loading.result()

    def _reload(self) -> LookupResponder:
        """Load, on a background thread. A problem that lasts is logged only once."""
        try:
            self._responder = self._load(self._responder)
            self._last_problem = ""
            return self._responder
        except Exception as error:
            if str(error) != self._last_problem:
                self._last_problem = str(error)
                logger.warning("look-ups cannot use the latest table: %s", error)
            raise
        finally:
            self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS


def reply_frame(answer: Callable[[], LookedUp]) -> Frame:
    """Call `answer`, and return the frame for the guest: the answer, or why there is none."""
    try:
        return Frame(piece=Piece(data=answer().SerializeToString()))
    except Exception as error:
        return Frame(abort=failure_for_guest(error))
