"""`hetero-boost audit`: measures what each party would give away to the other.

It runs at one party, or at neither: whoever runs it holds every table, and the guest and the hosts
all work in this process. The trials and the attacks are in `hetero_boost.audit`.

A snapshot is a host's table, held fixed while it is in use.

A local host is one that the guest starts itself, as a child process, instead of calling a service.
"""

import secrets
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from hetero_boost.audit.made_up import made_up_guest
from hetero_boost.audit.modes import Row, audit, audit_sealed
from hetero_boost.callbacks import Callback
from hetero_boost.errors import DataError, InvalidArgument, Refusal, quote_first
from hetero_boost.guest.plan import Plan, make_plan
from hetero_boost.host.snapshot import Snapshot
from hetero_boost.params import Params
from hetero_boost.workers.choose import worker_count
from hetero_pipelines.cli.arguments import AuditArguments
from hetero_pipelines.cli.console import say, tabulate
from hetero_pipelines.cli.guest_tables import GuestTables
from hetero_pipelines.cli.hosts import local_host_reading
from hetero_pipelines.cli.progress import ProgressBar
from hetero_pipelines.connecting.connect import is_service
from hetero_pipelines.hosting.datasets import DatasetSource, local_dataset
from hetero_pipelines.hosting.settings import read_service
from hetero_pipelines.settings_file import read_toml
from hetero_pipelines.tables.settings import Dataset

# All tables are in this process, so the key protects nothing, and no view depends on its length.
_DEFAULT_PARAMS = Params(holdout=0.2, key_bits=512, insecure_key=True)
_FINGERPRINT_KEY_BYTES = 32
_MIN_REDUCTION = 0.01  # a defence that lowers a leak by less is said not to lower it

_LEGEND = """\
labels, V: how well the host's clusters match the labels (balanced accuracy; V-measure, 0 to 1).
sums, answers, both: the fraction of the host's binned training cells that the guest gets from each.
scored: the same for held-out rows, from answers. The baseline is each party with only its own data.
These are known attacks; a better one may find more."""

_MADE_UP_LEGEND = """\
The guest was made up, so the figures on labels and accuracy say nothing of a real one. Those on the
host's cells are a guide. They depend on --made-up-rows, --rounds and --depth."""

_SEALED_LEGEND = """\
These are for a model trained in earnest. A guest that knows some ids' host values can instead train
with those values as its labels, and then reads a host column from each score almost exactly."""


def run(arguments: AuditArguments) -> dict[str, Any]:
    """Run a trial for each mode and defence. Print and return what leaked, with advice."""
    options = arguments.options
    if not options.host or any(map(is_service, options.host.values())):
        raise InvalidArgument("an audit is of tables that you hold; give each as --host NAME=FILE")
    params = arguments.params.over(_DEFAULT_PARAMS)
    if params.protocol not in ("paillier", "sealed"):
        raise InvalidArgument(
            f"an audit has no attacks for the protocol {params.protocol!r}; give --protocol "
            "paillier, under which the guest gets the same sums and answers, and a host sees more"
        )
    if params.match_by:
        raise InvalidArgument(
            "match_by: an audit's attacks take each row for another person, so its figures would "
            "be wrong; audit a table with one row for each person"
        )
    if params.validate_from:
        raise InvalidArgument("validate_from: an audit takes its held-out rows from `holdout`")
    if not params.holdout:
        raise InvalidArgument("holdout: an audit needs held-out rows")
    plan, hosts = _plan(arguments, params)

    with ExitStack() as open_bar:

        def begin_trial(mode: str) -> list[ProgressBar]:
            """Close the last trial's progress bar, and return one for the next."""
            open_bar.close()
            say(f"Trial: {_spell_mode(mode)}")
            return [open_bar.enter_context(closing(ProgressBar()))]

        rows = _run_trials(plan, hosts, arguments, begin_trial)
    rows = [row | {"mode": _spell_mode(row["mode"])} for row in rows]

    advice = {}
    for name in hosts:
        hosts_rows = [row for row in rows if row["host"] == name]
        advice[name] = _advice(hosts_rows)
        cells = [_as_table_row(row) for row in hosts_rows]
        table = tabulate(cells, names=list(cells[0]))
        print(f"\nBetween the guest and {name}:\n\n{table}\n\n{_LEGEND}")
        if hosts_rows[-1]["mode"] == "sealed":
            print(f"\n{_sealed_report(hosts_rows[0], hosts_rows[-1])}\n\n{_SEALED_LEGEND}")
        if advice[name]:
            print("\nWhat would reduce it:", *advice[name], sep="\n  ")
    if options.data is None:
        print(f"\n{_MADE_UP_LEGEND}")
    return {"modes": rows, "advice": advice, "made_up_guest": options.data is None}


