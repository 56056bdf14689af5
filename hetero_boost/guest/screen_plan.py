"""The guest reads and checks its tables for screening, before it contacts any host."""

from collections.abc import Collection
from dataclasses import dataclass

from numpy.typing import ArrayLike

from hetero_boost.data.columns import choose_columns, find_columns
from hetero_boost.data.ids import Ids, read_ids
from hetero_boost.data.labelled import LabelledTable, read_labelled
from hetero_boost.data.labels import Label, as_targets, choose_classes, infer_objective
from hetero_boost.data.lazy_frame import Frame, require_frame
from hetero_boost.data.offsets import ignoring_offset
from hetero_boost.data.people import columns_to_match, id_names, ids_to_match
from hetero_boost.data.table import Table, read_columns
from hetero_boost.doubts.totals import warn_of_named_totals
from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.column_names import ColumnChoice, split_choices
from hetero_boost.guest.out_of_time import cut_by_time, ignoring_time_columns, with_time_columns
from hetero_boost.guest.plan import READING_ATTRIBUTE
from hetero_boost.params import Params
from hetero_boost.tree.rebinning import MAX_COMPARED_BINS

DEFAULT_BINS = 10  # deciles, as scorecards have them


@dataclass(frozen=True)
class ScreenPlan:
    """A screening that has been checked as far as the guest can check it alone.

    Attributes:
        params: Complete, with the objective and the bins.
        classes: Those of all the guest's rows. Amounts have none.
        later: The guest's rows of a second period, if there is one.
        people: For each period, the ids that are matched with the hosts'.
        match_columns: The id columns that those are made of.
        ignored: The entries of `ignore` that are about hosts' columns.
    """

    params: Params
    labelled: LabelledTable
    classes: list[Label]
    later: Table | None
    people: list[Ids]
    match_columns: list[str]
    ignored: list[ColumnChoice]

    @property
    def is_binary(self) -> bool:
        return self.params.objective == "binary"


def make_screen_plan(
    X: Frame,
    y: ArrayLike,
    params: Params | None,
    weight: ArrayLike | None,
    compare: Frame | None,
    hosts: Collection[str],
) -> ScreenPlan:
    """Check the arguments of `Guest.screen`, settle the job's settings, and read its tables."""
    require_frame(X)
    if compare is not None:
        require_frame(compare)
    if not isinstance(params, Params | None):
        raise InvalidArgument("params: should be a Params")
    params = (params or Params()).over(Params(bins=DEFAULT_BINS))
    params = params.model_copy(update={"hide_partitions": False})  # a root parts no rows
    if compare is not None and params.bins > MAX_COMPARED_BINS:
        raise InvalidArgument(f"bins: at most {MAX_COMPARED_BINS} to compare two periods")

    reading = X.attrs.get(READING_ATTRIBUTE, {})
    if params.validate_from:  # columns must not be chosen by the rows that are to test the model
        out_of_time = cut_by_time(X, params.validate_from, reading, parent=None)
        (X, y, weight), _ = out_of_time.sides(X, y, weight)
        reading = with_time_columns(reading, params, None, out_of_time)

    id_columns = id_names(X.index)
    match_columns = columns_to_match(id_columns, params.match_by)
    own_rules, choices = split_choices(params, params, None, X.columns, hosts)
    columns = choose_columns(X, ignoring_time_columns(ignoring_offset(X, own_rules), X, reading))
    warn_of_named_totals(X.index)
    labelled = read_labelled(columns, X, y, weight, lazily=True, training=True)
    if params.objective is None:
        params = params.model_copy(update={"objective": infer_objective(labelled.labels)})
    classes = choose_classes(labelled.labels, params)
    as_targets(labelled.labels, params, classes)  # refuses labels that do not suit the objective

    people = [ids_to_match(labelled.ids, id_columns, params.match_by)]
    later = None
    if compare is not None:
        warn_of_named_totals(compare.index)
        later_names = id_names(compare.index) or id_columns
        people.append(ids_to_match(read_ids(compare.index), later_names, params.match_by))
        find_columns(compare.columns, [column.name for column in columns], "to compare")
        later = read_columns(compare, columns, lazily=True)
    ignored = [choice for choice in choices if choice.setting == "ignore"]
    return ScreenPlan(params, labelled, classes, later, people, match_columns, ignored)
