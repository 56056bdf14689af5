"""Online scoring: one version of a model, kept ready to score a few rows at a time.

This runs at the guest. There is no job and no matching: the hosts are sent the rows' ids. How they
then take part is up to the model's protocol, whose `RowScorer` gives the scores.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hetero_boost.arrays import Floats, Rows
from hetero_boost.data.table import Table, Values, as_float32
from hetero_boost.data.unicode_form import columns_read_as_spelt, composed, composed_categories
from hetero_boost.drift.window import DriftWindow
from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.hosts import require_hosts
from hetero_boost.guest.lookup import LookupHost
from hetero_boost.model import Model
from hetero_boost.model.own import own_model
from hetero_boost.model.reasons import NO_REASON, Explaining, Explanation, pick_reasons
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
        refusals: Why the model cannot give `explain`, `shap` or `leaves`, by name, if it cannot.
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
        self._window: DriftWindow[Sequence[Cell]] | None = None
        self._codes = SplitTable(model.share.columns, model.share.splits).codes
        self._read_as_spelt = columns_read_as_spelt(model.share.columns, model.share.splits)
        require_hosts([host.name for host in model.owners(model.rounds)], hosts)
        protocol = guest_half(model.params.protocol)
        self._row_scorer = protocol.row_scorer(model, hosts, average=average, fallback=fallback)
        self.refusals: dict[str, str] = {}
        for name in ("explain", "shap", "leaves"):
            try:
                protocol.check_prediction(PredictSettings(**{name: True}))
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
        explaining: Explaining | None = None,
        offsets: Floats | None = None,
    ) -> list[JsonRow]:
        """Return each row's scores, under the names of a batch's columns, and with its reasons.

        `ids` are encoded. A row has a cell for each column of the guest's share, retired or not.
        A model with an offset needs the rows' `offsets`.
        """
        if explaining and "explain" in self.refusals:
            raise InvalidArgument(self.refusals["explain"])
        json_rows = []
        for scored in self._row_scorer.score(ids, self._code_cells(rows), offsets, explaining):
            for row in _as_json_rows(self.model, scored.prediction, explaining):
                if self._fallback:
                    row["fallback"] = scored.is_fallback
                json_rows.append(row)
        if self._window is not None:
            scored_rows = zip(ids, rows, json_rows, strict=True)
            self._window.add((id, cells) for id, cells, row in scored_rows if row["matched"])
        return json_rows

    def watch_for_drift(self) -> None:
        """From now on, compare the matched rows with the version's profile, and log drift."""
        subject = f"version {self.model.version}"
        self._window = DriftWindow(subject, self.model.profile, self._as_table)

    def _as_table(self, rows: list[Sequence[Cell]]) -> tuple[Table, Rows]:
        """Return some rows' cells as a table of the model's columns, and all of its rows."""
        columns = self.model.share.columns
        values: list[Values] = []
        for place, cells in enumerate(zip(*rows, strict=True)):
            if columns[place].kind == "category" and not columns[place].retired:
                categories: Any = pd.Categorical(pd.array(list(cells), "str"))
                is_as_spelt = place in self._read_as_spelt
                values.append(categories if is_as_spelt else composed_categories(categories))
            else:
                values.append(as_float32(np.array(cells, np.float64)))
        return Table(len(rows), columns, values), np.arange(len(rows))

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
        explaining: Explaining | None = None,
        offsets: Floats | None = None,
    ) -> list[JsonRow]:
        host_is_down = False
        try:
            json_rows = super().score(ids, rows, explaining=explaining, offsets=offsets)
        except PeerUnavailable:
            if not self._falls_back_on_own:
                raise
            host_is_down = True
            no_scores = np.full((len(ids), self.model.booster_dim), np.nan)
            json_rows = _as_json_rows(self.model, Prediction(np.empty(0, np.intp), no_scores), None)

        unmatched = [place for place, row in enumerate(json_rows) if not row["matched"]]
        if unmatched:
            own_rows = self._own.score(
                [ids[place] for place in unmatched],
                [rows[place] for place in unmatched],
                explaining=explaining,
                offsets=None if offsets is None else offsets[unmatched],
            )
            for place, own_row in zip(unmatched, own_rows, strict=True):
                json_rows[place] |= own_row | {"matched": False}
        for row in json_rows:
            row["own_model"] = not row["matched"]
            if self._falls_back_on_own:
                row["fallback"] = host_is_down
        return json_rows


def _as_json_rows(
    model: Model, prediction: Prediction, explaining: Explaining | None
) -> list[JsonRow]:
    """Return a dict of plain values for each row. A row with no score has None in their place."""
    outputs = predict_outputs(model, prediction.scores)
    predictions: list[Any] = outputs.predictions.tolist()
    by_name = outputs.probabilities | outputs.points
    figures = {name: values.tolist() for name, values in by_name.items()}
    explained = None
    if prediction.explanation is not None and explaining is not None:
        explained = _explanation_fields(prediction.explanation, explaining)
    matched = set(prediction.rows.tolist())

    json_rows = []
    for row, has_score in enumerate(outputs.scored.tolist()):
        fields: JsonRow = {"prediction": predictions[row]}
        if model.classes and has_score:
            fields["prediction"] = model.classes[predictions[row]]
        for name, values in figures.items():
            fields[name] = values[row]
        if explained is not None:
            fields |= explained[row]
        if not has_score:
            fields = dict.fromkeys(fields)
        fields["matched"] = row in matched
        if model.is_sealed:  # only its scores are capped for each id
            fields["withheld"] = row in matched and not has_score
        fields["version"] = model.version
        json_rows.append(fields)
    return json_rows


def _explanation_fields(explanation: Explanation, explaining: Explaining) -> list[JsonRow]:
    """Return each row's reasons, strongest first. With SHAP values, add every column's."""
    columns = explanation.columns
    reasons = pick_reasons(explanation, explaining)
    json_rows: list[JsonRow] = []
    for places, amounts in zip(
        reasons.columns.tolist(), reasons.contributions.tolist(), strict=True
    ):
        of_row = [
            {"column": columns[place].name, "text": columns[place].reason, "contribution": amount}
            for place, amount in zip(places, amounts, strict=True)
            if place != NO_REASON
        ]
        json_rows.append({"reasons": of_row})
    if explaining.shap:
        names = [column.name for column in columns]
        for row, fields in enumerate(json_rows):
            fields["baseline"] = float(explanation.baseline[row])
            values = explanation.contributions[row].tolist()
            fields["contributions"] = dict(zip(names, values, strict=True))
    return json_rows
