"""Online scoring: one version of a model, kept ready to score a few rows at a time.

This runs at the guest. There is no job and no matching: the hosts are sent the rows' ids. How they
then take part is up to the model's protocol, whose `RowScorer` gives the scores.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hetero_boost.arrays import Floats
from hetero_boost.data.table import as_float32
from hetero_boost.data.unicode_form import columns_read_as_spelt, composed
from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.hosts import require_hosts
from hetero_boost.guest.lookup import LookupHost
from hetero_boost.model import Model
from hetero_boost.model.explain import NO_REASON, Explanation
from hetero_boost.model.own import own_model
from hetero_boost.model.scores import Prediction, predict_outputs
from hetero_boost.params import PredictSettings
from hetero_boost.protocols.guest_half import guest_half
from hetero_boost.tree.split_table import Cells, SplitTable
from hetero_transfer.errors import PeerUnavailable

Cell = float | str | None  # a number or a date in days; a category; missing
JsonRow = dict[str, Any]


class OnlineScorer:
    """Scores rows by their ids and the guest's cells. Several threads may use it at once.

    Attributes:
        refusals: Why the model cannot give `explain` or `leaves`, by that name, if it cannot.
    """

    def __init__(
        self, model: Model, hosts: Mapping[str, LookupHost], *, average: bool, fallback: bool
    ) -> None:
        """Prepare a model. `hosts` must name every host that owns one of its splits.

        With `average`, a row that some host does not know gets an average over the hosts'
        branches. With `fallback`, all rows get one while a host is unavailable.
        """
        self.model = model
        self._fallback = fallback
        self._codes = SplitTable(model.share.columns, model.share.splits).codes
        self._read_as_spelt = columns_read_as_spelt(model.share.columns, model.share.splits)
        require_hosts([host.name for host in model.owners(model.rounds)], hosts)
        protocol = guest_half(model.params.protocol)
        self._row_scorer = protocol.row_scorer(model, hosts, average=average, fallback=fallback)
        self.refusals: dict[str, str] = {}
        extras = {"explain": PredictSettings(explain=True), "leaves": PredictSettings(leaves=True)}
        for name, settings in extras.items():
            try:
                protocol.check_prediction(settings)
            except InvalidArgument as refusal:
                self.refusals[name] = str(refusal)

    def prepare_hosts(self) -> None:
        """Look up no ids, which makes the hosts load their shares, or refuse."""
        self._row_scorer.prepare_hosts()

    def score(
        self,
        ids: Sequence[bytes],
        rows: Sequence[Sequence[Cell]],
        *,
        explain: bool,
        offsets: Floats | None = None,
    ) -> list[JsonRow]:
        """Return each row's scores, under the names of a batch's columns, and with its reasons.

        `ids` are encoded. A row has a cell for each column of the guest's share, retired or not.
        A model with an offset needs the rows' `offsets`.
        """
        if explain and "explain" in self.refusals:
            raise InvalidArgument(self.refusals["explain"])
        json_rows = []
        for scored in self._row_scorer.score(ids, self._code_cells(rows), offsets, explain=explain):
            for row in _as_json_rows(self.model, scored.prediction):
                if self._fallback:
                    row["fallback"] = scored.is_fallback
                json_rows.append(row)
        return json_rows

    def _code_cells(self, rows: Sequence[Sequence[Cell]]) -> Cells:
        """Return the rows' cells as [column, row], with each category as its code."""
        codes_of_columns = self._codes

        def code(column: int, cell: Cell) -> float | None:
            if not isinstance(cell, str):
                return cell
            category = cell if column in self._read_as_spelt else composed(cell)
            return codes_of_columns[column].get(category)

        coded = [[code(column, cell) for column, cell in enumerate(row)] for row in rows]
        return as_float32(np.array(coded, np.float64)).T  # None becomes NaN


class OnlineScorerWithOwn(OnlineScorer):
    """An `OnlineScorer` that gives the rows which a host lacks to the version's own model."""

    def __init__(self, model: Model, hosts: Mapping[str, LookupHost], *, fallback: bool) -> None:
        """With `fallback`, the own model scores all rows while a host is unavailable."""
        self._own = OnlineScorer(own_model(model), {}, average=False, fallback=False)
        self._falls_back_on_own = fallback
        super().__init__(model, hosts, average=False, fallback=False)

    def score(
        self,
        ids: Sequence[bytes],
        rows: Sequence[Sequence[Cell]],
        *,
        explain: bool,
        offsets: Floats | None = None,
    ) -> list[JsonRow]:
        host_is_down = False
        try:
            json_rows = super().score(ids, rows, explain=explain, offsets=offsets)
        except PeerUnavailable:
            if not self._falls_back_on_own:
                raise
            host_is_down = True
            no_scores = np.full((len(ids), self.model.booster_dim), np.nan)
            json_rows = _as_json_rows(self.model, Prediction(np.empty(0, np.intp), no_scores))

        unmatched = [place for place, row in enumerate(json_rows) if not row["matched"]]
        if unmatched:
            own_rows = self._own.score(
                [ids[place] for place in unmatched],
                [rows[place] for place in unmatched],
                explain=explain,
                offsets=None if offsets is None else offsets[unmatched],
            )
            for place, own_row in zip(unmatched, own_rows, strict=True):
                json_rows[place] |= own_row | {"matched": False}
        for row in json_rows:
            row["own_model"] = not row["matched"]
            if self._falls_back_on_own:
                row["fallback"] = host_is_down
        return json_rows


def _as_json_rows(model: Model, prediction: Prediction) -> list[JsonRow]:
    """Return a dict of plain values for each row. A row with no score has None in their place."""
    outputs = predict_outputs(model, prediction.scores)
    predictions: list[Any] = outputs.predictions.tolist()
    probabilities = {name: values.tolist() for name, values in outputs.probabilities.items()}
    matched = set(prediction.rows.tolist())

    json_rows = []
    for row, has_score in enumerate(outputs.scored.tolist()):
        fields: JsonRow = {"prediction": predictions[row]}
        if model.classes and has_score:
            fields["prediction"] = model.classes[predictions[row]]
        for name, values in probabilities.items():
            fields[name] = values[row]
        if prediction.explanation is not None:
            fields["reasons"] = _reasons(prediction.explanation, row)
        if not has_score:
            fields = dict.fromkeys(fields)
        fields["matched"] = row in matched
        if model.is_sealed:  # only its scores are capped for each id
            fields["withheld"] = row in matched and not has_score
        fields["version"] = model.version
        json_rows.append(fields)
    return json_rows


def _reasons(explanation: Explanation, row: int) -> list[dict[str, Any]]:
    """Return one row's top reasons, strongest first."""
    return [
        {
            "column": explanation.columns[column].name,
            "text": explanation.columns[column].reason,
            "contribution": float(explanation.contributions[row, column]),
        }
        for column in explanation.reasons[row].tolist()
        if column != NO_REASON
    ]
