"""hetero-boost predict, and hetero-boost evaluate"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hetero_boost.errors import InvalidArgument
from hetero_boost.guest import Guest
from hetero_boost.params import Backtest, Scoring
from hetero_pipelines.commands.console import describe_metrics, say
from hetero_pipelines.commands.inputs import Inputs, guest_for
from hetero_pipelines.commands.options import (
    JobOptions,
    LabelOptions,
    PredictOptions,
    VersionOptions,
)
from hetero_pipelines.model_store import load
from hetero_pipelines.score_cache import ScoreCache
from hetero_pipelines.tables.settings import Reading
from hetero_pipelines.tables.writer import write_scores


def predict(
    job: JobOptions,
    options: PredictOptions,
    reading: Reading,
    version: VersionOptions,
    how: Scoring,
) -> dict[str, Any]:
    inputs = [job.data.resolve(), *(Path(source).resolve() for source in job.host.values())]
    if options.out.is_dir() or options.out.resolve() in inputs:
        raise InvalidArgument(f"--out: {options.out} is a directory or one of the input tables")
    model = load(job.model, version.model_version)
    X = Inputs(reading, model).table(job.data)
    with _guest(job, reading, version) as guest:
        scores = guest.predict(model, X, **how.model_dump())
    write_scores(scores, options.out)
    summary = {str(key): value for key, value in scores.attrs.items()}
    say(f"Wrote {len(scores):,} rows to {options.out}, by version {model.version}.")
    _describe_unmatched(summary, how)
    return summary


def evaluate(
    job: JobOptions, labels: LabelOptions, reading: Reading, version: VersionOptions, how: Backtest
) -> dict[str, Any]:
    model = load(job.model, version.model_version)
    X, y, weight = Inputs(reading, model).labelled(
        job.data, labels, needs_weight=bool(labels.weight)
    )
    with _guest(job, reading, version) as guest:
        summary = guest.evaluate(model, X, y, weight=weight, **how.model_dump())
    say(f"Version {model.version}: {describe_metrics(summary['metrics'])}")
    say(f"Matched {summary['match_rate']:.1%} of {len(X):,} rows.")
    _describe_unmatched(summary, how)
    if summary["psi"] is not None:
        say(f"Drift of the scores since training (PSI): {summary['psi']:.3f}")
    return summary


@contextmanager
def _guest(job: JobOptions, reading: Reading, version: VersionOptions) -> Iterator[Guest]:
    with guest_for(job, reading) as guest:
        if version.cache:
            guest._cache = ScoreCache(version.cache)
        yield guest


def _describe_unmatched(summary: dict[str, Any], how: Backtest) -> None:
    if count := summary["input_rows"] - summary["rows"]:
        fate = "an average score" if how.unmatched == "average" else "no score"
        say(f"{count:,} rows are not known to every host, and have {fate}.")
