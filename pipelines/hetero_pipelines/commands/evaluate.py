"""`hetero-boost evaluate`: the guest back-tests a version on labelled rows, with its hosts."""

from typing import Any

from hetero_boost.model.description import describe_metrics
from hetero_pipelines.cli.arguments import EvaluateArguments
from hetero_pipelines.cli.console import say
from hetero_pipelines.cli.guest_tables import GuestTables
from hetero_pipelines.cli.recorded_job import RecordedJob
from hetero_pipelines.cli.unmatched import describe_unmatched
from hetero_pipelines.storage.saving import load


def run(arguments: EvaluateArguments) -> dict[str, Any]:
    """Print the metrics, the match rate and the drift, and return the job's summary."""
    folder = arguments.job.model
    with RecordedJob("evaluate", folder) as job:
        model = load(folder, arguments.version.model_version)
        tables = GuestTables(arguments.reading, model)
        # A column of weights that only the model names may be absent.
        needs_weight = bool(arguments.labels.weight)
        X, y, weight = tables.read_labelled(
            arguments.job.data, arguments.labels, needs_weight=needs_weight
        )
        with job.guest(
            arguments.hosts,
            arguments.computing,
            arguments.connecting,
            tables.reading,
            cache=arguments.version.cache,
        ) as guest:
            summary = guest.evaluate(model, X, y, weight=weight, **arguments.scoring.model_dump())

    say(f"Version {model.version}: {describe_metrics(summary['metrics'])}")
    say(f"Matched {summary['match_rate']:.1%} of {len(X):,} rows.")
    describe_unmatched(summary, arguments.scoring)
    if summary.get("withheld_rows"):
        say(f"The figures leave out {summary['withheld_rows']:,} rows whose scores were withheld.")
    if summary["psi"] is not None:
        say(f"Drift of the scores since training (PSI): {summary['psi']:.3f}")
        if model.is_sealed and (assessment := model.summary.get("assessment")):
            rows = assessment["rows"]
            say(f"  against the scores of {rows:,} held-out rows; few rows inflate it by chance")
    elif not model.bands:
        say("Drift is not measured: no validation row was scored when this version was trained.")
    return summary
