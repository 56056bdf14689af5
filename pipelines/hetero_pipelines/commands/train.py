"""hetero-boost train"""

from contextlib import closing
from typing import Any

from hetero_boost.checkpoint import Checkpoint
from hetero_boost.errors import InvalidArgument
from hetero_boost.model import Model
from hetero_boost.params import Params
from hetero_boost.plan import make_plan
from hetero_pipelines.commands.console import ProgressBar, describe_metrics, say
from hetero_pipelines.commands.inputs import Inputs, guest_for
from hetero_pipelines.commands.options import JobOptions, LabelOptions, TrainOptions
from hetero_pipelines.files import read_record, write_record
from hetero_pipelines.model_store import ModelStore
from hetero_pipelines.settings_file import resolve, resolve_callback
from hetero_pipelines.tables.settings import Reading


def run(
    job: JobOptions, reading: Reading, labels: LabelOptions, options: TrainOptions, params: Params
) -> dict[str, Any]:
    if options.warm_start and options.refit:
        raise InvalidArgument("give either --warm-start or --refit, not both")
    if options.validation_host and not options.validation:
        raise InvalidArgument("--validation-host needs --validation")
    gradients = resolve(options.gradients) if options.gradients else None
    callbacks = [resolve_callback(name) for name in options.callback]
    store = ModelStore(job.model)
    with store.writing():
        resumed = _broken_job(store) if options.resume else None
        parent = None if resumed else _parent(store, options)
        known = resumed.model if resumed else parent
        inputs = Inputs(reading, known, params.categorical + params.ignore)
        X, y, weight = inputs.labelled(job.data, labels, needs_weight=True)
        validation = None
        if options.validation:
            validation = inputs.labelled(options.validation, labels, needs_weight=False)
        plan = make_plan(
            X,
            y,
            params,
            weight=weight,
            validation=validation,
            warm_start=parent if options.warm_start else None,
            refit=parent if options.refit else None,
            resumed=resumed,
            gradients=gradients,
        )
        del X, validation

        def keep(checkpoint: Checkpoint) -> None:
            write_record(store.checkpoint, checkpoint)

        with (
            guest_for(job, reading, options.validation_host) as guest,
            closing(ProgressBar()) as bar,
        ):
            model = guest._fit(plan, [bar, *callbacks], resumed, keep)
        model = store.add(model, promote=not options.no_promote)
        store.checkpoint.unlink()
    _describe(model, job)
    return model.summary


def _parent(store: ModelStore, options: TrainOptions) -> Model | None:
    if options.warm_start or options.refit:
        return store.load()
    if store.versions():
        raise InvalidArgument(
            f"{store.folder} already holds a model; add --warm-start or --refit for its next "
            "version, or choose another directory"
        )
    return None


def _broken_job(store: ModelStore) -> Checkpoint | None:
    return read_record(store.checkpoint, Checkpoint) if store.checkpoint.exists() else None


def _describe(model: Model, job: JobOptions) -> None:
    summary = model.summary
    say(f"Matched {summary['rows']:,} of {summary['input_rows']:,} rows.")
    if summary["labels"]["unmatched"]["rows"]:
        for rows, profile in summary["labels"].items():
            facts = profile.get("shares") or {"mean": profile["mean"]}
            say(f"  labels of {rows} rows: " + ", ".join(f"{k}: {v:.3g}" for k, v in facts.items()))
    kept = model.rounds - summary["start_round"] - 1
    for table, history in summary["metrics"].items():
        if history and kept >= 0:
            say(
                f"  {table}: "
                + describe_metrics({n: values[kept] for n, values in history.items()})
            )
    why = "" if summary["stop_reason"] == "rounds" else f" (stopped: {summary['stop_reason']})"
    say(
        f"Wrote version {model.version} to {job.model}: {model.rounds} rounds{why}, "
        f"{summary['objective']}, in {summary['seconds']['total']:.1f} s."
    )
