"""hetero-boost predict, and hetero-boost evaluate"""

import os
from pathlib import Path
from typing import Any

from hetero_boost.errors import InvalidArgument
from hetero_boost.guest import Guest
from hetero_boost.params import Backtest, Connecting, Scoring
from hetero_pipelines.commands.console import describe_metrics, say
from hetero_pipelines.commands.inputs import Inputs
from hetero_pipelines.commands.managed import ManagedJob
from hetero_pipelines.commands.options import (
    HostOptions,
    JobOptions,
    LabelOptions,
    PredictOptions,
    VersionOptions,
)
from hetero_pipelines.model_store import load
from hetero_pipelines.score_cache import ScoreCache
from hetero_pipelines.settings_file import read_toml
from hetero_pipelines.tables.settings import Reading
from hetero_pipelines.tables.writer import write_scores


def predict(
    job: JobOptions,
    hosts: HostOptions,
    connecting: Connecting,
    reading: Reading,
    options: PredictOptions,
    version: VersionOptions,
    how: Scoring,
) -> dict[str, Any]:
    _check_target(options.out, [job.data, *map(Path, hosts.host.values())])
    with ManagedJob("predict", job) as managed:
        model = load(job.model, version.model_version)
        inputs = Inputs(reading, model)
        X = inputs.table(job.data)
        with managed.guest(hosts, connecting, inputs.options) as guest:
            scores = _cached(guest, version).predict(model, X, **how.model_dump())
        write_scores(scores, options.out)
    summary = {str(key): value for key, value in scores.attrs.items()}
    say(f"Wrote {len(scores):,} rows to {options.out}, by version {model.version}.")
    _describe_unmatched(summary, how)
    return summary


def evaluate(
    job: JobOptions,
    hosts: HostOptions,
    connecting: Connecting,
    reading: Reading,
    labels: LabelOptions,
    version: VersionOptions,
    how: Backtest,
) -> dict[str, Any]:
    with ManagedJob("evaluate", job) as managed:
        model = load(job.model, version.model_version)
        inputs = Inputs(reading, model)
        X, y, weight = inputs.labelled(job.data, labels, needs_weight=bool(labels.weight))
        with managed.guest(hosts, connecting, inputs.options) as guest:
            summary = _cached(guest, version).evaluate(
                model, X, y, weight=weight, **how.model_dump()
            )
    say(f"Version {model.version}: {describe_metrics(summary['metrics'])}")
    say(f"Matched {summary['match_rate']:.1%} of {len(X):,} rows.")
    _describe_unmatched(summary, how)
    if summary["psi"] is not None:
        say(f"Drift of the scores since training (PSI): {summary['psi']:.3f}")
    return summary


def _check_target(out: Path, tables: list[Path]) -> None:
    for settings in [path for path in tables if path.suffix.lower() == ".toml" and path.is_file()]:
        tables.append(settings.parent / str(read_toml(settings).get("path")))
    if (out.exists() and not out.is_file()) or out.resolve() in map(Path.resolve, tables):
        raise InvalidArgument(f"--out: {out} is one of the input tables, or not a regular file")
    folder = next(parent for parent in out.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InvalidArgument(f"--out: cannot write in {folder}")


def _cached(guest: Guest, version: VersionOptions) -> Guest:
    if version.cache:
        guest._runner.cache = ScoreCache(version.cache)
    return guest


def _describe_unmatched(summary: dict[str, Any], how: Backtest) -> None:
    if count := summary["input_rows"] - summary["rows"]:
        fate = "an average score" if how.unmatched == "average" else "no score"
        say(f"{count:,} rows are not known to every host, and have {fate}.")
