"""An audit from start to end: one trial for each mode and defence, and a table of what leaks.

It runs at the auditor, who holds every party's table and plays the guest and the hosts alike.

A snapshot is a host's table, held fixed while it is in use. With hidden partitions, a host is not
told which rows are in which node.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

from hetero_boost.audit.attacks import Attacks, Leaks
from hetero_boost.audit.sealed_attacks import attack_sealed
from hetero_boost.audit.settings import Defences
from hetero_boost.audit.trial import Trial, match_parties, run_sealed_trial, run_trial
from hetero_boost.callbacks import Callback
from hetero_boost.guest.plan import Plan
from hetero_boost.host.meter import rounds_within
from hetero_boost.host.policy import UNRESTRICTED, Policy
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.model import Model
from hetero_boost.params import MAX_HIDDEN_DEPTH, Params
from hetero_boost.tree.columns import max_histograms

# One line of the audit's table, for one host in one mode. `_table_rows` gives its keys.
Row = dict[str, Any]


@dataclass(frozen=True)
class _Finding:
    """What one mode or defence gives away, and how good its model is on the held-out rows."""

    mode: str
    rounds: int | None
    leaks: Mapping[str, Leaks]  # by host
    metric: str
    held_out: float | None


def audit(
    plan: Plan,
    hosts: Mapping[str, Snapshot],
    defences: Defences,
    workers: int,
    watch: Callable[[str], Sequence[Callback]] = lambda mode: (),
) -> list[Row]:
    """Train in each of SecureBoost's modes and defences. Return a row for each mode and host.

    The order is: the baseline, the standard mode, hidden partitions, the cap on nodes, each noise,
    and the cap on scored rows. One that cannot be tried is left out, with a warning.

    `plan` must hold rows out. `watch` is given each trial's name as it starts, and returns the
    callbacks for its training.
    """
    parties = match_parties(plan, hosts)
    params = plan.params.model_copy(update={"hide_partitions": False})

    def train(mode: str, settings: Params, policy: Policy) -> Trial:
        return run_trial(parties, settings, policy, workers, watch(mode))

    # The first trial also gives the attacks their classes and the hosts' columns.
    trial = train("standard", params, UNRESTRICTED)
    model = trial.model
    attacks = Attacks(parties, trial)
    standard = _finding("standard", trial, attacks)
    del trial  # its views hold the gradients of every tree
    findings = [_baseline(standard, model, attacks), standard]

    def try_mode(mode: str, settings: Params, policy: Policy) -> None:
        findings.append(_finding(mode, train(mode, settings, policy), attacks))

    if params.depth <= MAX_HIDDEN_DEPTH:
        hidden = params.model_copy(update={"hide_partitions": True})
        try_mode("hide_partitions", hidden, UNRESTRICTED)
    else:
        warnings.warn(f"partitions cannot be hidden past depth {MAX_HIDDEN_DEPTH}", stacklevel=2)

    # A cap on nodes works by cutting training short.
    cap = defences.max_nodes_per_row
    mode = f"max_nodes_per_row = {cap:g}"
    nodes_per_round = model.booster_dim * max_histograms(params.depth)
    allowed_rounds = rounds_within(cap, nodes_per_round, len(parties.training.guest))
    if allowed_rounds == 0:
        warnings.warn(f"{mode} would allow no round at all", stacklevel=2)
    elif allowed_rounds < params.rounds:
        shorter = params.model_copy(update={"rounds": allowed_rounds})
        try_mode(mode, shorter, UNRESTRICTED.model_copy(update={"max_nodes_per_row": cap}))
    else:  # the cap does not bind
        findings.append(replace(standard, mode=mode))

    for sigma in defences.noise:
        try_mode(f"noise = {sigma:.0f}", params, UNRESTRICTED.model_copy(update={"noise": sigma}))

    most_scored = defences.max_scored_rows
    if most_scored is None:
        most_scored = model.summary["assessment"]["rows"] // 2
    findings.append(_with_scoring_cap(standard, attacks.baselines, most_scored))
    return [row for finding in findings for row in _table_rows(finding)]


def audit_sealed(
    plan: Plan,
    hosts: Mapping[str, Snapshot],
    defences: Defences,
    workers: int,
    watch: Callable[[str], Sequence[Callback]] = lambda mode: (),
) -> tuple[Row, Row]:
    """Train under the sealed protocol. Return the baseline's row, and that protocol's.

    The arguments are those of `audit`. The second row also has the fields of `SealedLeaks`. A job
    that the sealed protocol does not take is refused as in `train`.
    """
    parties = match_parties(plan, hosts)
    params = plan.params.model_copy(update={"protocol": "sealed", "hide_partitions": False})
    needs_loss = bool(params.early_stopping_rounds or params.tol)
    policy = UNRESTRICTED.model_copy(update={"open_loss": needs_loss})
    sealed = run_sealed_trial(parties, params, policy, workers, watch("sealed"))

    attacks = Attacks(parties, sealed.trial)
    finding = _finding("sealed", sealed.trial, attacks)
    [baseline] = _table_rows(_baseline(finding, sealed.trial.model, attacks))
    [row] = _table_rows(finding)
    return baseline, row | asdict(attack_sealed(parties, sealed, defences))


def _finding(mode: str, trial: Trial, attacks: Attacks) -> _Finding:
    """Attack a trial, and judge its model by its AUC, or else by its first metric."""
    metrics = trial.model.summary["assessment"]["metrics"]
    metric = "auc" if "auc" in metrics else next(iter(metrics))
    return _Finding(mode, trial.model.rounds, attacks.run(trial), metric, metrics[metric])


def _baseline(standard: _Finding, model: Model, attacks: Attacks) -> _Finding:
    """Return what each party has with only its own data, given the standard mode's model."""
    gain = model.summary["gain"] or {}
    return _Finding(
        mode="baseline",
        rounds=None,
        leaks=attacks.baselines,
        metric=standard.metric,
        held_out=gain.get("guest_alone"),
    )


def _with_scoring_cap(
    standard: _Finding, baselines: Mapping[str, Leaks], most_scored: int
) -> _Finding:
    """Return the standard mode's finding, had the hosts answered for only the first scored rows.

    This needs no trial: the guest knows as much of those rows, and the baseline of the others.
    """
    capped = {}
    for name, leaks in standard.leaks.items():
        scored_cells = baselines[name].scored_cells.copy()
        scored_cells[:most_scored] = leaks.scored_cells[:most_scored]
        capped[name] = replace(leaks, scored_cells=scored_cells)
    return replace(standard, mode=f"max_scored_rows = {most_scored}", leaks=capped)


def _table_rows(finding: _Finding) -> list[Row]:
    """Return a finding's row for each host. The keys are public, as `audit` prints them in JSON."""
    return [
        {
            "host": name,
            "mode": finding.mode,
            "rounds": finding.rounds,
            "labels": asdict(leaks.labels),
            "cells": asdict(leaks.training_cells) | {"scored": float(leaks.scored_cells.mean())},
            "metric": finding.metric,
            "held_out": finding.held_out,
        }
        for name, leaks in finding.leaks.items()
    ]
