"""One trial of an audit: a real training job, with each party's view recorded.

The auditor runs this, and plays all parties in one process: the guest on the calling thread, and
each host on a thread of its own. They talk over in-memory channels, and store nothing.

A snapshot is a host's table, held fixed while it is in use.
"""

import contextlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from hetero_boost.arrays import Floats, Rows
from hetero_boost.audit.sealed_views import host_partitions
from hetero_boost.audit.views import LevelSums, Partitions, PossibleBins, SumRecorder, WireRecorder
from hetero_boost.callbacks import Callback, CallbackList
from hetero_boost.data.date_orders import DateOrders
from hetero_boost.data.labelled import LabelledTable
from hetero_boost.data.table import Table, read_columns
from hetero_boost.guest.checkpoint import NoCheckpoints
from hetero_boost.guest.fit import TrainingJob
from hetero_boost.guest.hosts import Hosts
from hetero_boost.guest.plan import Plan
from hetero_boost.guest.status import JobTracker
from hetero_boost.guest.train import train
from hetero_boost.host.job import HostJob
from hetero_boost.host.memory_shares import SharesInMemory
from hetero_boost.host.meter import UsageMeter
from hetero_boost.host.policy import Policy
from hetero_boost.host.resources import HostResources
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.model import Model
from hetero_boost.model.score_cache import MemoryScoreCache
from hetero_boost.params import Params
from hetero_boost.protocols.guest_half import GuestHalf, JoinedHosts, MatchedTable
from hetero_boost.protocols.paillier.guest.half import PaillierGuest
from hetero_boost.protocols.sealed.guest.half import SealedGuest
from hetero_boost.protocols.sealed.guest.scorer import SealedScorer
from hetero_boost.protocols.secureboost.guest.half import SumsPlan
from hetero_boost.records import random_id
from hetero_boost.share import Column, HostShare, Share
from hetero_boost.tree.columns import Columns
from hetero_boost.wire import variables
from hetero_boost.workers.threads import ThreadWorkers
from hetero_transfer.channel import Endpoint
from hetero_transfer.errors import PeerError
from hetero_transfer.memory import memory_pair


@dataclass(frozen=True)
class MatchedRows:
    """The rows of one table that every party has, as places in each party's own table.

    All are in the order in which a job has them, so the nth of each is the same id.
    """

    guest: Rows
    hosts: Mapping[str, Rows]


@dataclass(frozen=True)
class Parties:
    """Every party's data, which is the same in all trials of an audit."""

    plan: Plan  # the guest's, with a table to train on and one that is held out
    hosts: Mapping[str, Snapshot]
    training: MatchedRows
    held_out: MatchedRows

    def guest_tables(self) -> tuple[Table, Table]:
        """Return the guest's matched training rows, and its matched held-out rows."""
        training, held_out = self.plan.tables
        return training.table.take(self.training.guest), held_out.table.take(self.held_out.guest)

    def host_tables(self, name: str, columns: Sequence[Column]) -> tuple[Table, Table]:
        """Return the same two for a host, with the columns that it chose to train on."""
        frame = self.hosts[name].frame_to_score(columns, DateOrders())
        training = read_columns(frame.take(self.training.hosts[name]), columns)
        held_out = read_columns(frame.take(self.held_out.hosts[name]), columns)
        return training, held_out


@dataclass(frozen=True)
class Views:
    """What the guest and one host saw of each other in a trial."""

    partitions: Partitions  # the host's view; the next three are the guest's
    sums: Sequence[LevelSums]
    training_bins: PossibleBins
    held_out_bins: PossibleBins


@dataclass(frozen=True)
class Trial:
    """A finished trial. Both mappings are by host."""

    model: Model
    noise: float  # the standard deviation that the hosts added to their sums
    views: Mapping[str, Views]
    host_columns: Mapping[str, Sequence[Column]]  # those that the host chose to train on


@dataclass(frozen=True)
class SealedTrial:
    """A finished trial of the sealed protocol, which has one host."""

    trial: Trial
    host_share: Share
    opened_scores: Floats  # [held-out row, class], as the job showed them to the guest


def match_parties(plan: Plan, hosts: Mapping[str, Snapshot]) -> Parties:
    """Find the rows that a job will match, by comparing the parties' ids in the clear."""
    training, held_out = plan.tables
    return Parties(plan, hosts, _match_table(training, hosts), _match_table(held_out, hosts))


def _match_table(table: LabelledTable, hosts: Mapping[str, Snapshot]) -> MatchedRows:
    """Find the ids of one of the guest's tables that every host has."""
    known_to_all = np.ones(len(table.ids.keys), bool)
    places_at_host = {}
    for name, host in hosts.items():
        known, places_at_host[name] = host.ids.find(table.ids.keys)
        known_to_all &= known
    return MatchedRows(
        guest=table.ids.rows_in_id_order[known_to_all],
        hosts={name: places[known_to_all] for name, places in places_at_host.items()},
    )


