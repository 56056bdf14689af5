"""`hetero-boost usage`: a host sums up what each guest has had, month by month."""

from pathlib import Path
from typing import Any

import pandas as pd

from hetero_boost.errors import InvalidArgument, quote_first
from hetero_pipelines.accounts.trail import AuditTrail
from hetero_pipelines.accounts.usage import CAPS_LEFT, SUMS, Usage
from hetero_pipelines.cli.arguments import UsageArguments
from hetero_pipelines.cli.console import say, tabulate, warn
from hetero_pipelines.cli.output_paths import check_target
from hetero_pipelines.hosting.settings import ServiceSettings, read_service
from hetero_pipelines.hosting.state_lock import require_state
from hetero_pipelines.tables.writer import write_figures

_KEYS = ("guest", "month", "dataset")


def run(arguments: UsageArguments) -> dict[str, Any]:
    """Print and return a row for each guest, month and dataset."""
    options = arguments.options
    settings = read_service(options.service)
    state = require_state(options.service.parent / settings.state)
    if options.out is not None:
        check_target(options.out, _tables(settings, options.service), None, (".csv",))
    trail = AuditTrail(state)
    trail.recover()
    usage = Usage(trail.entries())
    rows = usage.rows(settings.guests, state)
    guests = sorted({row["guest"] for row in rows} | settings.guests.keys())
    if options.guest is not None and options.guest not in guests:
        raise InvalidArgument(f"--guest: there is no such guest; there are {quote_first(guests)}")
    rows = [
        row
        for row in rows
        if options.guest in (None, row["guest"]) and options.month in (None, row["month"])
    ]

    caps = [name for name in CAPS_LEFT if any(row[name] is not None for row in rows)]
    shown = [{name: _as_text(value) for name, value in row.items()} for row in rows]
    print(tabulate(shown, [*_KEYS, *SUMS, *caps]), flush=True)
    _explain(usage, settings)
    if options.out is not None:
        write_figures(
            pd.DataFrame(rows, columns=[*_KEYS, *SUMS, *CAPS_LEFT], dtype=object), options.out
        )
        say(f"Wrote {options.out}.")
    return {"usage": rows, "since": usage.since, "open_records": usage.open_records}


def _explain(usage: Usage, settings: ServiceSettings) -> None:
    """Say what a reader needs to know of the sums."""
    if usage.since is not None:
        say(f"The records begin on {usage.since.partition('T')[0]}. Months are in UTC.")
    if usage.open_records:
        say(f"Open records, which the audit file gets as they end: {usage.open_records}.")
    for guest, policy in settings.guests.items():
        if policy.has_ended:
            say(f"The policy of {guest} ended on {policy.end_date}.")
    if usage.estimated_months:
        warn(
            f"up to {max(usage.estimated_months)}, some jobs were recorded by an earlier release. "
            "Their scored_rows are the matched rows of predictions: with those from the guest's "
            "cache, and without any validation"
        )


def _tables(settings: ServiceSettings, file: Path) -> list[Path]:
    """Return the datasets' files, which no output may replace."""
    return [file.parent / dataset.path for dataset in settings.datasets.values() if dataset.path]


def _as_text(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else value
