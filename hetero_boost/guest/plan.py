"""The guest reads and checks its tables for training, before it contacts any host.

This is the first half of a table's way to its first histogram: `make_plan` reads and checks it.
`fit.py` then matches its ids, and the protocol's booster bins the matched rows.

A refit trains a model's next version from no trees, whereas a warm start keeps the trees.
"""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hetero_boost.arrays import Bits
from hetero_boost.data.columns import choose_columns
from hetero_boost.data.holdout import customer_part, held_out
from hetero_boost.data.ids import Ids
from hetero_boost.data.labelled import LabelledTable, read_labelled
from hetero_boost.data.labels import as_targets, choose_classes, infer_objective
from hetero_boost.data.lazy_frame import Frame, require_frame
from hetero_boost.data.offsets import check_offset_settings, ignoring_offset, read_offsets
from hetero_boost.data.people import (
    check_match_by,
    columns_to_match,
    id_names,
    ids_to_match,
    require_same_layout,
)
from hetero_boost.doubts.offsets import warn_of_offsets
from hetero_boost.doubts.review import TableReview
from hetero_boost.doubts.totals import warn_of_named_totals
from hetero_boost.doubts.weights import warn_of_small_weights
from hetero_boost.errors import InvalidArgument, quote_first
from hetero_boost.evaluation.targets import class_weights
from hetero_boost.guest.checkpoint import Checkpoint
from hetero_boost.guest.column_names import ColumnChoice, split_choices
from hetero_boost.guest.held_classes import keeping_every_class
from hetero_boost.guest.out_of_time import (
    OutOfTime,
    cut_by_time,
    ignoring_time_columns,
    require_no_feature,
    warn_of_lapsed_cut_off,
    with_time_columns,
)
from hetero_boost.guest.settle_params import refit_params, resumed_params, warm_start_params
from hetero_boost.model import Model
from hetero_boost.model.display import check_display
from hetero_boost.objectives import make_objective
from hetero_boost.params import Params
from hetero_boost.protocols.guest_half import GradientFunction
from hetero_boost.records import random_id
from hetero_boost.share import Split

Validation = tuple[Frame, ArrayLike] | tuple[Frame, ArrayLike, ArrayLike | None]

# Whoever reads a table from a file may note its settings under this key of the table's `attrs`.
# The model keeps them, so that later files can be read in the same way.
READING_ATTRIBUTE = "hetero_boost.reading"

_CALLER_OF_FIT = 7  # the stack level at which a warning from a step of `make_plan` is shown


@dataclass(frozen=True)
class Plan:
    """A training job that has been checked as far as the guest can check it alone.

    Attributes:
        params: Complete, with the objective.
        tables: The table to train on, and then any table to validate on.
        parent: The version that the job builds on or replaces, or the checkpoint's that it resumes.
        keeps_trees: The new rounds are added to the parent's. A refit starts from none.
        customer_part: Which part of an id names the customer, whose rows stay together.
        reading: The settings with which the training table's file was read.
        host_choices: The entries of `ignore` and `monotone` that are about hosts' columns.
        out_of_time: How `validate_from` has cut one table into the two.
        validation_frame: The validation rows as they were given, from which a parent with other
            columns can score them. A new model's holdout has none.
        ids_in_both: How many of a validation table's ids, or people, are in training too.
        is_compared: The new version is to be compared with its parent.
    """

    params: Params
    tables: Sequence[LabelledTable]
    parent: Model | None
    keeps_trees: bool
    gradients: GradientFunction | None
    model_id: str
    id_columns: list[str]
    customer_part: int
    label_column: str | None
    weight_column: str | None
    reading: dict[str, str | list[str]]
    host_choices: Sequence[ColumnChoice] = ()
    out_of_time: OutOfTime | None = None
    validation_frame: Frame | None = None
    ids_in_both: int = 0
    is_compared: bool = False

    @property
    def has_validation(self) -> bool:
        return len(self.tables) > 1

    @property
    def match_columns(self) -> list[str]:
        """The id columns that are matched with the hosts' ids."""
        return columns_to_match(self.id_columns, self.params.match_by)

    @cached_property
    def people(self) -> list[Ids]:
        """For each table, the ids that are matched with the hosts'."""
        match_by = self.params.match_by
        return [ids_to_match(table.ids, self.id_columns, match_by) for table in self.tables]

    @cached_property
    def digest(self) -> str:
        """A hash of the tables, by which a resumed job knows that they have not changed."""
        return "".join(table.digest() for table in self.tables)


