"""A host's record of the rounds that the finished versions of one sealed model have had.

It outlasts the versions themselves, since a guest keeps the scores of a version that it deletes.
"""

from typing import Literal, Protocol

from hetero_boost.records import RandomId, Record
from hetero_boost.share import Share


class CommittedRounds(Record):
    """The ids of all rounds in a model's finished versions.

    Attributes:
        rounds: All of them, sorted.
        last_rounds: Those with which a version ends, sorted. A round has only one sequence of
            rounds before it, so a version's last round stands for the whole version.
    """

    format: Literal[1] = 1
    rounds: tuple[RandomId, ...] = ()
    last_rounds: tuple[RandomId, ...] = ()

    def with_version(self, share: Share) -> "CommittedRounds":
        """Return the record with a finished share's version, and those that it builds on."""
        ids = [round.id for round in share.sealed_rounds]
        last_ids = [ids[end - 1] for end in share.version_ends if end > 0]
        return CommittedRounds(
            rounds=tuple(sorted({*self.rounds, *ids})),
            last_rounds=tuple(sorted({*self.last_rounds, *last_ids})),
        )


class CommittedRoundStore(Protocol):
    """Where a host keeps one guest's `CommittedRounds`, by model."""

    def committed_rounds(self, model_id: str) -> CommittedRounds:
        """Return a model's record, which is empty if it has had no sealed version."""

    def keep_committed_rounds(self, model_id: str, committed: CommittedRounds) -> None:
        """Store a model's record, in place of the earlier one."""
