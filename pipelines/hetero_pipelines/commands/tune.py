"""`hetero-boost tune`: the guest cross-validates settings, and writes the best as a job file.

It reads the table, and hands it to `Guest.tune` as any Python user would.
"""

import logging
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.plan import READING_ATTRIBUTE
from hetero_boost.guest.tuning.progress import logger as progress_logger
from hetero_boost.guest.tuning.result import Tuning
from hetero_boost.params import Params
from hetero_pipelines.cli import tuned_job_file
from hetero_pipelines.cli.arguments import TuneArguments
from hetero_pipelines.cli.console import say, tabulate, warn
from hetero_pipelines.cli.guest_tables import GuestTables, verbatim_columns
from hetero_pipelines.cli.output_paths import check_target
from hetero_pipelines.cli.recorded_job import RecordedJob
from hetero_pipelines.commands.train import what_hosts_see
from hetero_pipelines.connecting.connect import is_service
from hetero_pipelines.settings_file import resolve
from hetero_pipelines.storage.models import ModelStore
from hetero_pipelines.storage.trials import JobTrials
from hetero_pipelines.tables.reader import open_table

_DEFAULT_OUT = Path("tuned.toml")
_INHERITED_BY_REFIT = ("ignore", "categorical", "monotone", "offset", "match_by")


def run(arguments: TuneArguments) -> dict[str, Any]:
    """Cross-validate, print the trials, and write the job file. Return the summary."""
    out = _checked_out(arguments)
    model_folder = arguments.options.model
    if out is not None:
        _warn_of_inherited_settings(model_folder, arguments.params)
    # Every fit would repeat what the first has warned of.
    warnings.filterwarnings("once", category=UserWarning)

    with closing(JobTrials(model_folder)) as finished, RecordedJob("tune", model_folder) as job:
        try:
            tuning = _tune(arguments, job, finished)
        except BaseException as error:
            if finished.count_own():
                error.add_note(
                    f"{finished.count_own():,} finished fits are kept; the same command goes on "
                    "from them."
                )
            raise
        _describe(tuning, arguments.params)
        if out is not None:
            out = _write(arguments, tuning.best, out)
        if finished.count_others():
            warn(
                f"{finished.count_others():,} fits of a broken job were not used, as their data, "
                f"folds or settings differ; they stay in {model_folder / 'trials'}"
            )
        finished.discard()
    return tuning.summary | {"out": None if out is None else str(out)}


def _checked_out(arguments: TuneArguments) -> Path | None:
    """Return where the job file will go, if anywhere. Refuse now what would fail at the end."""
    options = arguments.options
    out = options.out
    if out is None and not arguments.grid.values:
        return None
    if out is None:
        out = tuned_job_file.free_name(_DEFAULT_OUT)
    host_files = [
        Path(source) for source in arguments.hosts.host.values() if not is_service(source)
    ]
    check_target(out, [options.data, *host_files], options.model, [".toml"])
    if not tuned_job_file.may_write(out):
        raise InvalidArgument(
            f"--out: {out} exists, and is not as tune wrote it; choose another name, or delete it"
        )
    _job_file_text(arguments, arguments.params, out)
    return out


def _warn_of_inherited_settings(model_folder: Path, params: Params) -> None:
    """Say what a refit from the job file would take from the model there, beyond what is tried."""
    store = ModelStore(model_folder)
    version = store.current_if_known() if store.versions() else None
    if version is None:
        return
    stored = store.load(version).params
    inherited = [
        f"`{name}`"
        for name in _INHERITED_BY_REFIT
        if name not in params.model_fields_set and getattr(stored, name) != getattr(params, name)
    ]
    if inherited:
        warn(
            f"these trials lack the {', '.join(inherited)} of version {version} in {model_folder}, "
            "which a refit would keep; to measure what that refit would train, give the same here"
        )


def _tune(arguments: TuneArguments, job: RecordedJob, finished: JobTrials) -> Tuning:
    """Read the guest's table, open the hosts, and return what `Guest.tune` finds."""
    options = arguments.options
    params = arguments.params
    verbatim = verbatim_columns(params)
    tables = GuestTables(
        arguments.reading, None, verbatim, read_file=open_table, offset=params.offset
    )
    X, y, weight = tables.read_labelled(options.data, arguments.labels, needs_weight=True)
    X.attrs[READING_ATTRIBUTE] = tables.to_remember(X)
    gradients = resolve(options.gradients) if options.gradients else None
    if any(map(is_service, arguments.hosts.host.values())):
        seen = what_hosts_see(params.protocol, is_hidden=params.hide_partitions)
        say(f"Job {job.id[:8]}. {seen}")
    hosts = job.guest(arguments.hosts, arguments.computing, arguments.connecting, tables.reading)
    with hosts as guest, _showing_progress():
        return guest.tune(
            X,
            y,
            params,
            arguments.grid.values,
            folds=arguments.tuning.folds,
            trials=arguments.tuning.trials,
            weight=weight,
            gradients=gradients,
            cache=finished,
        )


@contextmanager
def _showing_progress() -> Iterator[None]:
    """Print the progress that `Guest.tune` logs, on standard error."""
    handler = logging.StreamHandler()
    handler.addFilter(lambda record: record.levelno == logging.INFO)  # warnings are shown anyway
    progress_logger.setLevel(logging.INFO)
    progress_logger.addHandler(handler)
    try:
        yield
    finally:
        progress_logger.removeHandler(handler)


def _describe(tuning: Tuning, params: Params) -> None:
    """Print a line for each trial, with a star at the best."""
    summary = tuning.summary
    say(f"Matched {summary['rows']:,} of {summary['input_rows']:,} rows.")
    say(f"Held-out {tuning.metric} over {summary['folds']} folds:")
    rows = []
    for entry in summary["trials"]:
        is_best = entry["trial"] == summary["best_trial"] and len(summary["trials"]) > 1
        row = {"trial": f"{entry['trial']}{'*' if is_best else ''}", **entry["settings"]}
        row |= {"mean": f"{entry['mean']:.4g}", "sd": f"{entry['std']:.2g}"}
        if entry["gain"] is not None:
            row["guest alone"] = f"{entry['alone_mean']:.4g}"
            row["its sd"] = f"{entry['alone_std']:.2g}"
            row["gain"] = f"{entry['gain']:.3g}"
        settings = dict(params) | entry["settings"]
        if settings["early_stopping_rounds"] or settings["tol"]:
            row["kept rounds"] = entry["kept_rounds"]
        rows.append(row)
    names = dict.fromkeys(name for row in rows for name in row)
    print(tabulate(rows, list(names)), flush=True)


def _write(arguments: TuneArguments, best: Params, out: Path) -> Path:
    """Write the job file, and return where. If somebody has taken its name meanwhile, not there."""
    if not tuned_job_file.may_write(out):
        out = tuned_job_file.free_name(out)
    tuned_job_file.write_job_file(out, _job_file_text(arguments, best, out))
    say(f"Wrote the best settings to {out}, for train --config.")
    return out


def _job_file_text(arguments: TuneArguments, params: Params, out: Path) -> str:
    """Return the job file that trains on the command's tables with these settings."""
    options = arguments.options
    job: dict[str, Any] = {"data": options.data, "model": options.model}
    if options.gradients:
        job["gradients"] = options.gradients
    groups = [
        arguments.reading,
        arguments.labels,
        arguments.hosts,
        arguments.connecting,
        arguments.computing,
        params,
    ]
    return tuned_job_file.job_file_text(groups, job, out.parent)
