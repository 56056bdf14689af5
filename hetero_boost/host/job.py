"""A host's side of one job, from the guest's request to its end.

This module consents and matches ids. `fit.py`, `predict.py` or `screen.py` then does the task.
The task `match` matches no row, and all of it is in `counting.py`.

A snapshot is a host's table, held fixed while it is in use. A fingerprint is a keyed hash of a
host's table, which shows whether the table has changed. A local host is a host that the guest
starts itself, as a child process, instead of calling a service.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from hetero_boost.errors import Refusal
from hetero_boost.host.accepted import AcceptedJob, HostStatus, MatchedSnapshot
from hetero_boost.host.billing import JobAccount
from hetero_boost.host.column_choices import offer_columns, serve_choices
from hetero_boost.host.counting import serve_count
from hetero_boost.host.fit import serve_training
from hetero_boost.host.predict import serve_prediction, tells_drift
from hetero_boost.host.resources import HostResources
from hetero_boost.host.screen import serve_screening
from hetero_boost.host.share_proof import share_to_build_on, share_to_predict_with, share_verdict
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.host.tune import check_trials, serve_tuning
from hetero_boost.protocols.host_half import JoinedGuest, host_half
from hetero_boost.share import HostShare
from hetero_boost.wire import outcomes, variables
from hetero_boost.wire.column_names import publish
from hetero_boost.wire.messages_pb2 import Number, ShareVerdict
from hetero_boost.wire.requests import (
    MatchRequest,
    PredictRequest,
    PruneRequest,
    ReleaseRequest,
    Request,
    ScreenRequest,
    SumsRequest,
    TableRequest,
    Task,
    TrainRequest,
    receive_request,
)
from hetero_boost.wire.tuning import TuningOutline
from hetero_crypto.numbers import Malformed
from hetero_transfer.channel import Channel


class HostJob:
    """One job that a guest has opened on this channel. Another thread may read `status`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.status = HostStatus()

    def run(
        self,
        admit: Callable[[Request], HostResources],
        report: Callable[[BaseException], None] | None = None,
    ) -> HostShare | None:
        """Serve the job. If it trains a version, return the host's share of that.

        `admit` gets the guest's request, and returns what the job may use, or refuses it. A failure
        goes whole to `report`, then to the guest as a bare reason, and is then raised.
        """
        try:
            request = receive_request(self._channel)
            return self._serve(request, admit(request))
        except BaseException as error:
            if report is not None:
                report(error)
            outcomes.abort(self._channel, error)
            raise

    def _serve(self, request: Request, resources: HostResources) -> HostShare | None:
        """Do the task that the guest has asked for."""
        channel = self._channel
        if isinstance(request, ReleaseRequest):
            channel.send(variables.RELEASED, Number(value=resources.release()))
            return None
        if isinstance(request, PruneRequest):
            channel.send(variables.RELEASED, Number(value=_prune(resources, request)))
            return None
        if isinstance(request, MatchRequest):
            serve_count(channel, request, resources, self.status)
            return None

        resources.policy.check(request)
        protocol = host_half(request.protocol.name)
        protocol.check_request(resources.policy, request)
        if resources.has_cluster:
            protocol.check_cluster()
        account = JobAccount(resources.meter, request.job_id, partial(self._note_scored, resources))
        with closing(resources.workers()) as workers, closing(account):
            channel.watch(account.close)  # the guest's next job may come before this one has ended
            channel.watch(workers.close)  # an abort stops the computing at once
            guest = JoinedGuest(channel, resources.policy, workers)
            job = AcceptedJob(guest, protocol, resources, self.status, account)
            try:
                return _serve_table_request(job, request)
            except Malformed as error:  # a key, ciphertext or point of the guest's
                raise channel.broke(str(error)) from None

    def _note_scored(self, resources: HostResources, rows: int) -> None:
        self.status.scored_rows += rows
        resources.record_use()


def _prune(resources: HostResources, request: PruneRequest) -> int:
    """Delete the host's shares of some versions. Return how many of them there were."""
    resources.policy.require(Task.TRAIN)
    deleted = 0
    for version_id in request.version_ids:
        if resources.shares.delete(request.model_id, version_id):
            deleted += 1
    return deleted


def _serve_table_request(job: AcceptedJob, request: TableRequest) -> HostShare | None:
    """Screen, train or predict. If the guest is only checking, stop after the consent."""
    if isinstance(request, ScreenRequest):
        _screen(job, request)
        return None
    if request.check_only:
        if isinstance(request, TrainRequest):
            job.protocol.check_base(job.guest.policy, request, base=None)
        verdict = None
        if isinstance(request, PredictRequest) and request.share_proof is not None:
            verdict = share_verdict(job.resources.shares, request)
        _consent(job, request, stored=None, verdict=verdict)
        return None
    if isinstance(request, TrainRequest) and request.tuning is not None:
        _tune(job, request, request.tuning)
        return None
    if isinstance(request, TrainRequest):
        return _train(job, request)
    _predict(job, request)
    return None


