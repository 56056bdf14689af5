"""Fills the page from a version's summary. The template escapes every text."""

import math
from collections import Counter
from typing import Any

import jinja2

from hetero_boost.model import Model
from hetero_pipelines.report import charts

_MOST_COLUMNS = 25


def render(model: Model) -> str:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "count": "{:,}".format,
        "percent": "{:.1%}".format,
        "figure": _figure,
        "metric": charts.metric_name,
        "size": _size,
    }
    summary = model.summary
    total = sum(entry["gain"] for entry in summary["importance"]) or 1
    parties = Counter(dict.fromkeys(["guest", *(host.name for host in model.hosts)], 0))
    columns = []
    for entry in summary["importance"]:
        parties[entry["party"]] += entry["gain"] / total
        name = f"{entry['party']}.{entry['name']}" if "name" in entry else entry["column"]
        columns.append(entry | {"name": name, "share": entry["gain"] / total})
    return pages.get_template("report.html").render(
        model=model,
        summary=summary,
        assessment=summary.get("assessment"),
        gain=summary.get("gain"),
        hosts=_hosts(model),
        learning=charts.learning(summary),
        quality=charts.quality(summary.get("assessment") or {}, binary=len(model.classes) == 2),
        parties=parties,
        columns=columns[:_MOST_COLUMNS],
        more_columns=len(columns[_MOST_COLUMNS:]),
    )


def _hosts(model: Model) -> dict[str, dict[str, Any]]:
    """Those that took part in the job, each with the splits that it won there."""
    trees = model.trees_of(model.summary["start_round"], model.rounds)
    wins = Counter(party for tree in trees for party, *_ in tree.splits())
    return {
        host.name: model.summary.get("hosts", {}).get(host.name, {}) | {"splits": wins[party]}
        for party, host in enumerate(model.hosts, 1)
        if host.version_id == model.version_id
    }


def _figure(value: float | None, beside: float | None = None) -> str:
    """Four digits, or as many decimals as the figure that it stands beside."""
    if value is None:
        return "none"
    size = abs(beside or value) or 1
    return f"{value:,.{min(12, max(0, 3 - math.floor(math.log10(size))))}f}"


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e5 else f"{count / 1e3:,.1f} kB"
