"""Fills the report's page from a version's summary.

This runs at the guest, and contacts no host.
"""

from typing import Any

from hetero_boost.model import Model
from hetero_boost.model.split_counts import importance_by_splits
from hetero_pipelines.report import charts
from hetero_pipelines.report.quality import describe_class_weights, lay_out
from hetero_pipelines.report.templating import load_template

_MAX_COLUMNS = 25  # in the table of feature importance


def render(model: Model) -> str:
    """Return the report on a version as HTML, with its charts inside it."""
    summary = model.summary
    assessment = summary.get("assessment")
    columns = _importance_by_column(model)
    return load_template("report.html", metric=charts.metric_name).render(
        model=model,
        summary=summary,
        assessment=assessment,
        gain=summary.get("gain"),
        hosts=_hosts_of_job(model),
        learning=charts.learning_charts(summary),
        quality=lay_out(model, assessment) if assessment else None,
        class_weights=describe_class_weights(model),
        joint_trees=_trees_with_hosts(model),
        parties=_importance_by_party(model, columns),
        columns=columns[:_MAX_COLUMNS],
        more_columns=max(0, len(columns) - _MAX_COLUMNS),
    )


def _importance_by_column(model: Model) -> list[dict[str, Any]]:
    """Return the entries of feature importance, each with a name and its fraction of the total.

    That is the total gain or, in a sealed model, the number of splits.
    """
    measure = "gain"
    importance = model.summary["importance"]
    if model.is_sealed:
        measure = "splits"
        importance = [entry.model_dump(exclude_unset=True) for entry in importance_by_splits(model)]
    total = sum(entry[measure] for entry in importance) or 1
    columns = []
    for entry in importance:
        is_published = "name" in entry  # by the host that owns it
        name = f"{entry['party']}.{entry['name']}" if is_published else entry["column"]
        columns.append(entry | {"name": name, "fraction": entry[measure] / total})
    return columns


def _importance_by_party(model: Model, columns: list[dict[str, Any]]) -> dict[str, float]:
    """Return each party's fraction of the total importance, which is zero if it owns no split."""
    fractions = dict.fromkeys(["guest", *(host.name for host in model.hosts)], 0.0)
    for column in columns:
        fractions[column["party"]] += column["fraction"]
    return fractions


def _hosts_of_job(model: Model) -> dict[str, dict[str, Any]]:
    """Return the hosts that helped train this version: each one's summary and the splits it won."""
    splits_of_party = model.splits_by_party(model.summary["start_round"])
    summaries = model.summary.get("hosts", {})
    return {
        host.name: summaries.get(host.name, {}) | {"splits": splits_of_party[party]}
        for party, host in enumerate(model.hosts, 1)
        if host.version_id == model.version_id
    }


def _trees_with_hosts(model: Model) -> int:
    """Return how many trees the job has grown with its hosts, whether or not it kept them."""
    summary = model.summary
    last_round = summary["start_round"] + len(summary["loss"])
    first_round = max(summary["start_round"], model.params.guest_rounds)
    return int(max(0, last_round - first_round)) * model.booster_dim