def run_trial(
    parties: Parties, params: Params, policy: Policy, workers: int, callbacks: Sequence[Callback]
) -> Trial:
    """Train under Paillier, with these settings at the guest and this policy at every host."""
    guest = _RecordingGuest()
    job = _training_job(parties, params, guest, callbacks)
    model, shares, wires = _play(parties, job, policy, workers)
    views = {name: _views(wire, guest.recorders[name].levels) for name, wire in wires.items()}
    host_columns = {name: share.columns for name, share in shares.items()}
    return Trial(model, policy.noise, views, host_columns)


def run_sealed_trial(
    parties: Parties, params: Params, policy: Policy, workers: int, callbacks: Sequence[Callback]
) -> SealedTrial:
    """Train under the sealed protocol. Raises what that protocol raises for a job it refuses."""
    guest = _RecordingSealedGuest()
    job = _training_job(parties, params, guest, callbacks)
    model, shares, wires = _play(parties, job, policy, workers)
    [(name, share)] = shares.items()
    training, _ = parties.host_tables(name, share.columns)
    # The guest decrypts no sum, and the host is told no node. It has only its half of the model.
    views = replace(_views(wires[name], sums=[]), partitions=host_partitions(share, training))
    trial = Trial(model, policy.noise, {name: views}, {name: share.columns})
    return SealedTrial(trial, share, guest.scorers[variables.VALIDATION].raw_scores())


def _training_job(
    parties: Parties, params: Params, guest: GuestHalf[Any], callbacks: Sequence[Callback]
) -> TrainingJob:
    plan = replace(parties.plan, params=params)
    return TrainingJob(plan, guest, MemoryScoreCache(), CallbackList(callbacks), NoCheckpoints())


def _play(
    parties: Parties, job: TrainingJob, policy: Policy, workers: int
) -> tuple[Model, dict[str, Share], dict[str, WireRecorder]]:
    """Play all parties in a job. Return the guest's model, and by host its share and its wire."""
    wires = {
        name: WireRecorder(len(parties.training.guest), len(parties.held_out.guest))
        for name in parties.hosts
    }

    # The guest's ends are closed first, which frees any host that a failed guest never called.
    with ThreadPoolExecutor(len(parties.hosts)) as threads, contextlib.ExitStack() as stack:
        guest_ends = {}
        served = {}
        for name, snapshot in parties.hosts.items():
            guest_end, host_end = memory_pair()
            stack.callback(guest_end.close)
            guest_ends[name] = guest_end
            served[name] = threads.submit(_serve, host_end, snapshot, policy, workers, wires[name])
        tracker = JobTracker(random_id())
        start_threads = partial(ThreadWorkers, workers)
        try:
            model = train(
                job, tracker, Hosts(guest_ends), start_threads, None, start_threads, own_model=False
            )
        except PeerError as error:  # the auditor is the host too, and gets the host's own error
            stack.close()
            raise served[error.party].exception() or error from None
    return model, {name: future.result().share for name, future in served.items()}, wires


def _views(wire: WireRecorder, sums: Sequence[LevelSums]) -> Views:
    return Views(
        partitions=wire.partitions,
        sums=sums,
        training_bins=wire.possible_bins[variables.MAIN],
        held_out_bins=wire.possible_bins[variables.VALIDATION],
    )


class _RecordingSealedGuest(SealedGuest):
    """The guest's half of the sealed protocol, which keeps its scorers for their opened scores."""

    def __init__(self) -> None:
        self.scorers: dict[int, SealedScorer] = {}  # by table number

    def scorer(self, hosts: JoinedHosts, model: Model, table: MatchedTable) -> SealedScorer:
        self.scorers[table.number] = super().scorer(hosts, model, table)
        return self.scorers[table.number]


class _RecordingGuest(PaillierGuest):
    """The guest's half of the Paillier protocol, which also keeps every sum that a host gives."""

    def __init__(self) -> None:
        self.recorders: dict[str, SumRecorder] = {}  # by host

    def host_columns(self, hosts: JoinedHosts, plan: SumsPlan) -> dict[str, Columns]:
        """Give the grower each host's columns with a recorder in front of them."""
        for name, columns in super().host_columns(hosts, plan).items():
            self.recorders[name] = SumRecorder(columns)
        return dict(self.recorders)


def _serve(
    end: Endpoint, snapshot: Snapshot, policy: Policy, workers: int, wire: WireRecorder
) -> HostShare:
    """Play one host for one job, with `wire` listening. Return the share that it commits."""
    meter = UsageMeter(policy)
    resources = HostResources(
        lambda dataset, id_columns: snapshot,
        SharesInMemory(),
        partial(ThreadWorkers, workers),
        policy=policy,
        meter=lambda dataset: meter,
    )
    with contextlib.closing(end.open("guest")) as channel:
        channel.listener = wire.hear
        share = HostJob(channel).run(lambda request: resources)
    assert share is not None, "a training job that succeeds commits a share"
    return share
