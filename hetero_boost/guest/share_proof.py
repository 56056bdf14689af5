"""The guest's half of proving that shares belong together. `wire/share_proof.py` has the method.

A released host ignores the proof. Against such a host the guest checks what it can see by itself:
that new splits get the next free ids, and that the host knows the splits that it is asked about.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hetero_boost.errors import DataError
from hetero_boost.model import Model
from hetero_boost.tree.flat import Tree
from hetero_boost.wire.messages_pb2 import ShareProof
from hetero_boost.wire.share_proof import WAY_OUT, share_digest, splits_digest
from hetero_transfer.errors import PeerError

# How a released host ends a job when it is asked about a split that its share lacks.
_RELEASED_HOSTS_COMPLAINT = "the guest broke the protocol: a value is too large"


def share_proofs(model: Model, *, finished: bool = True) -> dict[str, ShareProof]:
    """Return what each host's share of a model must hold, by the host's name.

    `finished` is false for the model in a checkpoint. Raise `DataError` for a model that no share
    can fit: an earlier release could train one against a stale share, which reused ids.
    """
    if model.is_sealed:
        digest = share_digest(model.share, model.rounds)
        proof = ShareProof(rounds=model.rounds, digest=digest, finished=finished)
        return {host.name: proof for host in model.hosts}
    splits: dict[int, list[tuple[int, int]]] = {party: [] for party in _host_names(model)}
    for place, tree in enumerate(model.trees):
        for node in tree.splits():
            if node.party not in splits:  # the guest's own
                continue
            if node.split != len(splits[node.party]):
                raise DataError(
                    f"version {model.version} was trained against a stale share at host "
                    f"{_host_names(model)[node.party]}, so its scores would be wrong; "
                    "use an earlier version, or train afresh with `refit`"
                )
            splits[node.party].append((place // model.booster_dim, node.column))
    return {
        name: ShareProof(
            rounds=model.rounds, digest=splits_digest(splits[party]), finished=finished
        )
        for party, name in _host_names(model).items()
    }


class SplitIdCheck:
    """Checks, round by round, that each host gives its new splits the next free ids."""

    def __init__(self, model: Model) -> None:
        self._names = _host_names(model)
        self._next_ids = dict.fromkeys(self._names, 0)
        self.add(model.trees)

    def add(self, trees: Sequence[Tree]) -> None:
        """Count the hosts' splits in some more trees, or raise `PeerError`."""
        for tree in trees:
            for node in tree.splits():
                if node.party not in self._names:  # the guest's own
                    continue
                if node.split != self._next_ids[node.party]:
                    raise stale_share(self._names[node.party])
                self._next_ids[node.party] += 1


def stale_share(host: str) -> PeerError:
    """Return the error for a host whose share has turned out not to fit the guest's trees."""
    return PeerError(host, f"has a stale share, whose splits are not this model's. {WAY_OUT}")


@contextmanager
def naming_stale_shares() -> Iterator[None]:
    """Give the true cause when a released host blames the guest for the splits that it lacks."""
    try:
        yield
    except PeerError as error:
        if error.problem.endswith(_RELEASED_HOSTS_COMPLAINT):
            raise stale_share(error.party) from None
        raise


def _host_names(model: Model) -> dict[int, str]:
    """Return each host's name by the number that it has in the trees."""
    return {party: host.name for party, host in enumerate(model.hosts, 1)}
