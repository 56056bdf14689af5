"""The guest adds sealed rounds to a model, together with its host."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from hetero_boost.arrays import Rows
from hetero_boost.errors import InvalidArgument
from hetero_boost.evaluation.round_metrics import RoundMetrics
from hetero_boost.model import Model
from hetero_boost.protocols.guest_half import JoinedHosts, NewRound, TrainingGoal
from hetero_boost.protocols.sealed import sizes
from hetero_boost.protocols.sealed.candidates import OrderedLabels, make_candidates
from hetero_boost.protocols.sealed.fixed_point import encode_scores
from hetero_boost.protocols.sealed.grower import SampledColumns
from hetero_boost.protocols.sealed.guest.gradient_curves import GradientCurves
from hetero_boost.protocols.sealed.guest.label_range import check_label_range
from hetero_boost.protocols.sealed.guest.loss_meter import LossMeter
from hetero_boost.protocols.sealed.guest.margins import margin_offsets
from hetero_boost.protocols.sealed.guest.offset_range import check_offset_range
from hetero_boost.protocols.sealed.guest.scorer import SealedScorer
from hetero_boost.protocols.sealed.guest.squared_terms import SquaredInputs
from hetero_boost.protocols.sealed.loss import measured_training_rows
from hetero_boost.protocols.sealed.trainer import Setup, Trainer, TreeInputs
from hetero_boost.protocols.secureboost.guest.sampling import sampled_row_count
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import SealedColumns, SealedSetup, SealedTerms
from hetero_crypto.lattice import arithmetic
from hetero_crypto.numbers import Malformed
from hetero_transfer.arrays import write_bits


class SealedBooster:
    """The guest's `Booster` for the sealed protocol. It brings the labels to each tree."""

    def __init__(
        self, hosts: JoinedHosts, model: Model, scorers: Sequence[SealedScorer], goal: TrainingGoal
    ) -> None:
        """Agree on the terms with the host, and exchange the hints for both parties' columns."""
        [self._channel] = hosts.channels.values()
        params = model.params
        self._params = params
        training = scorers[variables.MAIN]
        targets = goal.targets[variables.MAIN]
        check_offset_range(model, goal.targets)
        check_label_range(model, targets)
        self._row_count = len(targets.y)
        self._offsets = encode_scores(margin_offsets(model, targets))
        self._labels: SquaredInputs | GradientCurves
        if params.objective == "squared":
            self._labels = SquaredInputs(model, targets)
        else:
            self._labels = GradientCurves(model, targets)

        self._own_columns = len(model.share.columns)
        self._terms = self._agree_on_terms()
        measured_rows = [measured_training_rows(self._row_count, self._terms.min_rows), slice(None)]
        self._loss_meters = [
            LossMeter(model, goal.targets[table], scorers[table].shared, measured_rows[table])
            for table in range(self._terms.measured_tables)
            if table < len(scorers)
        ]
        setup = Setup(
            str(params.objective),
            params.depth,
            params.guest_rounds,
            self._terms.columns,
        )
        binned = training.cached_table.bin_columns(params.bins)
        has_order = params.objective != "multiclass"
        ordered = OrderedLabels(targets.y, targets.weight) if has_order else None
        own = make_candidates(binned, params.bins, ordered)
        self._trainer = Trainer(training.shared, setup, own, self._labels.rules)

    def least_rounds(self, start_round: int) -> int:
        """Return the host's `min_rounds`, after any rounds of the guest's alone."""
        if self._terms.min_rounds == 0:
            return 0
        return max(0, self._params.guest_rounds - start_round) + self._terms.min_rounds

    def add_round(self, round: int) -> NewRound:
        start_tree = partial(self._start_tree, round)
        try:
            sealed, splits = self._trainer.add_round(self._offsets, start_tree)
        except Malformed as error:  # the host's share of a winner
            raise self._channel.broke(str(error)) from None
        return NewRound(trees=[], splits=splits, sealed=sealed)

    def measure(self) -> RoundMetrics:
        """Return the losses that the host lets us see. All else stays shared."""
        losses = [meter.measure() for meter in self._loss_meters]
        validation = {"loss": losses[variables.VALIDATION]} if len(losses) > 1 else {}
        training = losses[variables.MAIN] if losses else None
        return RoundMetrics(loss=training, train={}, validation=validation, bands=[])

    def job_facts(self) -> dict[str, Any]:
        return {"key_bits": None, "backend": arithmetic.chosen().name}

    def host_facts(self, host: str) -> dict[str, Any]:
        return {"columns": self._terms.columns, "noise": 0.0}

    def _agree_on_terms(self) -> SealedTerms:
        """Tell the host what it needs to know of our table, and hear of its own and its policy."""
        params = self._params
        problem = sizes.rows_problem(self._row_count, params.depth)
        problem = problem or sizes.columns_problem(self._own_columns, params.bins)
        if problem is not None:
            raise InvalidArgument(problem)
        setup = SealedSetup(
            objective=str(params.objective),
            columns=self._own_columns,
            sampled_rows=sampled_row_count(params, self._row_count),
        )
        channel = self._channel
        channel.send(variables.SEALED_SETUP, setup)
        terms = channel.receive(variables.SEALED_TERMS)
        fits = sizes.columns_problem(terms.columns, params.bins) is None
        channel.require(fits and terms.measured_tables <= 2, "its terms are out of range")
        return terms

    def _start_tree(self, round: int, class_index: int) -> TreeInputs:
        """Draw a tree's sample, and tell the host its columns. The host is not told its rows."""
        params = self._params
        sampled_rows = np.ones(self._row_count, bool)
        if params.row_sample < 1:
            kept = sampled_row_count(params, self._row_count)
            # Not from `seed`, which the host could guess and then check against the columns.
            sampled_rows = np.random.default_rng().permutation(self._row_count) < kept

        # Each party's columns are sampled apart, so the host has a part in every joint round.
        generator = np.random.default_rng([params.seed, round, class_index])
        ours = self._sample_columns(generator, self._own_columns)
        theirs = self._sample_columns(generator, self._terms.columns)
        if round < params.guest_rounds:
            theirs = theirs[:0]
        message = SealedColumns(
            guest=write_bits(np.isin(np.arange(self._own_columns), ours)),
            host=write_bits(np.isin(np.arange(self._terms.columns), theirs)),
        )
        self._channel.send(variables.SEALED_COLUMNS, message, (round, class_index))
        return self._labels.tree_inputs(class_index, sampled_rows, SampledColumns(ours, theirs))

    def _sample_columns(self, generator: np.random.Generator, columns: int) -> Rows:
        count = max(1, round(self._params.column_sample * columns))
        return np.sort(generator.permutation(columns)[:count])
