"""A screening's summary as people read it, be it in a terminal, in a table or on a page."""

from typing import Any

import pandas as pd

Summary = dict[str, Any]  # of `Guest.screen`, or a part of it

_MAX_SHOWN_CATEGORIES = 8


def strength_key(summary: Summary) -> str:
    """Return the key of the figure that says how much a column tells of these labels."""
    return "iv" if summary["classes"] else "eta_squared"


def ranked_columns(summary: Summary) -> list[Summary]:
    """Return the columns of all parties, with the strongest first."""
    strength = strength_key(summary)
    return sorted(summary["columns"], key=lambda column: -column[strength])


def describe_labels(labels: Summary) -> str:
    """Give the event rate, the classes' shares or the mean label of some rows."""
    if "event_rate" in labels:
        return f"event rate {_percent(labels['event_rate'])}"
    if "class_shares" in labels:
        shares = labels["class_shares"].items()
        return ", ".join(f"{name} {_percent(share)}" for name, share in shares)
    return "mean none" if labels["mean"] is None else f"mean {labels['mean']:.4g}"


def _percent(fraction: float | None) -> str:
    return "none" if fraction is None else f"{fraction:.1%}"


def describe_bin(entry: Summary, *, is_short: bool = False) -> str:
    """Say what a bin holds. Of a host's, the guest knows only the number."""
    if entry["missing"]:
        return "missing"
    if entry.get("new"):
        return "new values"
    if "categories" in entry:
        categories = entry["categories"]
        shown = categories[:_MAX_SHOWN_CATEGORIES] if is_short else categories
        more = len(categories) - len(shown)
        return ", ".join(shown) + (f" and {more:,} more" if more else "")
    if "from" not in entry:
        return f"bin {entry['bin']}"
    ends = [f"{word} {entry[word]}" for word in ("from", "below") if entry[word] is not None]
    return ", ".join(ends) or "all values"


def bins_table(summary: Summary) -> pd.DataFrame:
    """Return a row for each bin, which also repeats the figures of its column."""
    left_out = {"bin", "missing", "new", "from", "below", "categories"}  # `holds` says all that
    rows = []
    for column in ranked_columns(summary):
        of_column = {key: value for key, value in column.items() if key != "bins"}
        for entry in column["bins"]:
            of_bin = {key: value for key, value in entry.items() if key not in left_out}
            rows.append(of_column | {"bin": entry["bin"], "holds": describe_bin(entry)} | of_bin)
    return pd.json_normalize(rows)
