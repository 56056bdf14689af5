"""The host holds each version of a sealed model to its policy's `min_rounds`.

The guest can subtract the scores of two versions. If those differed by a single tree, it would see
which rows reach the same leaf. So a version must add many *joint* rounds: ones in which the host's
columns take part.

They must be new to every earlier version of the model, and not only to its parent. Otherwise two
jobs could go on from one checkpoint, and finish one round apart.
"""

import threading

from hetero_boost.errors import Refusal
from hetero_boost.host.committed_rounds import CommittedRoundStore
from hetero_boost.host.policy import Policy
from hetero_boost.share import HostShare, Share
from hetero_boost.wire.requests import TrainRequest

_finishing = threading.Lock()  # two jobs must not both take the same rounds for new


def check_plan(policy: Policy, request: TrainRequest, base: HostShare | None) -> None:
    """Before any work, refuse a job that cannot end in a version that the policy allows."""
    kept = Share(columns=[], splits=[], sealed=[])
    if base is not None and request.start_round > 0:
        _require_whole_parent(base.share, request.start_round)
        kept = base.share.first_rounds(request.start_round)
    if request.rounds == 0 and request.start_round in kept.version_ends:
        return  # the job broke after our commit, and only has to store the same rounds again
    first_joint = max(request.start_round, request.protocol.guest_rounds)
    planned = max(0, request.planned_rounds - first_joint)
    _require_enough(policy, _new_joint_rounds(kept) + planned)


def finish_version(
    policy: Policy, trained: Share, rounds: int, store: CommittedRoundStore, model_id: str
) -> Share:
    """Return a share's first rounds as a finished version, and put them on record, or refuse."""
    if rounds == 0:
        raise Refusal("a sealed version needs at least one round")
    _require_whole_parent(trained, rounds)
    share = trained.first_rounds(rounds)
    ends = tuple(sorted({*share.version_ends, rounds}))
    finished = share.model_copy(update={"version_ends": ends})
    if policy.min_rounds == 0:
        return finished
    with _finishing:
        parent = share.first_rounds(_end(share))  # it counts even if the record is lost
        committed = store.committed_rounds(model_id).with_version(parent)
        if share.sealed_rounds[-1].id in committed.last_rounds:
            return finished  # it is an earlier version over again, as after a break
        used = set(committed.rounds)
        new_rounds = [round for round in share.sealed_rounds if round.id not in used]
        _require_enough(policy, sum(1 for round in new_rounds if round.joint))
        store.keep_committed_rounds(model_id, committed.with_version(finished))
    return finished


def _end(share: Share) -> int:
    """Return how many of a share's rounds are in a finished version."""
    return max(share.version_ends, default=0)


def _require_whole_parent(share: Share, kept_rounds: int) -> None:
    if kept_rounds < _end(share):
        raise Refusal("a sealed version must keep all of its parent's rounds")


def _new_joint_rounds(share: Share) -> int:
    """Count the joint rounds since the last finished version."""
    since = share.sealed_rounds[_end(share) :]
    return sum(1 for round in since if round.joint)


def _require_enough(policy: Policy, joint_rounds: int) -> None:
    if joint_rounds < policy.min_rounds:
        raise Refusal(
            f"its policy's `min_rounds` has each sealed version add at least {policy.min_rounds:,} "
            f"rounds with its columns, and this one would add {joint_rounds:,}"
        )
