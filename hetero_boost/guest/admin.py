"""The guest's short requests to its hosts: check, check shares, release and prune.

Each goes to every host at once. Unlike a job, it succeeds or fails host by host, so each function
returns for every host either its answer or its failure.

A consent is the message with which a host accepts a request.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from hetero_boost.data.people import columns_to_match
from hetero_boost.guest.counting import ask_to_count
from hetero_boost.guest.hosts import Hosts
from hetero_boost.guest.joining import join_hosts
from hetero_boost.guest.session import Session
from hetero_boost.guest.share_proof import share_proofs
from hetero_boost.guest.status import JobTracker
from hetero_boost.model import Model
from hetero_boost.params import Params
from hetero_boost.protocols.guest_half import guest_half
from hetero_boost.records import random_id
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import ShareVerdict
from hetero_boost.wire.requests import (
    MatchRequest,
    PredictRequest,
    PruneRequest,
    ReleaseRequest,
    TableRequest,
    Task,
    TrainRequest,
)
from hetero_boost.workers.threads import ThreadWorkers
from hetero_transfer.errors import PeerFailure

T = TypeVar("T")


def check(hosts: Hosts, task: Task, params: Params) -> dict[str, PeerFailure | int | None]:
    """Ask each host whether it would consent to this task, with these settings.

    A host reads its dataset to answer, but no id is exchanged. One that would consent answers
    how many parts its ids have, or None if it is too old to tell.
    """
    protocol = guest_half(params.protocol)
    if task == Task.TRAIN:
        protocol.check_training(params, len(hosts), gradients=None)
        if hosts.connecting.optional_host:
            protocol.check_optional_hosts()

    def ask(session: Session, name: str) -> int | None:
        if task == Task.MATCH:
            job_id = session.tracker.job_id
            count = MatchRequest(job_id, hosts[name].dataset, (), id_count=0, check_only=True)
            return ask_to_count(session, name, count)[1]
        request = _trial_request(session.tracker.job_id, hosts[name].dataset, task, params)
        joined = join_hosts(session, protocol, {name: request})
        return next(iter(joined.consents[name].id_parts), None)

    return _ask_every_host(hosts, ask)


def check_shares(hosts: Hosts, model: Model) -> dict[str, PeerFailure | ShareVerdict]:
    """Ask each of these hosts of a model whether it holds the share that fits this version.

    No id is exchanged. A released host cannot tell, so its verdict is `UNKNOWN`.
    """
    protocol = guest_half(model.params.protocol)
    proofs = share_proofs(model)
    version_ids = {host.name: host.version_id for host in model.hosts}
    match_columns = columns_to_match(model.id_columns, model.params.match_by)

    def ask(session: Session, name: str) -> ShareVerdict:
        request = PredictRequest(
            job_id=session.tracker.job_id,
            dataset=hosts[name].dataset,
            id_columns=hosts[name].id_columns_to_send(match_columns),
            model_id=model.model_id,
            version_id=version_ids[name],
            protocol=protocol.prediction_choice(model.params),
            check_only=True,
            share_proof=proofs[name],
        )
        return join_hosts(session, protocol, {name: request}).consents[name].share_verdict

    links = {name: link for name, link in hosts.items() if name in version_ids}
    return _ask_every_host(Hosts(links, hosts.connecting), ask)


def release(hosts: Hosts) -> dict[str, PeerFailure | int]:
    """Have each host end this guest's jobs and free their snapshots. It answers how many."""

    def ask(session: Session, name: str) -> int:
        channel = session.dial(name, ReleaseRequest(session.tracker.job_id))
        return channel.receive(variables.RELEASED).value

    return _ask_every_host(hosts, ask)


def prune(
    hosts: Hosts, model_id: str, version_ids: Mapping[str, Sequence[str]]
) -> dict[str, PeerFailure | int]:
    """Have each host delete its shares of the versions listed for it. It answers how many."""

    def ask(session: Session, name: str) -> int:
        request = PruneRequest(session.tracker.job_id, model_id, tuple(version_ids[name]))
        return session.dial(name, request).receive(variables.RELEASED).value

    return _ask_every_host(hosts, ask)


def _trial_request(job_id: str, dataset: str, task: Task, params: Params) -> TableRequest:
    """Make a request that ends with the consent, for a model that does not exist."""
    protocol = guest_half(params.protocol)
    if task == Task.PREDICT:
        return PredictRequest(
            job_id=job_id,
            dataset=dataset,
            id_columns=(),
            model_id=random_id(),
            version_id=random_id(),
            protocol=protocol.prediction_choice(params),
            check_only=True,
        )
    return TrainRequest(
        job_id=job_id,
        dataset=dataset,
        validation_dataset=None,
        id_columns=(),
        model_id=random_id(),
        version_id=random_id(),
        base_version_id=None,
        start_round=0,
        rounds=params.rounds,
        depth=params.depth,
        bins=params.bins,
        protocol=protocol.training_choice(params),
        check_only=True,
        repeats=bool(params.match_by),
    )


def _ask_every_host(hosts: Hosts, ask: Callable[[Session, str], T]) -> dict[str, PeerFailure | T]:
    """Call `ask` for all hosts at once, each in a session of its own so that it fails alone."""
    sessions = {name: Session(JobTracker(random_id()), hosts, ThreadWorkers(1)) for name in hosts}

    def ask_one(name: str) -> PeerFailure | T:
        """Return this host's answer, or its failure in place of raising it."""
        try:
            with sessions[name] as session:
                return ask(session, name)
        except PeerFailure as failure:
            return failure

    with ThreadPoolExecutor(len(hosts) + 1) as threads:
        try:
            return dict(zip(hosts, threads.map(ask_one, hosts), strict=True))
        except KeyboardInterrupt as interrupt:
            for session in sessions.values():
                session.abort(interrupt)
            raise
