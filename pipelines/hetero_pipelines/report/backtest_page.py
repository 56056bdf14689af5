"""Fills the page of a back-test from its summary. This runs at the guest."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from hetero_boost.model import Model
from hetero_boost.params import EvaluateSettings
from hetero_pipelines.report import charts
from hetero_pipelines.report.quality import lay_out
from hetero_pipelines.report.templating import load_template

_MAX_COLUMNS = 25  # in the table of drift


def render(
    model: Model, summary: Mapping[str, Any], origin: Mapping[str, Any], scoring: EvaluateSettings
) -> str:
    """Return a back-test as HTML.

    `origin` has its `command` and `files`, and the versions that are `flattered` by having been
    trained on that table.
    """
    assessment = summary.get("assessment")
    compared = summary.get("compare", {}).get("versions", [])
    columns = sorted(summary["columns"], key=lambda one: (one["problem"] is None, -one["psi"]))
    return load_template("backtest.html", metric=charts.metric_name).render(
        model=model,
        summary=summary,
        scoring=scoring,
        origin=origin,
        tested_at=datetime.now(UTC).isoformat(timespec="seconds"),
        quality=lay_out(model, assessment) if assessment else None,
        compared=[lay_out(model, version) for version in compared],
        columns=columns[:_MAX_COLUMNS],
        more_columns=max(0, len(columns) - _MAX_COLUMNS),
    )
