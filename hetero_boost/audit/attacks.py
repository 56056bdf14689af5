"""Both attacks, between the guest and each host. The auditor runs them in the parties' places.

The true labels, the true bins and the baselines do not depend on the mode or on a defence. So the
attacks are set up once for an audit, and then run on each trial's views.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hetero_boost.arrays import Floats, Rows
from hetero_boost.audit.infer_labels import LabelAttack, LabelLeak
from hetero_boost.audit.recover_cells import CellAttack, CellLeak
from hetero_boost.audit.trial import Parties, Trial
from hetero_boost.evaluation.targets import LabelCoding, Targets
from hetero_boost.model import Model
from hetero_boost.wire import variables


@dataclass(frozen=True)
class Leaks:
    """What the guest and one host can work out about each other."""

    labels: LabelLeak  # by the host
    training_cells: CellLeak  # by the guest, as is the next
    scored_cells: Floats  # [held-out row]: the fraction of its cells that are right


class Attacks:
    """The attacks of one audit.

    Attributes:
        baselines: By host, what the guest and that host get with only their own data.
    """

    def __init__(self, parties: Parties, trial: Trial) -> None:
        """Set up the truth. Any trial will do: it gives the classes and the hosts' columns."""
        classes = true_classes(parties, trial.model, variables.MAIN)
        self._on_labels: dict[str, LabelAttack] = {}
        self._on_cells: dict[str, CellAttack] = {}
        self.baselines: dict[str, Leaks] = {}
        for name in parties.hosts:
            training, held_out = parties.host_tables(name, trial.host_columns[name])
            on_labels = LabelAttack(training, classes)
            on_cells = CellAttack(training, held_out, parties.plan.params.bins)
            self._on_labels[name] = on_labels
            self._on_cells[name] = on_cells
            self.baselines[name] = Leaks(
                on_labels.baseline, on_cells.baseline, on_cells.scored_baseline
            )

    def run(self, trial: Trial) -> Mapping[str, Leaks]:
        """Return by host what the views of a trial give away."""
        leaks = {}
        for name, views in trial.views.items():
            on_cells = self._on_cells[name]
            leaks[name] = Leaks(
                self._on_labels[name].run(views.partitions),
                on_cells.on_training_rows(views.sums, views.training_bins, trial.noise),
                on_cells.on_scored_rows(views.sums, views.held_out_bins),
            )
        return leaks


def true_classes(parties: Parties, model: Model, table_number: int) -> Rows:
    """Return the class of a table's matched rows. Amounts make two: above the median, or not."""
    matched = parties.training if table_number == variables.MAIN else parties.held_out
    labels = Targets(LabelCoding.of(model), parties.plan.tables[table_number], matched.guest).y
    if model.classes:
        return labels.astype(np.intp)
    return np.where(labels > np.median(labels), 1, 0)
