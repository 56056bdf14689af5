"""`hetero-boost train`: the guest trains a model, or its next version, and stores it.

`_train` reads the table, and hands it to `Guest.fit` as any Python user would. What is around that
lets a job that broke be resumed: see `cli/unfinished.py`.

A refit trains a model's next version from no trees, whereas a warm start keeps the trees. With
hidden partitions, a host is not told which rows are in which node.
"""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from hetero_boost.callbacks import Callback
from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.plan import READING_ATTRIBUTE
from hetero_boost.model import Model
from hetero_boost.model.description import (
    describe_gain,
    describe_metrics,
    describe_weighting,
    final_metrics,
)
from hetero_boost.model.split_counts import importance_by_splits
from hetero_boost.params import Params
from hetero_boost.protocols import SEALED
from hetero_boost.wire.requests import Task
from hetero_pipelines.cli.arguments import TrainArguments
from hetero_pipelines.cli.console import say, warn
from hetero_pipelines.cli.guest_tables import GuestTables, verbatim_columns
from hetero_pipelines.cli.lineage import describe_files, typed_command
from hetero_pipelines.cli.long_job import LongJobNotice
from hetero_pipelines.cli.options import TrainOptions
from hetero_pipelines.cli.progress import ProgressBar
from hetero_pipelines.cli.query_settings import with_inherited_rules
from hetero_pipelines.cli.recorded_job import RecordedJob
from hetero_pipelines.cli.share_checks import share_problems
from hetero_pipelines.cli.unfinished import UnfinishedJob
from hetero_pipelines.connecting.connect import is_service
from hetero_pipelines.settings_file import resolve, resolve_callback
from hetero_pipelines.storage.models import ModelStore
from hetero_pipelines.tables.guest_query import RESULT_DIGEST
from hetero_pipelines.tables.query_settings import is_query_file
from hetero_pipelines.tables.reader import open_table
from hetero_transfer.errors import HeteroBoostError

_DIGEST_CHARACTERS = 32


def run(arguments: TrainArguments) -> dict[str, Any]:
    """Train and store a version, unless a resumed job has stored it already. Return its summary."""
    options = arguments.options
    if options.warm_start and options.refit:
        raise InvalidArgument("give either --warm-start or --refit, not both")
    if options.promote_if_better and options.no_promote:
        raise InvalidArgument("give either --promote-if-better or --no-promote, not both")
    if options.validation_host and not (options.validation or arguments.params.validate_from):
        raise InvalidArgument("--validation-host needs --validation or --validate-from")
    callbacks = [resolve_callback(name) for name in options.callback]
    request = request_digest(arguments)

    store = ModelStore(arguments.job.model)
    with store.writing():
        unfinished = UnfinishedJob(store, options, request)
        model = unfinished.stored_result(partial(_has_its_rows, arguments))
        with unfinished.under_way():
            if model is not None:
                unfinished.store_result(model)  # it may not have been promoted yet
                say("The job had finished already.")
                _warn_of_unfit_shares(store, arguments, model)
            else:
                job_id = unfinished.resumed.job_id if unfinished.resumed else None
                with RecordedJob(Task.TRAIN, store.folder, job_id) as job:
                    model = _train(arguments, job, store, unfinished, callbacks)
                    model = _with_provenance(model, request=request)
                    model = unfinished.store_result(model)
    _describe(model, arguments.job.model)
    _describe_verdict(model, store)
    return model.summary


def request_digest(arguments: TrainArguments) -> str:
    """Return a digest of this command on this file, by which `--resume` knows its own result.

    Stored versions hold such digests, so the text that is hashed must never change.
    """
    data = arguments.job.data
    modified_at = data.stat().st_mtime_ns if data.exists() else None
    options = arguments.options.model_dump(exclude={"resume", "no_own_model"})
    if not arguments.options.promote_if_better:
        del options["promote_if_better"]
    given_params = arguments.params.model_dump(exclude_unset=True)
    text = repr((str(data), modified_at, (options, given_params)))
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_CHARACTERS]


