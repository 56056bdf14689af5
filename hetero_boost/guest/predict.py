"""The guest's side of one attempt at a prediction job. `host/predict.py` is a host's side.

An attempt is one try at a job; a job that is retried or resumed has several. A host may publish a
column: tell the guest its name, or a text to show as a reason for a score.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hetero_boost.arrays import Bits, Floats, PackedBits
from hetero_boost.data.categories import warn_of_unseen_categories
from hetero_boost.data.ids import Ids, read_ids
from hetero_boost.data.lazy_frame import Frame
from hetero_boost.data.offsets import read_offsets
from hetero_boost.data.people import columns_to_match, id_names, ids_to_match
from hetero_boost.data.table import Table, read_columns
from hetero_boost.drift.compare import MIN_PEOPLE, ColumnDrift
from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.drift import HostDrift, check_drift, one_row_each, receive_drift
from hetero_boost.guest.hosts import require_hosts
from hetero_boost.guest.joining import join_hosts
from hetero_boost.guest.matching import match_ids
from hetero_boost.guest.session import Session
from hetero_boost.guest.share_proof import share_proofs
from hetero_boost.guest.withheld import count_withheld, warn_of_withheld
from hetero_boost.model import Model
from hetero_boost.model.explain import Explainer
from hetero_boost.model.reasons import Explaining, explaining_for
from hetero_boost.model.score_cache import Cache
from hetero_boost.model.scores import Prediction, WalkedRows, complete_scores
from hetero_boost.params import PredictSettings
from hetero_boost.protocols.guest_half import GuestHalf, JoinedHosts, MatchedTable, guest_half
from hetero_boost.tree.forest import Forest
from hetero_boost.wire import variables
from hetero_boost.wire.column_names import receive_published
from hetero_boost.wire.requests import PredictRequest


@dataclass(frozen=True)
class PredictionJob:
    """What stays the same from one attempt at a prediction job to the next."""

    model: Model
    ids: Ids
    id_columns: list[str]  # the table's own names for the parts of its ids
    table: Table
    settings: PredictSettings
    cache: Cache

    @property
    def explaining(self) -> Explaining | None:
        """How the scores are explained, if they are."""
        return explaining_for(self.model, self.settings) if self.settings.explains else None

    def only(self, kept: Bits) -> "PredictionJob":
        """Return the same job for just the rows for which `kept` is true."""
        return replace(self, ids=self.ids.only(kept), table=self.table.take(np.flatnonzero(kept)))


@dataclass(frozen=True)
class PredictionResult:
    """The scores of a table, and the summary of the job that made them."""

    prediction: Prediction
    summary: dict[str, Any]
    people: Ids  # as they were matched
    host_drift: HostDrift
    own_drift: list[ColumnDrift] | None = None


def read_job(model: Model, X: Frame, settings: PredictSettings, cache: Cache) -> PredictionJob:
    """Read and check a table as a model's columns, before any host is called."""
    ids = read_ids(X.index, repeats=True)
    offsets = read_offsets(X, model.params)
    table = read_columns(X, model.share.columns, model.share.splits, offsets=offsets)
    return PredictionJob(model, ids, id_names(X.index), table, settings, cache)


def with_drift(job: PredictionJob, result: PredictionResult) -> PredictionResult:
    """Check a finished job's rows for drift, and add what is found to its summary."""
    rows = one_row_each(result.people, result.prediction.rows)
    own = check_drift(job.model, job.table, rows, result.host_drift)
    problems = None
    if own is not None and len(rows) >= MIN_PEOPLE:
        problems = {one.column: one.problem for one in own if one.problem}
    drift = {"columns": problems, "hosts": dict(result.host_drift)}
    return replace(result, summary=result.summary | {"drift": drift}, own_drift=own)


