"""A version as its user looks at it: a few lines of text, and tables made from its summary."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

Summary = Mapping[str, Any]

_TOP_COLUMNS = 5


def describe_version(summary: Summary, hosts: Sequence[str], classes: Sequence[object]) -> str:
    """Say what a version predicts, from whose columns and which rows, and how well."""
    predicts = summary["objective"]
    if predicts == "binary":
        predicts += f", {classes[1]} against {classes[0]}"
    elif classes:
        predicts += f", {len(classes)} classes"
    rounds = f"{summary['rounds']:,}"
    if summary["start_round"]:
        rounds += f", of which {summary['start_round']:,} came from its parent"
    facts = {"objective": predicts, "rounds": rounds, "hosts": ", ".join(hosts) or "none"}
    facts["rows"] = f"{summary['rows']:,}"
    if hosts:
        facts["rows"] += f" matched of {summary['input_rows']:,}"
        facts["protocol"] = summary.get("protocol", "paillier")
    for table, metrics in final_metrics(summary).items():
        facts[table] = describe_metrics(metrics)
    if summary.get("gain"):
        facts["hosts' gain"] = describe_gain(summary["gain"])
    top = [_shown_name(entry) for entry in summary["importance"][:_TOP_COLUMNS]]
    facts["top columns"] = ", ".join(top) or "none: the trees have no split"
    width = max(map(len, facts))
    lines = [f"  {name:<{width}}  {text}" for name, text in facts.items()]
    return "\n".join([f"Version {summary['version']} of model {summary['model_id']}", *lines])


def _shown_name(entry: Summary) -> str:
    """Return a column's label, with the name that its host has published, if any."""
    column: str = entry["column"]
    return f"{column} ({entry['name']})" if entry.get("name") else column


def describe_gain(gain: Summary) -> str:
    """Say what the hosts add on held-out rows, and how much of that is from their columns."""
    line = (
        f"held-out {gain['metric']}: {gain['joint']:.4g} with the hosts and "
        f"{gain['guest_alone']:.4g} alone, a gain of {gain['gain']:.3g} "
        f"(95% interval {gain['low']:.3g} to {gain['high']:.3g})"
    )
    same_rows = gain.get("same_rows")
    if same_rows is None or same_rows["guest_alone"] == gain["guest_alone"]:
        return line
    return (
        f"{line}\n    on the same training rows, the hosts' columns gain {same_rows['gain']:.3g} "
        f"({same_rows['low']:.3g} to {same_rows['high']:.3g})"
    )


def describe_weighting(assessment: Summary) -> str | None:
    """Say what an assessment's metrics are weighted by, if they are."""
    weights = assessment.get("weights", {})
    names = {"rows": "each row's own weight", "classes": "the class weights"}
    return " and ".join(name for kind, name in names.items() if weights.get(kind)) or None


def describe_metrics(metrics: Mapping[str, float | None]) -> str:
    """Put the metrics that have a value into one line, as in `logloss 0.31, auc 0.92`."""
    return ", ".join(f"{name} {value:.5g}" for name, value in metrics.items() if value is not None)


def final_metrics(summary: Summary) -> dict[str, dict[str, float | None]]:
    """Return the "train" and "validation" metrics at the last round that a version's job kept.

    If early stopping kept none, they are those from before the job. A table with none is left out.
    """
    kept_rounds = summary["rounds"] - summary["start_round"]
    by_table = {}
    for table, history in _histories(summary).items():
        if kept_rounds:
            metrics = {name: values[kept_rounds - 1] for name, values in history.items()}
        else:
            metrics = summary.get("start_metrics", {}).get(table)
        if metrics:
            by_table[table] = metrics
    return by_table


def importance_table(summary: Summary) -> pd.DataFrame:
    """Return the feature importance, as `Model.importance` describes it."""
    table = pd.DataFrame(
        summary["importance"], columns=["column", "party", "name", "gain", "splits"]
    )
    return table.astype({"name": "str", "gain": float, "splits": int}).set_index("column")


def learning_curves_table(summary: Summary) -> pd.DataFrame:
    """Return each round's metrics, as `Model.learning_curves` describes them."""
    curves = {
        f"{table}_{name}": values
        for table, history in _histories(summary).items()
        for name, values in history.items()
    }
    table = pd.DataFrame(curves, dtype=float)
    first = summary["start_round"] + 1
    return table.set_axis(pd.RangeIndex(first, first + len(table), name="round"))


def _histories(summary: Summary) -> dict[str, dict[str, list[float | None]]]:
    """Return each table's metrics by round. Sealed training rows have at most the loss."""
    histories = dict(summary["metrics"])
    if not histories["train"] and summary["loss"]:
        histories["train"] = {"loss": summary["loss"]}
    return histories
