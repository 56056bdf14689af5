"""Warns of a job whose rounds have taught the model nothing, and names the likely cause.

It runs at the guest, when training has ended. A tree's cover is the sum of its rows' hessians,
which is what `min_child_weight` and `l2` are compared with.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hetero_boost.arrays import Floats, Rows
from hetero_boost.data.table import Table
from hetero_boost.params import Params

# The relative change in the training loss under which the scores count as constant. The rounds of
# a warm start may rightly add little, and so may those on top of an offset.
_LEAST_CHANGE = 1e-4
_LEAST_CHANGE_IN_WARM_START = 1e-6
_SMALL_WEIGHT = 0.1
_SMALL_LEARNING_RATE = 0.01
_SMALL_SAMPLE = 0.1


@dataclass(frozen=True)
class ClearFigures:
    """What the guest knows of a job's rounds, unless they are sealed.

    A sealed job may show a loss, but that is too coarse to tell whether the scores have moved.
    """

    largest_cover: float  # of a kept tree
    loss_before: float | None
    loss_after: float | None


@dataclass(frozen=True)
class AddedRounds:
    """What a job has added to a model, and what it had to learn from."""

    params: Params
    start_round: int
    rounds: int  # those that are kept
    splits: int  # in those rounds
    clear: ClearFigures | None  # None if they are sealed
    y: Floats  # [matched row]
    weight: Floats  # [matched row]
    own_table: Table  # the guest's
    matched_rows: Rows  # their places in it
    has_hosts: bool
    custom_gradients: bool


def warn_if_nothing_learned(added: AddedRounds) -> None:
    """Warn if no round was kept, no tree has a split, or the scores have hardly moved."""
    if added.rounds == 0:
        finding = "no new round did better in validation, so `early_stopping_rounds` kept none"
    elif added.splits == 0:
        finding = f"no tree has a split; {_why_no_split(added)}"
    elif _scores_are_constant(added):
        finding = f"the trees hardly move the scores; {_why_no_movement(added)}"
    else:
        return
    subject = "the new rounds have" if added.start_round else "the model has"
    warnings.warn(f"{subject} learned nothing: {finding}", stacklevel=2)


def _scores_are_constant(added: AddedRounds) -> bool:
    if added.custom_gradients:  # they may minimise another loss than the one that is measured
        return False
    clear = added.clear
    if clear is None or clear.loss_before is None or clear.loss_after is None:
        return False
    has_head_start = added.start_round > 0 or added.params.offset is not None
    least = _LEAST_CHANGE_IN_WARM_START if has_head_start else _LEAST_CHANGE
    return abs(clear.loss_before - clear.loss_after) < least * abs(clear.loss_before)


def _why_no_split(added: AddedRounds) -> str:
    """Name the cause where it is certain, and else each setting that may be it."""
    params = added.params
    if np.ptp(added.y[added.weight > 0]) == 0:
        return "every row to train on has the same label; check the column of labels"
    hosts_took_part = added.has_hosts and params.guest_rounds < added.start_round + params.rounds
    if not hosts_took_part and not _any_column_varies(added):
        if added.has_hosts:
            return "no column of the guest's varies, and `guest_rounds` leaves the hosts no round"
        return "no column has two different values in the rows to train on; check the table"
    if added.clear is not None and added.clear.largest_cover < 2 * params.min_child_weight:
        cover = added.clear.largest_cover
        return (
            f"the hessians of all rows add up to {cover:.3g}, and `min_child_weight` asks for "
            f"{params.min_child_weight:g} on each side of a split; lower it{_way_to_heavier(added)}"
        )
    constant = "the columns may be constant, or say nothing of the labels"
    suspects = _suspect_settings(added)
    return f"{', or '.join(suspects)}; failing that, {constant}" if suspects else constant


def _way_to_heavier(added: AddedRounds) -> str:
    """Say what else would make the hessians larger, as the end of a sentence."""
    if added.weight.mean() < _SMALL_WEIGHT:
        return f", or scale up the weights, whose mean is {added.weight.mean():.3g}"
    if added.params.offset is not None and added.params.objective != "squared":
        return f", or check that the offset {added.params.offset!r} is on the raw score's scale"
    if added.custom_gradients:
        return ", or check the hessians that `gradients` returns"
    if added.params.objective == "huber":
        return ", or raise `huber_delta` to the size of a typical error"
    if added.params.row_sample < 1:
        return ", or raise `row_sample`"
    return ", or train on more rows"


def _suspect_settings(added: AddedRounds) -> list[str]:
    """Return advice for each setting that may have forbidden every split, the likeliest first."""
    params = added.params
    suspects = []
    if params.min_gain > 0:
        suspects.append(f"lower `min_gain` from {params.min_gain:g}")
    if params.l1 > 0:
        suspects.append(f"lower `l1` from {params.l1:g}")
    if params.l2 > _likely_cover(added):
        suspects.append(f"lower `l2` from {params.l2:g}")
    if any(column.monotone for column in added.own_table.columns):
        suspects.append("check the directions in `monotone`")
    if added.weight.mean() < _SMALL_WEIGHT:
        suspects.append(f"scale up the weights, whose mean is {added.weight.mean():.3g}")
    if added.custom_gradients:
        suspects.append("check what `gradients` returns")
    if params.objective == "huber":
        suspects.append("set `huber_delta` to the size of a typical error")
    if params.row_sample < _SMALL_SAMPLE:
        suspects.append("raise `row_sample`")
    if params.column_sample < 1:
        suspects.append("raise `column_sample`")
    if added.has_hosts and params.guest_rounds > added.start_round:
        suspects.append("lower `guest_rounds`")
    if params.offset is not None:
        suspects.append(f"check whether the offset {params.offset!r} leaves anything to learn")
    if params.min_child_weight > 0:
        suspects.append(f"lower `min_child_weight` from {params.min_child_weight:g}")
    if added.has_hosts and added.clear is not None:  # a sealed job has no such constraints
        suspects.append("ask the hosts about their monotone constraints")
    return suspects


def _why_no_movement(added: AddedRounds) -> str:
    """Name the settings that may have made the leaves too small to matter."""
    params = added.params
    suspects = []
    if params.learning_rate < _SMALL_LEARNING_RATE:
        suspects.append(f"raise `learning_rate` from {params.learning_rate:g}")
    if params.tol > 0:
        suspects.append(f"lower `tol` from {params.tol:g}")
    suspects += _suspect_settings(added)
    return ", or ".join([*suspects, "find columns that say more of the labels"])


def _likely_cover(added: AddedRounds) -> float:
    """Return the largest cover or, where that is sealed, the rows' weight in its place."""
    return float(added.weight.sum()) if added.clear is None else added.clear.largest_cover


def _any_column_varies(added: AddedRounds) -> bool:
    table = added.own_table.take(added.matched_rows)
    return any(pd.Series(values).nunique(dropna=False) > 1 for values in table.values)