def _train(job: AcceptedJob, request: TrainRequest) -> HostShare:
    """Find the share to build on, consent, match ids, and serve the rounds."""
    shares = job.resources.shares
    base = share_to_build_on(shares, request)
    job.protocol.check_base(job.guest.policy, request, base)
    if shares.load(request.model_id, request.version_id) is not None:
        raise Refusal("it has that version already")
    snapshots = _consent(job, request, base)
    tables = _match(job, request, snapshots)
    with job.status.timer.phase("fit"):
        return serve_training(job, request, base, tables)


def _screen(job: AcceptedJob, request: ScreenRequest) -> None:
    """Consent, match each period's ids, and serve the sums."""
    snapshots = _consent(job, request, stored=None)
    tables = _match(job, request, snapshots)
    with job.status.timer.phase("screen"):
        serve_screening(job, request, tables)


def _tune(job: AcceptedJob, request: TrainRequest, outline: TuningOutline) -> None:
    """Check every trial, consent, match ids once, and serve the fits."""
    check_trials(job, request, outline)
    snapshots = _consent(job, request, stored=None)
    [table] = _match(job, request, snapshots)
    with job.status.timer.phase("fit"):
        serve_tuning(job, request, outline, table)


def _predict(job: AcceptedJob, request: PredictRequest) -> None:
    """Find the share, consent, publish names, match ids, and serve the guest's walk."""
    stored = share_to_predict_with(job.resources.shares, request)
    [snapshot] = _consent(job, request, stored)
    job.guest.channel.send(variables.PUBLISHED, publish(snapshot.rules, stored.share.columns))
    [table] = _match(job, request, [snapshot])
    with job.status.timer.phase("route"):
        serve_prediction(job, request, stored, table)


def _consent(
    job: AcceptedJob,
    request: TableRequest,
    stored: HostShare | None,
    verdict: ShareVerdict | None = None,
) -> list[Snapshot]:
    """Take a snapshot of each of the job's datasets, and consent with their fingerprints."""
    with job.status.timer.phase("open"):
        id_columns = _likely_id_columns(request, stored)
        snapshots = [job.resources.dataset(name, id_columns) for name in request.datasets]
        if isinstance(request, TrainRequest):
            job.protocol.check_rules(snapshots[variables.MAIN].rules)
        job.status.fingerprints = [snapshot.fingerprint for snapshot in snapshots]
        consent = job.protocol.consent(job.guest.policy, request)
        consent.training_protocol = request.protocol.wire_name
        consent.fingerprints.extend(job.status.fingerprints)
        consent.id_parts.extend(snapshot.ids.part_count for snapshot in snapshots)
        if isinstance(request, SumsRequest) and request.repeats:
            consent.max_repeated_rows = job.guest.policy.max_ids
        consent.tuning = isinstance(request, TrainRequest) and request.tuning is not None
        if isinstance(request, PredictRequest):
            consent.shap = request.shap
            consent.tells_drift = tells_drift(job, request)
        if verdict is not None:
            consent.share_verdict.CopyFrom(verdict)
        if isinstance(request, TrainRequest) and request.chooses_columns:
            main = snapshots[variables.MAIN]
            consent.column_offer.CopyFrom(offer_columns(job, request, stored, main))
            job.guest.channel.send(variables.CONSENT, consent)
            serve_choices(job, request, stored, main.rules)
        else:
            job.guest.channel.send(variables.CONSENT, consent)
    return snapshots


def _likely_id_columns(request: TableRequest, stored: HostShare | None) -> Sequence[str]:
    """Return the id columns to try if the host's own settings name none, as a local host's may.

    At a first training there is no stored share, so the host takes the names in the guest's
    request. Later it keeps the columns that it trained with. It goes back to the request's names
    only if the request has some, and their number differs from the stored one.
    """
    trained_with = stored.id_columns if stored else []
    if request.id_columns and len(request.id_columns) != len(trained_with):
        return request.id_columns
    return trained_with


def _match(
    job: AcceptedJob, request: TableRequest, snapshots: Sequence[Snapshot]
) -> list[MatchedSnapshot]:
    """Match each table's ids with the guest. Refuse to train on too few people."""
    guest = job.guest
    training = isinstance(request, TrainRequest)
    repeats = request.repeats if isinstance(request, SumsRequest) else True
    tables = []
    with job.status.timer.phase("match"):
        for number, snapshot in enumerate(snapshots):
            blinded_list = snapshot.blinded[job.resources.guest]
            rows = blinded_list.match(
                guest.channel,
                guest.workers,
                number,
                guest.policy.max_ids,
                repeats=repeats,
                charge=partial(_charge_ids, job, request.datasets[number]),
            )
            table = MatchedSnapshot(number, request.datasets[number], snapshot, rows)
            if training and number == variables.MAIN:
                table.require_people(guest.policy.min_rows)
            tables.append(table)
    job.status.rows = len(tables[variables.MAIN].rows)
    job.status.people = tables[variables.MAIN].people
    return tables


def _charge_ids(job: AcceptedJob, dataset: str, ids: int) -> None:
    """Count offered ids, or refuse. They are blinded, so those of a retry count as new ones."""
    meter, _ = job.account.open(dataset)
    meter.spend_ids(ids)
    job.status.offered_ids += ids