def make_plan(
    X: Frame,
    y: ArrayLike,
    params: Params | None = None,
    *,
    weight: ArrayLike | None = None,
    validation: Validation | None = None,
    warm_start: Model | None = None,
    refit: Model | None = None,
    resumed: Checkpoint | None = None,
    gradients: GradientFunction | None = None,
    hosts: Collection[str] = (),
) -> Plan:
    """Check the arguments of `Guest.fit`, settle the job's settings, and read its tables."""
    _check_arguments(X, params, validation, warm_start, refit)
    params = given = params or Params()
    if given.validate_from == "":  # the neutral value, which is stored as None
        params = given.model_copy(update={"validate_from": None})
    parent = warm_start or refit
    if resumed is not None:  # to resume is to warm-start from the checkpoint, with its settings
        _check_same_job(resumed, warm_start, refit, gradients)
        parent = warm_start = resumed.model
        params = resumed_params(params, parent, X.columns)
    elif warm_start is not None:
        params = warm_start_params(params, warm_start, X.columns)
    elif refit is not None:
        params = refit_params(params, refit, X.columns)
    _check_gradients(gradients, warm_start, refit)
    if params.validate_from and (validation is not None or params.holdout):
        raise InvalidArgument("`validate_from` excludes both `holdout` and a `validation` table")
    if validation is None and not params.holdout and not params.validate_from:
        if params.early_stopping_rounds:
            raise InvalidArgument(
                "early_stopping_rounds: needs a validation table or a holdout, or `validate_from`; "
                "0 turns it off"
            )
        if parent is not None:
            warn_of_lapsed_cut_off(given, parent, _CALLER_OF_FIT)

    reading = X.attrs.get(READING_ATTRIBUTE, parent.reading if parent else {})
    out_of_time = None
    if params.validate_from:
        out_of_time = cut_by_time(X, params.validate_from, reading, parent)
        if warm_start is not None:
            require_no_feature(out_of_time, warm_start)
        (X, y, weight), validation = out_of_time.sides(X, y, weight)
    reading = with_time_columns(reading, given, parent, out_of_time)

    id_columns = id_names(X.index)
    check_match_by(X.index, params.match_by)

    known_columns = parent.share.columns if parent else ()
    own_names = [*X.columns, *(column.name for column in known_columns if warm_start)]
    newly_given = given if resumed is None else Params()
    own_rules, host_choices = split_choices(
        params, newly_given, parent, own_names, hosts, keeps_trees=warm_start is not None
    )
    rules = ignoring_time_columns(ignoring_offset(X, own_rules), X, reading)
    columns = choose_columns(X, rules, known_columns, afresh=warm_start is None)
    splits = warm_start.share.splits if warm_start else []
    warn_of_named_totals(X.index)  # first, as such a row may be why the table is refused
    offsets = read_offsets(X, params)
    whole = read_labelled(
        columns, X, y, weight, splits=splits, lazily=True, training=True, offsets=offsets
    )
    whole = _reviewed(X, whole, params)
    if params.objective is None:
        params = params.model_copy(update={"objective": infer_objective(whole.labels)})
    check_offset_settings(params)
    check_display(params, columns)

    customer = 0
    validation_frame = None
    ids_in_both = 0
    if validation is not None or params.holdout:
        part_names = list(map(str, X.index.names))
        customer = customer_part(whole.ids, part_names, params.holdout_by, params.match_by)
    if validation is not None:
        require_same_layout(validation[0].index, id_columns, params.match_by, "the validation rows")
        tables = [whole, _read_validation(whole, validation, splits, params)]
        validation_frame = validation[0]
        if out_of_time is None:  # which expects such people, and counts them in the summary
            ids_in_both = _count_people_in_both(tables, id_columns, params.match_by)
    elif params.holdout:
        # A resumed job must make the split that its first attempt made.
        has_classes = resumed.start_round > 0 if resumed else warm_start is not None
        is_held_out = _held_out_rows(whole, params, customer, keep_classes=not has_classes)
        tables = _split_off(whole, is_held_out)
        if parent is not None:
            validation_frame = X.take(np.flatnonzero(is_held_out))
    else:
        tables = [whole]

    _check_labels_and_metrics(tables, params, warm_start, resuming=resumed is not None)
    if warm_start is None:
        warn_of_offsets(tables[0], params)
    return Plan(
        params=params,
        tables=tables,
        parent=parent,
        keeps_trees=warm_start is not None,
        gradients=gradients,
        model_id=parent.model_id if parent else random_id(),
        id_columns=id_columns,
        customer_part=customer,
        label_column=_series_name(y),
        weight_column=_series_name(weight),
        reading=reading,
        host_choices=host_choices,
        out_of_time=out_of_time,
        validation_frame=validation_frame,
        ids_in_both=ids_in_both,
    )


def _check_arguments(
    X: Frame,
    params: Params | None,
    validation: Validation | None,
    warm_start: Model | None,
    refit: Model | None,
) -> None:
    """Refuse arguments of the wrong type, and those that exclude each other."""
    require_frame(X)
    if not isinstance(params, Params | None):
        raise InvalidArgument("params: should be a Params")
    if validation is not None:
        check_validation(validation)
        if params is not None and params.holdout:
            raise InvalidArgument("give either a validation table or a holdout, not both")
    for name, model in (("warm_start", warm_start), ("refit", refit)):
        if model and not isinstance(model, Model):
            raise InvalidArgument(f"{name}: should be a Model, as `fit` or `load` returns it")
    if warm_start and refit:
        raise InvalidArgument("give either `warm_start` or `refit`, not both")