def _plan(arguments: AuditArguments, params: Params) -> tuple[Plan, dict[str, Snapshot]]:
    """Read the tables, or the host's alone, and return the job to try with the hosts' snapshots."""
    options = arguments.options
    if options.data is not None:
        if "made_up_rows" in options.model_fields_set:
            raise InvalidArgument("give either --data or --made-up-rows")
        tables = GuestTables(arguments.reading, None, verbatim=params.categorical + params.ignore)
        X, y, weight = tables.read_labelled(options.data, arguments.labels, needs_weight=True)
        hosts = {
            name: _read_host(name, Path(file), arguments) for name, file in options.host.items()
        }
        return make_plan(X, y, params, weight=weight, hosts=hosts), hosts

    if len(options.host) > 1 or arguments.labels.model_fields_set:
        raise InvalidArgument(
            "--data is required with labels or several hosts; without it, give one host's table"
        )
    [(name, file)] = options.host.items()
    hosts = {name: _read_host(name, Path(file), arguments)}
    X, y = made_up_guest(hosts[name], options.made_up_rows, params.seed)
    say(f"Made up a guest with {len(X):,} of the host's people, and labels of two classes.")
    return make_plan(X, y, params, weight=None, hosts=hosts), hosts


def _run_trials(
    plan: Plan,
    hosts: Mapping[str, Snapshot],
    arguments: AuditArguments,
    begin_trial: Callable[[str], Sequence[Callback]],
) -> list[Row]:
    """Return all modes' rows, with the sealed protocol's last, or only that if it is named."""
    inputs = (plan, hosts, arguments.defences, worker_count(arguments.options.workers), begin_trial)
    if plan.params.protocol == "sealed":
        return list(audit_sealed(*inputs))
    rows = audit(*inputs)
    try:
        _baseline, sealed = audit_sealed(*inputs)
    except (InvalidArgument, DataError, Refusal) as refusal:
        warnings.warn(f"the sealed protocol is left out: {refusal}", stacklevel=1)
        return rows
    return [*rows, sealed]


def _spell_mode(mode: str) -> str:
    """Spell the guest's defence as its flag. A host's keep the names that host.toml gives them."""
    return "--hide-partitions" if mode == "hide_partitions" else mode


def _read_host(name: str, file: Path, arguments: AuditArguments) -> Snapshot:
    """Read a host's table, or the one that its settings file names, as a local host would."""
    reading = local_host_reading(arguments.reading, arguments.options.host_id)
    dataset: Dataset
    if file.suffix.lower() == ".toml" and "datasets" in read_toml(file):
        dataset = _dataset_of_service(name, file)
    else:
        dataset = local_dataset(file, reading.model_dump())
    source = DatasetSource(dataset, file.parent, secrets.token_bytes(_FINGERPRINT_KEY_BYTES))
    return source.snapshot(arguments.reading.id)


def _dataset_of_service(name: str, file: Path) -> Dataset:
    """Return the dataset of this name in a service's settings, or else its only one."""
    datasets = read_service(file).datasets
    if name not in datasets and len(datasets) != 1:
        raise InvalidArgument(
            f"--host: give {file} as DATASET=FILE; its datasets are {quote_first(list(datasets))}"
        )
    return datasets.get(name) or next(iter(datasets.values()))