def _train(
    arguments: TrainArguments,
    job: RecordedJob,
    store: ModelStore,
    unfinished: UnfinishedJob,
    callbacks: Sequence[Callback],
) -> Model:
    """Read the guest's tables, open the hosts, and return the version that `Guest.fit` trains."""
    options = unfinished.options
    params = arguments.params
    # The model whose settings stand in for those that are not given.
    if unfinished.resumed is not None:
        earlier_model: Model | None = unfinished.resumed.model
        parent = None  # the checkpoint has all that training needs of it
        if options.promote_if_better:
            parent = _parent_to_compare_with(store, unfinished.resumed.model)
    else:
        parent = _load_parent(store, options)
        earlier_model = parent

    tables = GuestTables(
        arguments.reading,
        earlier_model,
        verbatim_columns(params),
        read_file=open_table,
        offset=params.offset,
        compared_with=parent if options.promote_if_better else None,
    )
    files = describe_files({"data": arguments.job.data, "validation": options.validation})
    X, y, weight = tables.read_labelled(arguments.job.data, arguments.labels, needs_weight=True)
    X.attrs[READING_ATTRIBUTE] = tables.to_remember(X)
    if earlier_model is not None:
        params = with_inherited_rules(params, arguments.job.data, earlier_model.params, X.columns)
    validation = None
    if options.validation:
        validation = tables.read_labelled(options.validation, arguments.labels, needs_weight=False)
    gradients = resolve(options.gradients) if options.gradients else None

    if unfinished.starts_over:
        warn("this starts over; --resume would finish the job that broke earlier")
    protocol = _setting("protocol", params, earlier_model)
    if any(map(is_service, arguments.hosts.host.values())):
        is_hidden = _setting("hide_partitions", params, earlier_model)
        say(f"Job {job.id[:8]}. {what_hosts_see(protocol, is_hidden=is_hidden)}")
    if protocol == "paillier" and arguments.hosts.host:
        callbacks = [LongJobNotice(), *callbacks]
    with (
        job.guest(
            arguments.hosts,
            arguments.computing,
            arguments.connecting,
            tables.reading,
            validation_hosts=options.validation_host,
        ) as guest,
        closing(ProgressBar()) as progress_bar,
    ):
        model = guest.fit(
            X,
            y,
            params,
            weight=weight,
            validation=validation,
            warm_start=parent if options.warm_start else None,
            refit=parent if options.refit else None,
            gradients=gradients,
            callbacks=[progress_bar, *callbacks],
            checkpoints=unfinished,
            resume=options.resume,
            own_model=not options.no_own_model,
            promote_if_better=options.promote_if_better,
        )
    model = model.with_lineage(command=typed_command(), files=files)
    if RESULT_DIGEST in X.attrs:
        return _with_provenance(model, query_result=X.attrs[RESULT_DIGEST])
    return model


def _with_provenance(model: Model, **facts: Any) -> Model:
    """Return the version with these facts added to its provenance."""
    return model.with_provenance(model.provenance.model_copy(update=facts))


def _has_its_rows(arguments: TrainArguments, model: Model) -> bool:
    """Say whether a version that this same command made was trained on the table as it is now.

    A file that has changed makes another command of it. A query has to be run to find out.
    """
    if not is_query_file(arguments.job.data):
        return True
    verbatim = verbatim_columns(arguments.params)
    X, _, _ = GuestTables(arguments.reading, model, verbatim).read_labelled(
        arguments.job.data, arguments.labels, needs_weight=True
    )
    return bool(X.attrs[RESULT_DIGEST] == model.provenance.query_result)


def _warn_of_unfit_shares(store: ModelStore, arguments: TrainArguments, model: Model) -> None:
    """Warn if a host has lost its share since the job finished, as by a restore."""
    try:
        problems = share_problems(store, arguments.hosts, model)
    except HeteroBoostError as error:
        warn(f"the hosts' shares were not checked: {error}")
        return
    for problem in problems:
        warn(f"version {model.version} cannot be used: {problem.message}")


def _load_parent(store: ModelStore, options: TrainOptions) -> Model | None:
    """Return the version that the job builds on or replaces, or None for a new model."""
    if options.warm_start or options.refit:
        return store.load()
    if store.versions():
        raise InvalidArgument(
            f"{store.folder} already holds a model; add --warm-start or --refit for its next "
            "version, or choose another directory"
        )
    return None


def _parent_to_compare_with(store: ModelStore, unfinished: Model) -> Model:
    """Return the version that a resumed job started from, which need not be current any more."""
    for stored in store.newest_first():
        if stored.version_id == unfinished.parent_id:
            return stored
    raise InvalidArgument(
        "the job that broke had --promote-if-better, but the version to compare with is pruned, "
        "lost or damaged; restore that, or start over without --resume"
    )


def _setting(name: str, given: Params, earlier_model: Model | None) -> Any:
    """Return a setting as it was given, or else as the job inherits it."""
    if earlier_model is None or name in given.model_fields_set:
        return getattr(given, name)
    return getattr(earlier_model.params, name)


