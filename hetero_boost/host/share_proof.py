"""A host's half of proving that shares belong together. `wire/share_proof.py` has the method.

A released guest sends no proof. The host then checks what the request alone shows.
"""

import logging

from hetero_boost.errors import DataError, Refusal
from hetero_boost.host.resources import Shares
from hetero_boost.protocols import SEALED
from hetero_boost.share import HostShare
from hetero_boost.wire.messages_pb2 import ShareProof, ShareVerdict
from hetero_boost.wire.requests import PredictRequest, TrainRequest
from hetero_boost.wire.share_proof import WAY_OUT, share_digest

logger = logging.getLogger(__name__)


class _NoShare(Refusal):
    """The host has neither a finished share of a version nor a checkpoint."""


def no_share() -> Refusal:
    """Return the refusal for a version of which the host has nothing."""
    return _NoShare(
        "it has no share of this version: it has other models, or this one is gone, "
        f"or its state is stale. {WAY_OUT}"
    )


def other_splits() -> Refusal:
    """Return the refusal for a share that does not fit the guest's trees."""
    return Refusal(
        f"its share is stale or is another host's: its splits are not this model's. {WAY_OUT}"
    )


def other_protocol() -> Refusal:
    """Return the refusal to use a sealed share under another protocol, or the other way round."""
    return Refusal("a model is sealed from its first round to its last, or not at all")


def share_to_predict_with(shares: Shares, request: PredictRequest) -> HostShare:
    """Return the finished share that fits the guest's model, or refuse."""
    stored = shares.load(request.model_id, request.version_id)
    if stored is None:
        raise no_share()
    if not shares.has(request.model_id, request.version_id):
        raise _unfinished(stored)
    _require_its_protocol(stored, request)
    if request.share_proof is not None:
        require_proof(stored, request.share_proof)
    return stored


def share_verdict(shares: Shares, request: PredictRequest) -> ShareVerdict:
    """Say whether a prediction would find its share, and if not, why not."""
    try:
        share_to_predict_with(shares, request)
    except _NoShare as refusal:
        return ShareVerdict(state=ShareVerdict.MISSING, reason=str(refusal))
    except Refusal as refusal:
        return ShareVerdict(state=ShareVerdict.STALE, reason=str(refusal))
    except DataError as error:
        logger.warning("%s", error)  # it names the file, so the guest is not told all of it
        return ShareVerdict(state=ShareVerdict.DAMAGED, reason=error.shared)
    return ShareVerdict(state=ShareVerdict.FITS)


def share_to_build_on(shares: Shares, request: TrainRequest) -> HostShare | None:
    """Return the share or the checkpoint that a job starts from, if any. Refuse a stale one."""
    if request.base_version_id is None:
        return None
    base = shares.load(request.model_id, request.base_version_id)
    if request.start_round == 0:  # no split is kept, so a refit can do without its parent's share
        return base
    if base is None:
        raise no_share()
    _require_its_protocol(base, request)

    is_finished = shares.has(request.model_id, request.base_version_id)
    proof = request.share_proof
    # A finished share may rightly have fewer rounds than the model: a host that has won no split
    # can sit out some versions.
    may_have_sat_out = is_finished and not base.share.splits
    if base.rounds < request.start_round and not may_have_sat_out:
        raise Refusal(
            f"its share is stale: it has {base.rounds:,} of this model's "
            f"{request.start_round:,} rounds. {WAY_OUT}"
        )
    if proof is not None:
        if proof.finished and not is_finished:
            raise _unfinished(base)
        require_proof(base, proof)
    return base


def require_proof(stored: HostShare, proof: ShareProof) -> None:
    """Refuse unless the share has exactly the splits that the guest's trees name."""
    if share_digest(stored.share, proof.rounds) != proof.digest:
        raise other_splits()


def _require_its_protocol(stored: HostShare, request: TrainRequest | PredictRequest) -> None:
    """Refuse to use a sealed share under another protocol, which would show its sides."""
    is_sealed = stored.share.sealed is not None
    if is_sealed != (request.protocol.name == SEALED):
        raise other_protocol()
    if is_sealed and request.share_proof is None:
        raise other_splits()


def _unfinished(checkpoint: HostShare) -> Refusal:
    return Refusal(
        f"its share is stale: it is a checkpoint from round {checkpoint.rounds:,} of this "
        f"version's training, as after a restore. {WAY_OUT}"
    )
