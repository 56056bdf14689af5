"""One real job with all parties in this process, and what each could make of its view."""

import contextlib
import secrets
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from hetero_boost.audit.cells import recover_cells, recover_scored
from hetero_boost.audit.labels import infer_labels
from hetero_boost.audit.views import GuestView, WireView
from hetero_boost.binning import bin_table
from hetero_boost.budget import Budget
from hetero_boost.cache import RecentScores
from hetero_boost.callbacks import Callback
from hetero_boost.fit import Fit
from hetero_boost.host import SharesInMemory
from hetero_boost.host_job import HostJob
from hetero_boost.job import Job
from hetero_boost.labelled import Labelled, Targets
from hetero_boost.model import Model
from hetero_boost.objectives import Floats
from hetero_boost.offer import Offer
from hetero_boost.plan import Plan
from hetero_boost.policy import Policy
from hetero_boost.roster import Hosts
from hetero_boost.share import HostShare
from hetero_boost.snapshot import Snapshot
from hetero_boost.table import read_columns
from hetero_boost.tree.columns import Columns, Rows
from hetero_boost.workers import Threads
from hetero_transfer.channel import Endpoint
from hetero_transfer.memory import memory_pair


@dataclass(frozen=True)
class Leaks:
    """Between the guest and one host."""

    labels: dict[str, float]
    labels_baseline: dict[str, float]
    cells: dict[str, float]
    scored: Floats  # as `recover_scored` gives it


def matched(table: Labelled, hosts: Mapping[str, Snapshot]) -> tuple[Rows, dict[str, Rows]]:
    """The guest's rows and each host's, in a job's order."""
    keys, common, places = table.ids.keys, np.ones(len(table.ids.keys), bool), {}
    for name, host in hosts.items():
        places[name] = np.searchsorted(host.ids.keys, keys).clip(max=len(host.ids.keys) - 1)
        common &= host.ids.keys[places[name]] == keys
    return table.ids.rows[common], {n: h.ids.rows[places[n][common]] for n, h in hosts.items()}


def run_trial(
    plan: Plan,
    hosts: Mapping[str, Snapshot],
    policy: Policy,
    workers: int,
    callbacks: Sequence[Callback] = (),
) -> tuple[Model, dict[str, Leaks]]:
    """The plan has a table to train on and one that is held out."""
    (rows, trained), (held, scored) = (matched(table, hosts) for table in plan.tables)
    ends = {name: memory_pair() for name in hosts}
    wires = {name: WireView([len(rows), len(held)]) for name in hosts}
    views: dict[str, GuestView] = {}

    def observe(name: str, columns: Columns) -> Columns:
        return views.setdefault(name, GuestView(columns))

    with ThreadPoolExecutor(len(hosts)) as threads, contextlib.ExitStack() as stack:
        served = {}
        for name, (ours, theirs) in ends.items():
            stack.callback(ours.close)
            served[name] = threads.submit(_serve, theirs, hosts[name], policy, workers, wires[name])
        links = Hosts({name: ours for name, (ours, _) in ends.items()})
        with Job(secrets.token_hex(16), links, Threads(workers)) as job:
            job.observe = observe
            model = Fit(job, plan, None, RecentScores(), callbacks, lambda checkpoint: None).run()

    y = Targets(model, plan.tables[0], rows).y
    classes = (y if model.classes else y > np.median(y)).astype(np.intp)
    leaks = {}
    for name, host in hosts.items():
        stored, wire, levels = served[name].result(), wires[name], views[name].levels
        assert stored is not None
        train, test = (
            read_columns(host.frame.take(own[name]), stored.share.columns)
            for own in (trained, scored)
        )
        binned = bin_table(train, plan.params.bins)
        leaks[name] = Leaks(
            infer_labels(train, wire.partitions, classes),
            infer_labels(train, {}, classes),
            recover_cells(binned, levels, wire.possible[0], policy.noise),
            recover_scored(binned, levels, test, wire.possible[1]),
        )
    return model, leaks


def _serve(
    end: Endpoint, host: Snapshot, policy: Policy, workers: int, wire: WireView
) -> HostShare | None:
    budget = Budget(policy)
    offer = Offer(
        lambda name, ids: host,
        SharesInMemory(),
        partial(Threads, workers),
        policy=policy,
        budget=lambda name: budget,
    )
    with contextlib.closing(end.open("guest")) as channel:
        channel.listener = wire
        return HostJob(channel).run(lambda request: offer)
