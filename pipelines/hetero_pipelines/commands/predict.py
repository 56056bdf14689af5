"""`hetero-boost predict`: the guest scores a table together with its hosts, and writes a file."""

from pathlib import Path
from typing import Any

from hetero_boost.errors import DataError, InvalidArgument
from hetero_boost.wire.requests import Task
from hetero_pipelines.cli.arguments import PredictArguments
from hetero_pipelines.cli.console import say
from hetero_pipelines.cli.guest_tables import GuestTables
from hetero_pipelines.cli.output_paths import check_target
from hetero_pipelines.cli.recorded_job import RecordedJob
from hetero_pipelines.cli.unmatched import describe_unmatched
from hetero_pipelines.storage.saving import load
from hetero_pipelines.tables.id_spelling import normalise
from hetero_pipelines.tables.writer import write_scores

# A file with such a name would get plain text, which its name belies.
_MISLEADING_SUFFIXES = (".xlsx", ".xls", ".gz")


def run(arguments: PredictArguments) -> dict[str, Any]:
    """Write a score for each row of the table, and return the job's summary."""
    data = arguments.job.data
    folder = arguments.job.model
    out = arguments.options.out
    if out.suffix.lower() in _MISLEADING_SUFFIXES:
        raise InvalidArgument("--out: scores are written as .csv, .tsv or .parquet")
    check_target(out, [data, *map(Path, arguments.hosts.host.values())], folder)

    with RecordedJob(Task.PREDICT, folder) as job:
        model = load(folder, arguments.version.model_version)
        tables = GuestTables(arguments.reading, model)
        X = tables.read_as_written(data)
        # The hosts match normalised ids, but the scores go under the ids as the user spelt them.
        written_ids = X.index
        X.index = normalise(written_ids, tables.reading.normalise_ids)
        with job.guest(
            arguments.hosts,
            arguments.computing,
            arguments.connecting,
            tables.reading,
            cache=arguments.version.cache,
        ) as guest:
            scores = guest.predict(model, X, **arguments.scoring.model_dump())
        summary = {str(key): value for key, value in scores.attrs.items()}
        withheld = summary.get("withheld_rows", 0)
        if withheld and withheld == summary["rows"]:
            # A file at `out` may hold scores that cannot be had again.
            raise DataError(f"the host withheld every score, so nothing is written to {out}")
        scores.index = written_ids
        write_scores(scores, out)

    say(f"Wrote {len(scores):,} rows to {out}, by version {model.version}.")
    describe_unmatched(summary, arguments.scoring)
    if withheld:
        say(f"{withheld:,} rows are marked as withheld, and have no score.")
    return summary