def what_hosts_see(protocol: str, *, is_hidden: bool) -> str:
    """Say what other parties will be told of the trees' nodes."""
    if protocol == SEALED:
        return (
            "Nobody will see a sum, a leaf value or a row's path, but the host's own splits can "
            "still tell it something of the labels."
        )
    if is_hidden:
        return "Partitions are hidden."
    seen = "which rows share a tree node"
    if protocol == "lattice":
        seen = "the rows of each tree node where their own split wins"
    return (
        f"Hosts will see {seen}, which can reveal much of the labels; --hide-partitions hides the "
        "nodes, but a host's own splits can still reveal labels."
    )


def _describe(model: Model, folder: Path) -> None:
    """Tell the user which rows the version was trained on, how good it is, and where it is."""
    summary = model.summary
    people = ""
    if "people" in summary:
        people = f", and {summary['people']:,} of {summary['input_people']:,} people"
    say(f"Matched {summary['rows']:,} of {summary['input_rows']:,} rows{people}.")
    assessment = summary.get("assessment")
    if assessment and assessment["table"] == "validation":
        how = f", held out by {assessment['customer']!r}" if model.params.holdout else ""
        rows = "rows, some of which are in training too"
        if not assessment.get("ids_in_both"):
            rows = "other rows"
        say(f"Validated on {assessment['rows']:,} of {assessment['input_rows']:,} {rows}{how}.")
        if customers := assessment.get("customers_in_both"):
            say(f"  {customers:,} of their customers also have rows in training")
    if "out_of_time" in summary:
        cut = summary["out_of_time"]
        say(
            f"  out of time: those with {cut['column']!r} from {cut['from']} on; "
            f"{cut['customers_in_training']:,} of their {cut['customers']:,} customers also have "
            "rows in training"
        )
    if summary["labels"]["unmatched"]["rows"]:
        for which_rows, profile in summary["labels"].items():
            say(f"  labels of {which_rows} rows: {_describe_labels(profile)}")
    for table, metrics in final_metrics(model.summary).items():
        say(f"  {table}: {describe_metrics(metrics)}")
    if assessment and (weighting := describe_weighting(assessment)):
        say(f"  the metrics are weighted by {weighting}; counts and shares of rows are not")
    if assessment and _lacks_weights(model, assessment):
        say(f"  training is weighted by {model.weight_column!r}, which the validation rows lack")
    if model.is_sealed:
        _describe_sealed(model)
    for name, host in summary.get("hosts", {}).items():
        if host.get("noise"):
            say(f"  host {name} added noise of {host['noise']:g} slot units to its sums")
    if summary.get("gain"):
        say(f"  {describe_gain(summary['gain'])}")
    elif assessment and assessment.get("ids_in_both") and model.hosts:
        say("  the hosts' gain is not measured, since training has some of those rows' ids too")
    why = "" if summary["stop_reason"] == "rounds" else f" (stopped: {summary['stop_reason']})"
    say(
        f"Wrote version {model.version} to {folder}: up to round {model.rounds}{why}, "
        f"{summary['objective']}, in {summary['seconds']['total']:.1f} s."
    )


def _lacks_weights(model: Model, assessment: Mapping[str, Any]) -> bool:
    """Say whether only the training rows had weights of their own."""
    if assessment["table"] != "validation" or "weights" not in assessment:
        return False
    return bool(model.weight_column) and not assessment["weights"]["rows"]


def _describe_verdict(model: Model, store: ModelStore) -> None:
    """Say what --promote-if-better has found, if it was given."""
    verdict = model.provenance.promotion
    if verdict is None:
        return
    if not verdict.accepted:
        say(f"Rejected: {store.why_rejected(model.version, verdict.reason)}")
        return
    outcome = "is current" if store.current_if_known() == model.version else "is not current"
    say(
        f"Accepted: validation {verdict.metric} went from {verdict.before:.6g} to "
        f"{verdict.after:.6g}, on the same {verdict.rows:,} rows. "
        f"Version {model.version} {outcome}."
    )


def _describe_sealed(model: Model) -> None:
    """Say whose splits a sealed version has, and why it may have no figures."""
    entries = importance_by_splits(model)
    own = sum(entry.splits for entry in entries if entry.party == "guest")
    theirs = sum(entry.splits for entry in entries) - own
    say(f"  splits: {own:,} on the guest's columns and {theirs:,} on host {model.hosts[0].name}'s")
    if not model.summary.get("assessment"):
        say("  no metrics: only --holdout or --validation rows are measured, and none was scored")


def _describe_labels(profile: Mapping[str, Any]) -> str:
    """Give each class's fraction of some rows, or else the mean of their labels."""
    figures = profile.get("shares") or {"mean": profile["mean"]}
    return ", ".join(f"{name}: {value:.3g}" for name, value in figures.items())
