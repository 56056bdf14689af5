"""`hetero-boost usage`: a host sums up what each guest has had, month by month."""

from pathlib import Path
from typing import Any

import pandas as pd

from hetero_boost.errors import InvalidArgument, quote_first
from hetero_pipelines.accounts.trail import AuditTrail
from hetero_pipelines.accounts.usage import CAPS_LEFT, SUMS, usage_by_month
from hetero_pipelines.cli.arguments import UsageArguments
from hetero_pipelines.cli.console import say, tabulate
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
    entries, open_records = trail.entries()
    rows = usage_by_month(entries, settings.guests, state)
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
    since = entries[0].time if entries else None
    if since is not None:
        say(f"The records begin on {since[:10]}. Months are in UTC.")
    if open_records:
        say(f"This includes {open_records} still open, which the audit file gets when they end.")
    if options.out is not None:
        write_figures(
            pd.DataFrame(rows, columns=[*_KEYS, *SUMS, *CAPS_LEFT], dtype=object), options.out
        )
        say(f"Wrote {options.out}.")
    return {"usage": rows, "since": since, "open_records": open_records}


def _tables(settings: ServiceSettings, file: Path) -> list[Path]:
    """Return the datasets' files, which no output may replace."""
    return [file.parent / dataset.path for dataset in settings.datasets.values() if dataset.path]


def _as_text(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.4g}"
    return f"{value:,}" if isinstance(value, int) else value
