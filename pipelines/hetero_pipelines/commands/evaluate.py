"""`hetero-boost evaluate`: the guest back-tests a version, or checks new rows for drift."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from hetero_boost.data.columns import loose_name
from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.model import Model
from hetero_boost.model.description import describe_metrics, describe_weighting
from hetero_pipelines.cli.arguments import EvaluateArguments
from hetero_pipelines.cli.console import say, tabulate, warn
from hetero_pipelines.cli.failures import FailedWithResult
from hetero_pipelines.cli.guest_tables import GuestTables
from hetero_pipelines.cli.lineage import describe_files, typed_command, was_trained_on
from hetero_pipelines.cli.output_paths import check_target
from hetero_pipelines.cli.recorded_job import RecordedJob
from hetero_pipelines.cli.unmatched import describe_unmatched
from hetero_pipelines.extras import extra
from hetero_pipelines.storage.files import atomic
from hetero_pipelines.storage.saving import load

Summary = Mapping[str, Any]

_COLUMNS_SHOWN = 10  # of those with the largest PSI


def run(arguments: EvaluateArguments) -> dict[str, Any]:
    """Print the metrics, the match rate and the drift, and return the job's summary."""
    folder = arguments.job.model
    options = arguments.options
    write_report = _checked_writer(arguments)
    with RecordedJob("evaluate", folder) as job:
        model = load(folder, arguments.version.model_version)
        rival = load(folder, options.compare_version) if options.compare_version else None
        if options.max_psi is not None:
            _require_deciles(model, arguments.scoring.rounds)
        tables = GuestTables(arguments.reading, model, compared_with=rival)
        X, y, weight = tables.read_perhaps_labelled(arguments.job.data, arguments.labels)
        if y is None and arguments.labels.label is None:
            warn(f"the table has no labels{_in_column(model)}, so there are no metrics")
        if y is not None and weight is None and arguments.labels.weight is None:
            _warn_of_lost_weights(model)
        by = _column_or_name(options.by, y, weight)
        with job.guest(
            arguments.hosts,
            arguments.computing,
            arguments.connecting,
            tables.reading,
            cache=arguments.version.cache,
        ) as guest:
            scoring = arguments.scoring.model_dump()
            summary = guest.evaluate(model, X, y, weight=weight, by=by, compare=rival, **scoring)

    files = describe_files({"data": arguments.job.data})
    flattered = [
        version.version
        for version in (model, rival)
        if version and y is not None and was_trained_on(version, files[0], folder)
    ]
    for number in flattered:
        warn(f"version {number} has rounds that were trained on this very file, which flatters it")
    _describe(model, summary, arguments)
    write_report(
        model, summary, {"command": typed_command(), "files": files, "flattered": flattered}
    )
    if options.max_psi is not None:
        _require_stable(summary, options.max_psi)
    return summary


def _warn_of_lost_weights(model: Model) -> None:
    if model.weight_column:
        warn(f"the table lacks the weights {model.weight_column!r}, so every row counts alike")


def _in_column(model: Model) -> str:
    return f" in column {model.label_column!r}" if model.label_column else ", as --label names none"


def _column_or_name(name: str | None, *taken_out: "pd.Series[Any] | None") -> Any:
    """Return the labels or the weights if they have this name, and otherwise the name, if any."""
    for column in taken_out:
        if name and column is not None and loose_name(str(column.name)) == loose_name(name):
            return column
    return name or None


def _checked_writer(arguments: EvaluateArguments) -> Callable[[Model, Summary, Summary], None]:
    """Return what writes the page, if one is asked for. Refuse now what would fail at the end."""
    out = arguments.options.report
    if out is None:
        return lambda model, summary, origin: None
    inputs = [arguments.job.data, *map(Path, arguments.hosts.host.values())]
    check_target(out, inputs, arguments.job.model, (".html", ".htm"), flag="--report")
    with extra("report"):
        from hetero_pipelines.report.backtest_page import render

    def write(model: Model, summary: Summary, origin: Summary) -> None:
        with atomic(out) as file:
            file.write(render(model, summary, origin, arguments.scoring).encode())
        say(f"Wrote the back-test to {out}.")

    return write


