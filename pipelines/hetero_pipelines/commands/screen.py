"""`hetero-boost screen`: the guest sizes up the hosts' data, before any training.

It reads the tables, and hands them to `Guest.screen` as any Python user would.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.plan import READING_ATTRIBUTE
from hetero_boost.params import Params
from hetero_boost.wire.requests import Task
from hetero_pipelines.cli.arguments import ScreenArguments
from hetero_pipelines.cli.console import say, tabulate, warn
from hetero_pipelines.cli.guest_tables import GuestTables, verbatim_columns
from hetero_pipelines.cli.output_paths import check_target
from hetero_pipelines.cli.recorded_job import RecordedJob
from hetero_pipelines.extras import extra
from hetero_pipelines.report.screening_tables import (
    Summary,
    bins_table,
    describe_labels,
    ranked_columns,
    strength_key,
)
from hetero_pipelines.storage.files import atomic
from hetero_pipelines.tables.id_spelling import normalise
from hetero_pipelines.tables.reader import open_table
from hetero_pipelines.tables.writer import write_figures

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq")
_PAGE_SUFFIXES = (".html", ".htm")


def run(arguments: ScreenArguments) -> dict[str, Any]:
    """Count the common ids or, with labels, measure every column. Return the summary."""
    params = Params(**arguments.params.model_dump(exclude_unset=True))
    verbatim = verbatim_columns(params)
    tables = GuestTables(arguments.reading, None, verbatim, read_file=open_table)
    if arguments.labels.label:
        return _screen_columns(arguments, params, tables)
    return _count_ids(arguments, params, tables)


def _count_ids(arguments: ScreenArguments, params: Params, tables: GuestTables) -> Summary:
    """Find and print how many of the guest's ids each host has."""
    options = arguments.options
    needs_label = {
        "--compare": options.compare,
        "--compare-host": options.compare_host,
        "--out": options.out,
        "--weight": arguments.labels.weight,
        "--validate-from": params.validate_from,
        "--min-matched": params.min_matched,
    }
    unused = [flag for flag, value in needs_label.items() if value]
    if unused and arguments.labels.label is None:
        raise InvalidArgument(f"{unused[0]} needs --label; without it, only ids are counted")
    if unused:  # an empty label has turned off that of a job file, which these go with
        warn(f"with no label only ids are counted, so this is not used: {', '.join(unused)}")
    params = Params(match_by=params.match_by)
    with RecordedJob(Task.MATCH, model=None) as job:
        X = _read_unlabelled(tables, options.data)
        hosts = job.guest(
            arguments.hosts, arguments.computing, arguments.connecting, tables.reading
        )
        with hosts as guest:
            summary = guest.screen(X, params=params).summary
    for name, host in summary["hosts"].items():
        print(
            f"Host {name} has {host['common']:,} of our {summary['ids']:,} ids "
            f"({host['match_rate']:.1%}), and {host['ids']:,} in all."
        )
    return summary


def _screen_columns(arguments: ScreenArguments, params: Params, tables: GuestTables) -> Summary:
    """Measure and print the figures of every column, and write them if that is asked for."""
    options = arguments.options
    if options.compare_host and not options.compare:
        raise InvalidArgument("--compare-host needs --compare")
    write = _checked_writer(arguments)
    with RecordedJob(Task.SCREEN, model=None) as job:
        X, y, weight = tables.read_labelled(options.data, arguments.labels, needs_weight=True)
        X.attrs[READING_ATTRIBUTE] = tables.to_remember(X)
        later = None
        if options.compare:
            later = _read_unlabelled(replace(tables, first_table=X), options.compare)
        with job.guest(
            arguments.hosts,
            arguments.computing,
            arguments.connecting,
            tables.reading,
            validation_hosts=options.compare_host,
        ) as guest:
            summary = guest.screen(X, y, params, weight=weight, compare=later).summary
        _describe(summary)
        write(summary)
    if options.out:
        say(f"Wrote the figures to {options.out}.")
    return summary | {"out": None if options.out is None else str(options.out)}


def _read_unlabelled(tables: GuestTables, path: Path) -> pd.DataFrame:
    X = tables.read_as_written(path)
    X.index = normalise(X.index, tables.reading.normalise_ids)
    return X


def _checked_writer(arguments: ScreenArguments) -> Callable[[Summary], None]:
    """Return what writes the figures to `--out`. Refuse now what would fail at the end."""
    options = arguments.options
    out = options.out
    if out is None:
        return lambda summary: None
    if out.suffix.lower() not in _TABLE_SUFFIXES + _PAGE_SUFFIXES:
        raise InvalidArgument("--out: its name should end in .csv, .tsv, .parquet or .html")
    sources = [*arguments.hosts.host.values(), *options.compare_host.values()]
    inputs = [options.data, options.compare or options.data, *map(Path, sources)]
    check_target(out, inputs, model=None)
    if out.suffix.lower() in _TABLE_SUFFIXES:
        return lambda summary: write_figures(bins_table(summary), out)
    with extra("report"):
        from hetero_pipelines.report.screening_page import render

    def write_page(summary: Summary) -> None:
        with atomic(out) as file:
            file.write(render(summary, str(arguments.labels.label)).encode())

    return write_page


def _describe(summary: Summary) -> None:
    """Print the match rate, the labels on both sides of it, and a line for each column."""
    say(f"Matched {_describe_match(summary)}.")
    if summary["labels"]["unmatched"]["rows"]:
        for which_rows, labels in summary["labels"].items():
            say(f"  {which_rows} rows: {describe_labels(labels)}")
    if summary["compare"]:
        say(f"In the second period, matched {_describe_match(summary['compare'])}.")
    strength = strength_key(summary)
    rows = []
    for column in ranked_columns(summary):
        row = {"column": column["column"], "kind": column["kind"]}
        if column["party"] != "guest" and column["name"]:
            row["name"] = column["name"]
        row[strength] = f"{column[strength]:.3f}"
        row["missing"] = f"{column['missing']:.1%}"
        if column["psi"] is not None:
            row["psi"] = f"{column['psi']:.3f}"
        rows.append(row)
    names = ["column", "name", "kind", strength, "missing", "psi"]
    print(tabulate(rows, [name for name in names if any(name in row for row in rows)]), flush=True)


def _describe_match(period: Summary) -> str:
    return f"{period['rows']:,} of {period['input_rows']:,} rows ({period['match_rate']:.1%})"
