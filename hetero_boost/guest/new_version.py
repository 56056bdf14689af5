"""The guest makes the version that a job starts from, once it knows the matched rows.

A fingerprint is a keyed hash of a host's table, which shows whether the table has changed. Bands
are the deciles of a raw score in training, against which drift is measured.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hetero_boost.data.categories import with_categories
from hetero_boost.data.labels import as_targets, choose_classes
from hetero_boost.evaluation.targets import LabelCoding, Targets, class_weights
from hetero_boost.guest.plan import Plan
from hetero_boost.metrics import bands
from hetero_boost.model import Model
from hetero_boost.model.model import model_format, record_hosts
from hetero_boost.model.summary import Provenance
from hetero_boost.protocols.guest_half import GuestHalf, MatchedTable
from hetero_boost.share import Share


def new_version(
    plan: Plan,
    protocol: GuestHalf[Any],
    matched: MatchedTable,
    version_id: str,
    fingerprints: Mapping[str, str],
) -> Model:
    """Return the next version before its first new round.

    A warm start has its parent's classes, start scores and trees. Any other job has no trees, and
    takes its classes and start scores from the matched rows. `fingerprints` has an entry for each
    host that takes part.
    """
    parent = plan.parent
    kept = parent if plan.keeps_trees else None
    coding = _label_coding(plan, matched, kept)
    columns = with_categories(matched.table)
    if kept is not None:
        start_scores = kept.start_scores
        score_unit = kept.score_unit
        share = kept.share.with_columns(columns)
        start_bands = kept.bands
    else:
        targets = Targets(coding, plan.tables[0], matched.rows)
        start_scores = targets.objective.start(targets.y, targets.weight).tolist()
        if targets.offsets is not None:  # they replace the intercept, as in XGBoost
            start_scores = [0.0]
        score_unit = protocol.score_unit(plan.params, targets, start_scores)
        share = Share(columns=columns, splits=[], sealed=None if score_unit is None else [])
        start_bands = bands(np.array([start_scores]))
    own = _own_model_to_build_on(kept, has_hosts=bool(fingerprints))
    return Model(
        format=model_format(plan.params, share, own),
        model_id=plan.model_id,
        version_id=version_id,
        version=parent.version + 1 if parent else 1,
        parent_id=parent.version_id if parent else None,
        params=plan.params,
        custom_gradients=plan.gradients is not None,
        id_columns=plan.id_columns,
        label_column=plan.label_column,
        weight_column=plan.weight_column,
        reading=plan.reading,
        classes=coding.classes,
        class_weights=coding.class_weights,
        start_scores=start_scores,
        hosts=record_hosts(kept.hosts if kept else [], version_id, fingerprints),
        share=share,
        score_unit=score_unit,
        trees=kept.trees if kept else [],
        origins=kept.origins if kept else [],
        bands=start_bands,
        training=None,
        provenance=Provenance(),
        own=own,
        profile=kept.profile.without_retired(share.columns) if kept and kept.profile else None,
    )


def _own_model_to_build_on(kept: Model | None, *, has_hosts: bool) -> Model | None:
    """Return the model of the guest's columns alone that a warm start adds rounds to, if any.

    It stays in the checkpoint, as it is, until the joint rounds are trained.
    """
    if kept is None:
        return None
    if has_hosts and not kept.hosts:  # the first hosts join a model that the guest trained alone
        return kept.model_copy(
            update={"training": None, "provenance": Provenance(), "profile": None}
        )
    return kept.own


def _label_coding(plan: Plan, matched: MatchedTable, kept: Model | None) -> LabelCoding:
    """Choose the version's classes, and weigh them on the matched rows."""
    training = plan.tables[0]
    labels = training.labels.take(matched.rows)
    classes = kept.classes if kept else choose_classes(labels, plan.params)
    y = as_targets(labels, plan.params, classes)
    weights = class_weights(plan.params, classes, y, training.weight[matched.rows])
    return LabelCoding(plan.params, classes, weights)