def check_validation(validation: Validation) -> None:
    """Refuse anything but a table with its labels, and perhaps its weights."""
    if not isinstance(validation, tuple | list) or len(validation) not in (2, 3):
        raise InvalidArgument("validation: should be (X, y) or (X, y, weight)")
    require_frame(validation[0])


def _check_same_job(
    resumed: Checkpoint,
    warm_start: Model | None,
    refit: Model | None,
    gradients: GradientFunction | None,
) -> None:
    """Refuse to resume with a parent or with gradients that the broken job did not have."""
    if gradients is not None and not resumed.model.custom_gradients:
        raise InvalidArgument("a resumed job keeps its settings, and it had no `gradients`")
    for name, parent in (("warm_start", warm_start), ("refit", refit)):
        if parent is None:
            continue
        if name not in resumed.flags:
            raise InvalidArgument(f"a resumed job keeps its settings, and it had no `{name}`")
        if parent.version_id != resumed.model.parent_id:
            raise InvalidArgument(f"{name}: the job that broke started from another version")


def _check_gradients(
    gradients: GradientFunction | None, warm_start: Model | None, refit: Model | None
) -> None:
    """Catch a user's own gradient function that was forgotten, since no model can store it."""
    if gradients is not None:
        return
    if warm_start and warm_start.custom_gradients:
        raise InvalidArgument("this model was trained with its own gradients; give them again")
    if refit and refit.custom_gradients:
        message = "the model had its own gradients, and this refit has not"
        warnings.warn(message, stacklevel=_CALLER_OF_FIT)


def _reviewed(X: Frame, whole: LabelledTable, params: Params) -> LabelledTable:
    """Warn of what would make a bad model. A table on disk is returned to warn as it is read."""
    warn_of_small_weights(whole.weight, params.min_child_weight)
    review = TableReview(X, params.categorical, params.bins)
    review.add_labels(whole.labels, params.objective, whole.table.offsets)
    return replace(whole, table=review.attached_to(whole.table))


def _read_validation(
    training: LabelledTable, validation: Validation, splits: Sequence[Split], params: Params
) -> LabelledTable:
    """Read a validation table as the training table's columns."""
    warn_of_named_totals(validation[0].index)
    offsets = read_offsets(validation[0], params)
    return read_labelled(training.table.columns, *validation, splits=splits, offsets=offsets)


def _count_people_in_both(
    tables: Sequence[LabelledTable], id_columns: Sequence[str], match_by: Sequence[str]
) -> int:
    """Count a validation table's people who are in the training table too, and warn of any."""
    training, held = (ids_to_match(table.ids, id_columns, match_by) for table in tables)
    in_both = len(set(training.keys.tolist()).intersection(held.keys.tolist()))
    if in_both:
        what = "people" if match_by else "ids"
        warnings.warn(
            f"{in_both:,} {what} are in both the training and the validation table, "
            "which may flatter the validation metrics",
            stacklevel=_CALLER_OF_FIT,
        )
    return in_both


def _held_out_rows(
    whole: LabelledTable, params: Params, customer: int, *, keep_classes: bool
) -> Bits:
    """Return whether each row is in the holdout.

    With `keep_classes`, every class keeps rows to train on. A warm start has no need of that.
    """
    is_held_out = held_out(whole.ids, customer, params.holdout, params.seed)
    if keep_classes:
        is_held_out = keeping_every_class(whole, is_held_out, customer, params)
    return is_held_out


def _split_off(whole: LabelledTable, is_held_out: Bits) -> list[LabelledTable]:
    """Return the rows to train on, and the held-out rows."""
    held = whole.only(is_held_out)
    in_memory = replace(held, table=held.table.loaded())  # every round walks it
    return [whole.only(~is_held_out), in_memory]


def _check_labels_and_metrics(
    tables: Sequence[LabelledTable], params: Params, warm_start: Model | None, *, resuming: bool
) -> None:
    """Refuse labels, class weights and metrics that do not suit the objective."""
    training = tables[0]
    classes = warm_start.classes if warm_start else choose_classes(training.labels, params)
    if not resuming:  # a checkpoint has the classes of the matched rows, which may be fewer
        targets = [as_targets(table.labels, params, classes) for table in tables]
        class_weights(params, classes, targets[0], training.weight)
    suitable = make_objective(params, len(classes)).metrics
    if not set(params.metrics) <= set(suitable):
        raise InvalidArgument(
            f"metrics: the {params.objective} objective has {quote_first(suitable)}"
        )


def _series_name(values: object) -> str | None:
    """Return the name of a pandas Series as text, or None for anything that has no name."""
    name = getattr(values, "name", None)
    return None if name is None else str(name)
