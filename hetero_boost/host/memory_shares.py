"""A host's shares in memory, for a host that lives in the guest's own process."""

from hetero_boost.data.date_orders import DateOrders
from hetero_boost.drift.profile import Profile
from hetero_boost.host.column_register import ColumnRegister
from hetero_boost.host.committed_rounds import CommittedRounds
from hetero_boost.share import CheckpointStep, HostShare


class SharesInMemory:
    """`Shares` that last as long as this object. They are kept by model id and version id."""

    def __init__(self) -> None:
        self._date_orders: dict[str, DateOrders] = {}
        self._committed_rounds: dict[str, CommittedRounds] = {}
        self._column_registers: dict[str, ColumnRegister] = {}
        self._versions: dict[tuple[str, str], HostShare] = {}
        self._profiles: dict[tuple[str, str], Profile] = {}
        self._checkpoints: dict[tuple[str, str], tuple[HostShare, list[CheckpointStep]]] = {}

    def load(self, model_id: str, version_id: str) -> HostShare | None:
        key = (model_id, version_id)
        if key in self._versions or key not in self._checkpoints:
            return self._versions.get(key)
        first, steps = self._checkpoints[key]
        return first.with_steps(steps)

    def has(self, model_id: str, version_id: str) -> bool:
        return (model_id, version_id) in self._versions

    def checkpoint(self, share: HostShare) -> None:
        self._checkpoints[share.model_id, share.version_id] = (share, [])

    def extend_checkpoint(self, model_id: str, version_id: str, step: CheckpointStep) -> None:
        _, steps = self._checkpoints[model_id, version_id]
        steps.append(step)

    def discard_checkpoint(self, model_id: str, version_id: str) -> None:
        self._checkpoints.pop((model_id, version_id), None)
        if not self.has(model_id, version_id):
            self._profiles.pop((model_id, version_id), None)

    def commit(self, share: HostShare) -> None:
        self._versions[share.model_id, share.version_id] = share
        self.discard_checkpoint(share.model_id, share.version_id)

    def keep_profile(self, model_id: str, version_id: str, profile: Profile) -> None:
        self._profiles[model_id, version_id] = profile

    def profile(self, share: HostShare) -> Profile | None:
        return self._profiles.get((share.model_id, share.version_id))

    def delete(self, model_id: str, version_id: str) -> bool:
        self._profiles.pop((model_id, version_id), None)
        return self._versions.pop((model_id, version_id), None) is not None

    def committed_rounds(self, model_id: str) -> CommittedRounds:
        return self._committed_rounds.get(model_id, CommittedRounds())

    def keep_committed_rounds(self, model_id: str, committed: CommittedRounds) -> None:
        self._committed_rounds[model_id] = committed

    def column_register(self, model_id: str) -> ColumnRegister | None:
        return self._column_registers.get(model_id)

    def keep_column_register(self, model_id: str, register: ColumnRegister) -> None:
        self._column_registers[model_id] = register

    def date_orders(self, model_id: str) -> DateOrders:
        return self._date_orders.get(model_id, DateOrders())

    def keep_date_orders(self, model_id: str, orders: DateOrders) -> None:
        self._date_orders[model_id] = orders