def _as_table_row(row: Row) -> dict[str, Any]:
    """Return the printed cells of one trial, by column. `_LEGEND` explains them."""
    cells = {
        "mode": row["mode"],
        "rounds": row["rounds"],
        "labels": f"{row['labels']['balanced_accuracy']:.0%}",
        "V": f"{row['labels']['v_measure']:.3f}",
    }
    for attack, fraction in row["cells"].items():
        cells[attack] = f"{fraction:.0%}"
    held_out = row["held_out"]
    cells[f"held-out {row['metric']}"] = None if held_out is None else f"{held_out:.4f}"
    return cells


def _sealed_report(baseline: Row, sealed: Row) -> str:
    """Lay out what a sealed model and its scores give away, each figure beside its baseline."""
    learned = sealed["learned_cells"]
    own_columns = learned["own_columns"]
    inside = [row["labels"]["balanced_accuracy"] for row in (sealed, baseline)]
    outside = [
        sealed[key]["balanced_accuracy"] for key in ("labels_outside", "labels_outside_baseline")
    ]
    findings = [
        ("host", "labels of people in the job", *inside),
        ("host", "labels of people outside it", *outside),
        ("guest", "cells, from training", learned["training"], own_columns),
        ("guest", "cells, from one score per id", learned["one_score"], own_columns),
        (
            "guest",
            f"cells, from {learned['scorings']} chosen scores per id",
            learned["chosen_scores"],
            own_columns,
        ),
    ]
    cells = [
        {"party": party, "guesses": what, "right": f"{right:.0%}", "baseline": f"{alone:.0%}"}
        for party, what, right, alone in findings
    ]
    return (
        f"Under the sealed protocol, if the guest knows the host's values for "
        f"{learned['known_ids']:,} other ids:\n\n{tabulate(cells, names=list(cells[0]))}"
    )


def _advice(rows: Sequence[Row]) -> list[str]:
    """Say what each defence does to the leak that it is meant for, from one host's rows."""
    _baseline, standard, *defended = rows
    lines = []
    for row in defended:
        if row["mode"] == "sealed":
            before = standard["cells"]["both"]
            after = row["cells"]["both"]
            effect = _effect("the training cells worked out", before, after, _cost(standard, row))
            lines.append(f"--protocol sealed {effect}")
            lines.append("  Its scores still tell of the host's cells, as the second table shows.")
            continue
        if row["mode"].startswith("--hide"):
            before = standard["labels"]["balanced_accuracy"]
            after = row["labels"]["balanced_accuracy"]
            effect = _effect("the labels inferred", before, after, _cost(standard, row))
            lines.append(f"The guest's {row['mode']} {effect}")
            # Hiding partitions protects the guest at the host's expense.
            lines.append(
                f"  The guest then works out {row['cells']['both']:.0%} of the host's cells, "
                f"against {standard['cells']['both']:.0%}."
            )
            continue
        if row["mode"].startswith("max_scored"):
            attack = "scored"
            leak = "the held-out cells worked out"
        else:
            attack = "both"
            leak = "the training cells worked out"
        effect = _effect(
            leak, standard["cells"][attack], row["cells"][attack], _cost(standard, row)
        )
        lines.append(f"The host's {row['mode']} {effect}")
    return lines


def _effect(leak: str, before: float, after: float, cost: str) -> str:
    """Finish a sentence on what a defence does to a leak, given as a fraction before and after."""
    if after > before - _MIN_REDUCTION:
        return f"does not reduce {leak} here."
    return f"takes {leak} from {before:.0%} to {after:.0%}, {cost}."


def _cost(standard: Row, defended: Row) -> str:
    """Say what a defence does to the model's held-out metric."""
    before = standard["held_out"]
    after = defended["held_out"]
    if before is None or after is None:
        return "at a cost in accuracy that could not be measured"
    if before == after:
        return "at no cost in accuracy"
    return f"and held-out {defended['metric']} from {before:.4f} to {after:.4f}"
