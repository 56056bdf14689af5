"""The attacks that only a sealed trial gets. The auditor runs them in the parties' places.

The sealed protocol shows the parties no sum and no side, so what is left to attack is its result:
each party's half of the model, and the scores.
"""

from dataclasses import dataclass

import numpy as np

from hetero_boost.audit.attacks import true_classes
from hetero_boost.audit.infer_labels import LabelAttack, LabelLeak
from hetero_boost.audit.learn_cells import LearnedCells, LearningAttack
from hetero_boost.audit.sealed_views import ScoreOracle, host_partitions
from hetero_boost.audit.settings import Defences
from hetero_boost.audit.trial import Parties, SealedTrial
from hetero_boost.wire import variables


@dataclass(frozen=True)
class SealedLeaks:
    """What a sealed model and its scores give away. The names are public, as keys of the JSON.

    Attributes:
        labels_outside: The host's guess at the labels of the held-out rows, on which no tree grew.
        labels_outside_baseline: Its guess at those without any job.
        learned_cells: The guest's guess at the host's cells, once it knows some.
    """

    labels_outside: LabelLeak
    labels_outside_baseline: LabelLeak
    learned_cells: LearnedCells


def attack_sealed(parties: Parties, sealed: SealedTrial, defences: Defences) -> SealedLeaks:
    """Run both parties' attacks on a sealed trial."""
    model = sealed.trial.model
    [name] = parties.hosts
    host_training, host_held_out = parties.host_tables(name, sealed.host_share.columns)
    guest_training, guest_held_out = parties.guest_tables()

    oracle = ScoreOracle(model, sealed.host_share)
    held_out_scores = oracle.scores(guest_held_out, host_held_out)
    if guest_held_out.offsets is not None:
        held_out_scores = held_out_scores + guest_held_out.offsets[:, None]
    if not np.allclose(held_out_scores, sealed.opened_scores, rtol=1e-9, atol=0):
        raise AssertionError("the audit's scores are not those that the sealed job opened")

    on_outsiders = LabelAttack(host_held_out, true_classes(parties, model, variables.VALIDATION))
    on_cells = LearningAttack(
        guest_training,
        true_classes(parties, model, variables.MAIN),
        host_training,
        model.params.bins,
        defences.known_ids,
    )
    return SealedLeaks(
        labels_outside=on_outsiders.run(host_partitions(sealed.host_share, host_held_out)),
        labels_outside_baseline=on_outsiders.baseline,
        learned_cells=on_cells.run(model, oracle, defences.max_scorings_per_id),
    )
