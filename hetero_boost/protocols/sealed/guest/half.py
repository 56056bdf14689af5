"""The guest's half of the sealed protocol, and what that protocol refuses to do."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

from hetero_boost.errors import InvalidArgument
from hetero_boost.evaluation.targets import Targets
from hetero_boost.guest.lookup import LookupHost
from hetero_boost.model import Model
from hetero_boost.params import Params, PredictSettings
from hetero_boost.protocols.guest_half import (
    GradientFunction,
    JoinedHosts,
    MatchedTable,
    RootGoal,
    TrainingGoal,
)
from hetero_boost.protocols.sealed import sizes
from hetero_boost.protocols.sealed.guest.booster import SealedBooster
from hetero_boost.protocols.sealed.guest.margins import choose_unit
from hetero_boost.protocols.sealed.guest.online import SealedRowScorer
from hetero_boost.protocols.sealed.guest.scorer import SealedScorer
from hetero_boost.wire.messages_pb2 import Consent
from hetero_boost.wire.requests import NO_KEY_BITS, ProtocolChoice
from hetero_transfer.channel import Channel

# The metric that rises and falls with each objective's loss. Huber's loss has none.
_METRIC_OF_LOSS = {
    "binary": "logloss",
    "multiclass": "logloss",
    "squared": "rmse",
    "poisson": "deviance",
    "tweedie": "deviance",
}

_NO_SCREENING = (
    "protocol: 'sealed' shows no sums, so it cannot screen columns; choose paillier or lattice"
)


class SealedGuest:
    """The `GuestHalf` of the sealed protocol."""

    def check_training(
        self, params: Params, hosts: int, gradients: GradientFunction | None
    ) -> None:
        if hosts != 1:
            raise InvalidArgument(
                f"protocol: 'sealed' takes exactly one host, not {hosts}, because its arithmetic "
                "is for two parties"
            )
        if gradients is not None:
            raise _refusal("gradients", "a function would need the scores in the clear")
        if params.l1:
            raise _refusal(
                "l1", "it compares splits by a form of the gain that has no such penalty"
            )
        if any(params.monotone.values()):
            raise _refusal("monotone", "it does not compare the values of a split's two children")
        if params.share_metrics:
            raise _refusal("share_metrics", "no metric is known until the host has committed")
        if params.early_stopping_rounds and not _watches_only_loss(params):
            raise _refusal(
                "early_stopping_rounds",
                "it shows no metric but the loss until the end; leave out `metrics` and "
                "`early_stopping_watch`",
            )
        if params.hide_partitions:
            raise InvalidArgument(
                "hide_partitions: the sealed protocol has no such mode, because it never tells a "
                "party which rows are in a node; leave the setting off"
            )
        if params.depth > sizes.MAX_DEPTH:
            raise InvalidArgument(f"depth: at most {sizes.MAX_DEPTH} under the sealed protocol")

    def check_screening(self, params: Params, hosts: int) -> None:
        raise InvalidArgument(_NO_SCREENING)

    def check_prediction(self, settings: PredictSettings) -> None:
        if settings.shap:
            raise _refusal("shap", "SHAP values need every row's sides, which nobody is shown")
        if settings.explains:
            raise _refusal("explain", "a reason needs the row's path, which nobody is shown")
        if settings.leaves:
            raise _refusal("leaves", "nobody is shown which leaf a row reaches")
        if settings.rounds is not None:
            raise _refusal("rounds", "the scores of a few rounds would give the host's sides away")
        if settings.unmatched == "average":
            raise _refusal(
                "unmatched", "an average needs the leaves, which only exist as shares; 'own' works"
            )

    def check_optional_hosts(self) -> None:
        raise _refusal("optional_host", "its one host holds a half of every leaf")

    def check_cluster(self) -> None:
        raise _refusal("scheduler", "the parties compute in step, and not on a Dask cluster")

    def training_choice(self, params: Params) -> ProtocolChoice:
        return ProtocolChoice(
            params.protocol,
            key_bits=NO_KEY_BITS,
            guest_rounds=params.guest_rounds,
            needs_loss=bool(params.early_stopping_rounds or params.tol),
        )

    def prediction_choice(self, params: Params) -> ProtocolChoice:
        return ProtocolChoice(params.protocol)

    def check_consent(self, channel: Channel, asked: ProtocolChoice, consent: Consent) -> None:
        is_plain = not consent.hide_partitions and consent.noise == 0
        channel.require(is_plain, "it consents to another mode")

    def score_unit(self, params: Params, targets: Targets, start_scores: list[float]) -> float:
        return choose_unit(params, targets, start_scores)

    def scorer(self, hosts: JoinedHosts, model: Model, table: MatchedTable) -> SealedScorer:
        return SealedScorer(hosts, model, table)

    def row_scorer(
        self, model: Model, hosts: Mapping[str, LookupHost], *, average: bool, fallback: bool
    ) -> SealedRowScorer:
        if average:
            self.check_prediction(PredictSettings(unmatched="average"))
        if fallback:
            raise _refusal(
                "fallback",
                "the guest alone has only its shares of the leaves; with `unmatched=own` it falls "
                "back on a model of its own columns",
            )
        return SealedRowScorer(model, hosts)

    def root_columns(self, hosts: JoinedHosts, params: Params, goal: RootGoal) -> NoReturn:
        raise InvalidArgument(_NO_SCREENING)

    def booster(
        self, hosts: JoinedHosts, model: Model, scorers: Sequence[SealedScorer], goal: TrainingGoal
    ) -> SealedBooster:
        return SealedBooster(hosts, model, scorers, goal)


def _watches_only_loss(params: Params) -> bool:
    """Say whether early stopping is asked to watch no other metric than the loss."""
    of_loss = (_METRIC_OF_LOSS.get(str(params.objective)),)
    if params.early_stopping_watch == "all":
        return params.metrics == of_loss
    return params.metrics[:1] in ((), of_loss)


def _refusal(setting: str, reason: str) -> InvalidArgument:
    return InvalidArgument(f"{setting}: the sealed protocol cannot do this, because {reason}")
