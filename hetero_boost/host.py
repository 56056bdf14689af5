"""A party with more columns, in the guest's own process. `connect` runs real ones."""

import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from hetero_boost import policy
from hetero_boost.callbacks import Callback
from hetero_boost.host_job import HostJob, Offer
from hetero_boost.params import HostRules
from hetero_boost.share import HostShare
from hetero_boost.snapshot import Snapshot
from hetero_boost.workers import worker_count
from hetero_transfer.channel import Endpoint


class Host:
    """Each call serves the guest's next job, and returns when that ends. Shares stay in memory."""

    def __init__(
        self,
        guest: Endpoint,
        *,
        workers: int | None = None,
        categorical: Sequence[str] = (),
        ignore: Sequence[str] = (),
        monotone: Mapping[str, int] | None = None,
        publish: Sequence[str] = (),
        reasons: Mapping[str, str] | None = None,
    ) -> None:
        rules: dict[str, Any] = {"categorical": categorical, "ignore": ignore, "publish": publish}
        self._rules = HostRules(
            **rules | {"monotone": dict(monotone or {}), "reasons": dict(reasons or {})}
        )
        self._guest, self._workers = guest, worker_count(workers)
        self._key, self._shares = secrets.token_bytes(32), SharesInMemory()

    def fit(
        self,
        X: pd.DataFrame,
        *,
        validation: pd.DataFrame | None = None,
        callbacks: Sequence[Callback] = (),
    ) -> dict[str, int]:
        """Serve `Guest.fit`. Returns the number of splits on each of this host's columns."""
        share = self._serve("train", [X, X if validation is None else validation], callbacks)
        return share.split_counts if share else {}

    def predict(self, X: pd.DataFrame) -> None:
        """Serve `Guest.predict` or `Guest.evaluate`, which call only hosts that own a split."""
        self._serve("predict", [X], ())

    def _serve(
        self, task: policy.Task, frames: list[pd.DataFrame], callbacks: Sequence[Callback]
    ) -> HostShare | None:
        offer = Offer(
            dataset=lambda name, id_columns: Snapshot(frames.pop(0), self._rules, self._key),
            shares=self._shares,
            workers=self._workers,
            policy=policy.OPEN.model_copy(update={"tasks": (task,)}),
            callbacks=callbacks,
        )
        channel = self._guest.open("guest")
        try:
            return HostJob(channel).run(lambda request: offer)
        finally:
            channel.close()


class SharesInMemory:
    def __init__(self) -> None:
        self.versions: dict[tuple[str, str], HostShare] = {}

    def load(self, model_id: str, version_id: str) -> HostShare | None:
        return self.versions.get((model_id, version_id))

    def checkpoint(self, share: HostShare) -> None:
        """A job in one process is not resumed."""

    def discard_checkpoint(self, model_id: str, version_id: str) -> None:
        pass

    def commit(self, share: HostShare) -> None:
        self.versions[share.model_id, share.version_id] = share

    def delete(self, model_id: str, version_id: str) -> bool:
        return self.versions.pop((model_id, version_id), None) is not None
