"""The host holds each version of a sealed model to its policy's `min_rounds`.

The guest can subtract the scores of two versions. If those differed by a single tree, it would see
which rows reach the same leaf. So a version must add many *joint* rounds: ones in which the host's
columns take part.
"""

from hetero_boost.errors import Refusal
from hetero_boost.host.policy import Policy
from hetero_boost.share import HostShare, Share
from hetero_boost.wire.requests import TrainRequest


def check_plan(policy: Policy, request: TrainRequest, base: HostShare | None) -> None:
    """Before any work, refuse a job that cannot end in a version that the policy allows."""
    kept = Share(columns=[], splits=[], sealed=[])
    if base is not None and request.start_round > 0:
        if request.start_round < max(base.share.version_ends, default=0):
            raise Refusal("a sealed version must keep all of its parent's rounds")
        kept = base.share.first_rounds(request.start_round)
    if request.rounds == 0 and request.start_round in kept.version_ends:
        return  # the job broke after our commit, and only has to store the same rounds again
    first_joint = max(request.start_round, request.protocol.guest_rounds)
    planned = max(0, request.planned_rounds - first_joint)
    _require_enough(policy, _new_joint_rounds(kept) + planned)


def finished_version(policy: Policy, share: Share) -> Share:
    """Return a share as a finished version, or refuse one that adds too few rounds."""
    rounds = len(share.sealed_rounds)
    if rounds in share.version_ends:  # it is that version over again
        return share
    _require_enough(policy, _new_joint_rounds(share))
    return share.model_copy(update={"version_ends": (*share.version_ends, rounds)})


def _new_joint_rounds(share: Share) -> int:
    """Count the joint rounds since the last finished version."""
    since = share.sealed_rounds[max(share.version_ends, default=0) :]
    return sum(1 for round in since if round.joint)


def _require_enough(policy: Policy, joint_rounds: int) -> None:
    if joint_rounds < policy.min_rounds:
        raise Refusal(
            f"its policy's `min_rounds` has each sealed version add at least {policy.min_rounds:,} "
            f"rounds with its columns, and this one would add {joint_rounds:,}"
        )
