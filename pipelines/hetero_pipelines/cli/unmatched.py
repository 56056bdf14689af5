"""Tells the guest's user what became of the rows that a host lacks, after a table is scored."""

from collections.abc import Mapping
from typing import Any

from hetero_boost.params import EvaluateSettings
from hetero_pipelines.cli.console import say

_FATES = {
    "empty": "no score",
    "average": "an average score",
    "own": "a score from our own columns alone",
}


def describe_unmatched(summary: Mapping[str, Any], scoring: EvaluateSettings) -> None:
    """Say how many rows of a job were not known to every host, if any, and what score they got."""
    count = summary["input_rows"] - summary["rows"]
    if count:
        fate = _FATES[scoring.unmatched]
        say(f"{count:,} rows are not known to every host, and have {fate}.")