def predict(session: Session, job: PredictionJob) -> PredictionResult:
    """Score a table together with the hosts that own a split."""
    model = job.model
    settings = job.settings
    tracker = session.tracker
    rounds = settings.rounds or model.rounds
    if rounds > model.rounds:
        raise InvalidArgument(f"rounds: version {model.version} has only {model.rounds}")
    session.tracker.protocol = model.params.protocol
    protocol = guest_half(model.params.protocol)
    protocol.check_prediction(settings)
    explaining = job.explaining
    people = ids_to_match(job.ids, job.id_columns, model.params.match_by)

    hosts = _open(session, protocol, model, rounds, shap=settings.shap)
    published = hosts.with_each(receive_published)
    average = settings.unmatched == "average"
    with tracker.timer.phase("match"):
        allow_none = settings.unmatched != "empty"
        matches = match_ids(
            hosts, variables.MAIN, people, settings.min_matched, allow_none=allow_none
        )
    rows = matches.rows
    tracker.rows = len(rows)
    host_drift = receive_drift(hosts)
    matched = MatchedTable(variables.MAIN, job.ids, rows, job.table.take(rows))
    warn_of_unseen_categories(job.table if average else matched.table)

    scorer = protocol.scorer(hosts, model, matched)
    leaves = None
    shap = _ShapValues(job, rounds, len(rows)) if settings.shap else None
    if settings.leaves or (explaining and not settings.shap):
        leaves = np.empty((len(rows), rounds * model.booster_dim), np.int16)
    elif shap is None:  # the cache has neither leaves nor sides
        scorer.recall(job.cache, model, rounds)
    cached_rounds = scorer.rounds
    with tracker.timer.phase("route"):
        scorer.advance(model, rounds, leaves, shap.add if shap else None)
        scorer.open(model)
    scorer.remember(job.cache, model)

    walked = WalkedRows(
        rounds, rows, scorer.raw_scores(), leaves, published, shap.values if shap else None
    )
    warn_of_withheld(walked.scores, "matched rows", "so they have none")
    prediction = complete_scores(model, job.table, walked, settings, explaining)
    status = tracker.status()
    summary = {
        "model_id": model.model_id,
        "version": model.version,
        "start_round": cached_rounds,
        "rounds": rounds,
        "input_rows": job.table.rows,
        "rows": len(rows),
        "job_id": status.job_id,
        "seconds": status.seconds,
        "bytes": status.bytes,
    }
    if model.params.match_by:
        summary |= {"input_people": len(people.keys), "people": matches.people}
    if model.is_sealed:
        summary["withheld_rows"] = count_withheld(walked.scores)
    return PredictionResult(prediction, summary, people, host_drift)


class _ShapValues:
    """Collects the matched rows' SHAP values, [row, column], as their sides arrive."""

    def __init__(self, job: PredictionJob, rounds: int, rows: int) -> None:
        self._explaining = explaining_for(job.model, job.settings)
        self._explainer = Explainer(job.model, Forest(job.model.trees_of(0, rounds)))
        self.values = np.zeros((rows, self._explainer.column_count))

    def add(self, rows: slice, scores: Floats, sides: PackedBits) -> None:
        self.values[rows] = self._explainer.shap_values(sides, self._explaining.classes(scores))


def _open(
    session: Session, protocol: GuestHalf[Any], model: Model, rounds: int, *, shap: bool
) -> JoinedHosts:
    """Ask the hosts that own a split in the first rounds to predict. No other host is called."""
    owners = model.owners(rounds)
    require_hosts([host.name for host in owners], session.hosts)
    proofs = share_proofs(model)
    match_columns = columns_to_match(model.id_columns, model.params.match_by)
    requests = {}
    for host in owners:
        link = session.hosts[host.name]
        requests[host.name] = PredictRequest(
            job_id=session.tracker.job_id,
            dataset=link.dataset,
            id_columns=link.id_columns_to_send(match_columns),
            model_id=model.model_id,
            version_id=host.version_id,
            protocol=protocol.prediction_choice(model.params),
            share_proof=proofs[host.name],
            shap=shap,
            wants_drift=True,
        )
    return join_hosts(session, protocol, requests)