def _require_deciles(model: Model, rounds: int | None) -> None:
    """Refuse `--max-psi` where there could be no PSI, which a scheduler would take for calm."""
    if rounds not in (None, model.rounds):
        raise InvalidArgument("--max-psi needs the whole model, and so excludes --rounds")
    if not model.bands:
        raise InvalidArgument(
            f"--max-psi: sealed version {model.version} has no PSI, since no validation row was "
            "scored when it was trained"
        )


def _require_stable(summary: Summary, max_psi: float) -> None:
    psi = summary["psi"]
    if psi is None:
        problem = "no matched row has a score, so the PSI for `max_psi` cannot be measured"
    elif psi > max_psi:
        problem = f"the PSI of the scores is {psi:.4g}, over `max_psi={max_psi:g}`"
    else:
        return
    raise FailedWithResult(DataError(problem), summary)


def _describe(model: Model, summary: Summary, arguments: EvaluateArguments) -> None:
    """Print the figures of the whole table, and then any of segments and of another version."""
    if summary["metrics"]:
        say(f"Version {model.version}: {describe_metrics(summary['metrics'])}")
        if weighting := describe_weighting(summary["assessment"]):
            say(f"  weighted by {weighting}")
    say(f"Matched {summary['match_rate']:.1%} of {summary['input_rows']:,} rows.")
    describe_unmatched(summary, arguments.scoring)
    if summary.get("withheld_rows"):
        say(f"The figures leave out {summary['withheld_rows']:,} rows whose scores were withheld.")
    if summary["psi"] is not None:
        say(f"Drift of the scores since training (PSI): {summary['psi']:.3f}")
        if model.is_sealed and (assessment := model.summary.get("assessment")):
            rows = assessment["rows"]
            say(f"  against the scores of {rows:,} held-out rows; few rows inflate it by chance")
        elif model.summary.get("start_round"):
            rows = model.summary["rows"]
            say(f"  against the {rows:,} rows of its warm start; few rows inflate it by chance")
    elif not model.bands:
        say("Drift is not measured: no validation row was scored when this version was trained.")
    if summary["columns"] and not summary["metrics"]:
        _describe_columns(summary["columns"])
    if "segments" in summary:
        _describe_segments(summary)
    if "compare" in summary:
        _describe_comparison(summary["compare"])


def _describe_columns(columns: list[Summary]) -> None:
    largest = sorted(columns, key=lambda column: -column["psi"])[:_COLUMNS_SHOWN]
    rows = [
        {"column": column["column"], "psi": f"{column['psi']:.3f}", "drift": column["problem"]}
        for column in largest
    ]
    print(tabulate(rows, ["column", "psi", "drift"]), flush=True)
    if len(columns) > len(largest):
        say(f"--json has the other {len(columns) - len(largest):,} columns.")


def _describe_segments(summary: Summary) -> None:
    """Print a line for each segment, with each figure's 95% interval in brackets."""
    rows = []
    for segment in summary["segments"]:
        name = "(missing)" if segment["segment"] is None else segment["segment"]
        row = {"segment": name, "rows": f"{segment['input_rows']:,}"}
        for key, value in ({"match_rate": segment["match_rate"]} | segment["metrics"]).items():
            ends = segment["intervals"][key]
            if value is not None:
                row[key] = f"{value:.3g}" + (f" ({ends[0]:.3g} to {ends[1]:.3g})" if ends else "")
        if segment["psi"] is not None:
            row["psi"] = f"{segment['psi']:.3f}"
        rows.append(row)
    figures = list(summary["metrics"]) or ["psi"]
    print(tabulate(rows, ["segment", "rows", "match_rate", *figures]), flush=True)


def _describe_comparison(comparison: Summary) -> None:
    say(f"On the {comparison['rows']:,} rows that both versions have scored:")
    for version in comparison["versions"]:
        say(f"  version {version['version']}: {describe_metrics(version['metrics'])}")
    if gain := comparison["gain"]:
        first = comparison["versions"][0]["version"]
        say(
            f"  version {first} gains {gain['gain']:.3g} in {gain['metric']} "
            f"(95% interval {gain['low']:.3g} to {gain['high']:.3g})"
        )
