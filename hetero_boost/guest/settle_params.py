"""The guest works out a job's settings, from those given and those of the parent model.

A refit trains a model's next version from no trees, whereas a warm start keeps the trees.
"""

from collections.abc import Collection, Iterable
from typing import Any

from hetero_boost.data.columns import loose_name
from hetero_boost.data.labels import label_key
from hetero_boost.errors import InvalidArgument, quote_first
from hetero_boost.model import Model
from hetero_boost.params import MAX_ROUNDS, Params
from hetero_boost.protocols import SEALED


def warm_start_params(given: Params, parent: Model, column_names: Iterable[object]) -> Params:
    """Return the settings of a warm start: those given, and the parent's for the rest."""
    other_objective = given.objective not in (None, parent.params.objective)
    if other_objective or _changes_positive_label(given, parent):
        raise InvalidArgument("a warm start keeps the objective and the positive label; refit")
    given = _with_earlier_choices(given, parent, column_names, keeps_trees=True)
    params = _inherit(given, parent.params)
    if list(map(loose_name, params.match_by)) != list(map(loose_name, parent.params.match_by)):
        raise InvalidArgument(
            "match_by: a warm start keeps it, since the earlier rounds were matched that way; "
            "change it with `refit`"
        )
    if loose_name(params.offset or "") != loose_name(parent.params.offset or ""):
        raise InvalidArgument("offset: a warm start cannot add, drop or rename it; use `refit`")
    params = params.model_copy(update={"offset": parent.params.offset})  # as the parent spells it
    if (params.protocol == SEALED) != parent.is_sealed:
        raise InvalidArgument(
            "protocol: a model is sealed from its first round to its last, or not at all; "
            "change that with `refit`"
        )
    if parent.is_sealed and params.huber_delta != parent.params.huber_delta:
        raise InvalidArgument("huber_delta: a sealed model keeps it; change it with `refit`")
    if parent.rounds + params.rounds > MAX_ROUNDS:
        raise InvalidArgument(f"rounds: a model has at most {MAX_ROUNDS:,}")
    return params


def refit_params(given: Params, parent: Model, column_names: Collection[object]) -> Params:
    """Return the settings of a refit: those given, and those of the parent's that still apply.

    A refit starts again at the parent's size. It may drop columns, or change the objective.
    """
    old = parent.params
    present = {str(name).casefold() for name in column_names}
    if given.offset is not None:  # the rules for that column end when it becomes the offset
        present.discard(given.offset.casefold())

    def still_applies(setting: str, name: str) -> bool:
        return name.casefold() in present or name in parent.host_choices(setting)

    monotone = old.monotone.items()
    changes: dict[str, Any] = {
        "rounds": max(parent.rounds, old.rounds),
        "ignore": tuple(name for name in old.ignore if still_applies("ignore", name)),
        "categorical": tuple(name for name in old.categorical if name.casefold() in present),
        "monotone": {name: way for name, way in monotone if still_applies("monotone", name)},
    }
    if given.objective not in (None, old.objective):
        changes |= {"positive": None, "metrics": (), "class_weight": {}, "points": None}
    if given.protocol == SEALED:  # which has neither setting
        changes |= {"hide_partitions": False, "share_metrics": False}
    inherited = parent.model_copy(update={"params": old.model_copy(update=changes)})
    given = _with_earlier_choices(given, inherited, column_names, keeps_trees=False)
    return _inherit(given, inherited.params)


def resumed_params(given: Params, broken: Model, column_names: Iterable[object]) -> Params:
    """Return the settings that a broken job had. Refuse any given one that differs from them."""
    planned = broken.params
    completed = _with_earlier_choices(given, broken, column_names, keeps_trees=True)
    values = completed.model_dump(exclude_unset=True, exclude_none=True)
    values |= given.model_dump(include={"offset"}, exclude_unset=True)  # None asks for no offset
    if set(completed.ignore) == set(planned.ignore):  # in any order
        values.pop("ignore", None)
    changed = [name for name, value in values.items() if value != getattr(planned, name)]
    if changed:
        raise InvalidArgument(
            f"a resumed job keeps its settings, but {quote_first(changed)} changed; "
            "resume with the earlier settings, or start over without `resume`"
        )
    return planned


def _with_earlier_choices(
    given: Params, parent: Model, own_names: Iterable[object], *, keeps_trees: bool
) -> Params:
    """Add to the `ignore` and `monotone` that are given the parent's entries that they leave alone.

    Entries for the guest's columns replace the parent's for those, and entries for hosts' columns
    likewise. An empty setting replaces both kinds. A job that `keeps_trees` keeps the entries for
    hosts' columns. It cannot bring an ignored column back either, so it only adds to `ignore`.
    Reason texts only add to the parent's, unless the setting is empty.
    """
    own = {loose_name(str(name)) for name in own_names}
    changes: dict[str, Any] = {}
    if given.reason_text:
        changes["reason_text"] = parent.params.reason_text | given.reason_text
    for setting in given.model_fields_set & {"ignore", "monotone"}:
        entries = getattr(given, setting)
        earlier = getattr(parent.params, setting)
        of_hosts = parent.host_choices(setting)
        are_own = [
            name not in of_hosts and (loose_name(name) in own or name in earlier)
            for name in entries
        ]
        only_adds = keeps_trees and setting == "ignore"
        replaces_own = not entries or (any(are_own) and not only_adds)
        replaces_hosts = not keeps_trees and not (entries and all(are_own))
        kept = [
            name
            for name in earlier
            if name not in entries and not (replaces_hosts if name in of_hosts else replaces_own)
        ]
        if setting == "ignore":
            changes[setting] = (*kept, *entries)
        else:
            changes[setting] = {name: earlier[name] for name in kept} | entries
    return given.model_copy(update=changes)


def _inherit(given: Params, stored: Params) -> Params:
    """Fill in what was not given from `stored`. An objective given as None counts as not given.

    The cut-off of `validate_from` is never inherited: it would send every newer row to validation.
    One that is given replaces an inherited holdout.
    """
    lapsed: dict[str, Any] = {"validate_from": None}
    if given.validate_from:
        lapsed["holdout"] = 0.0
    params = given.over(stored.model_copy(update=lapsed))
    if params.objective is None:
        return params.model_copy(update={"objective": stored.objective})
    return params


def _changes_positive_label(given: Params, parent: Model) -> bool:
    """Say whether `positive` is given, and is not the second of the parent's two classes."""
    if given.positive is None:
        return False
    if len(parent.classes) != 2:
        return True
    return label_key(given.positive) != label_key(parent.classes[1])
