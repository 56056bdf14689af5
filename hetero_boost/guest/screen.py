"""The guest's side of one attempt at screening with labels."""

import numpy as np

from hetero_boost.data.labels import as_targets
from hetero_boost.errors import InvalidArgument
from hetero_boost.guest.screen_plan import ScreenPlan
from hetero_boost.guest.session import Session
from hetero_boost.screening.addends import addends_for, describe_labels
from hetero_boost.screening.figures import ColumnSums, column_figures
from hetero_boost.screening.result import Screening
from hetero_boost.tree.binning import bin_table
from hetero_boost.tree.rebinning import bin_like


def screen(session: Session, plan: ScreenPlan) -> Screening:
    """Make one attempt at a screening."""
    if session.hosts:
        raise InvalidArgument("a host's columns cannot be screened yet")
    params = plan.params
    binary = params.objective == "binary"
    y = as_targets(plan.labelled.labels, params, plan.classes)
    weight = plan.labelled.weight
    addends = addends_for(y, weight, plan.classes, binary=binary)
    binned = bin_table(plan.labelled.table, params.bins)
    later = None if plan.later is None else bin_like(plan.later.table, binned)
    columns = []
    for place, column in enumerate(plan.labelled.table.columns):
        bins = binned.shapes[place].bins
        sums = [
            np.bincount(binned.bins[place], addends.addend(n), bins) for n in range(addends.count)
        ]
        later_rows = None
        if later is not None:
            later_rows = np.bincount(later.bins[place], minlength=bins).astype(np.float64)
        found = ColumnSums(
            "guest",
            column.name,
            column.name,
            column.kind,
            np.array(sums),
            later_rows,
            binned.contents[place],
        )
        columns.append(column_figures(found, addends))
    status = session.tracker.status()
    compared = None
    if plan.later is not None:
        rows = plan.later.table.rows
        compared = {"input_rows": rows, "rows": rows, "match_rate": 1.0}
    summary = {
        "input_rows": len(y),
        "rows": len(y),
        "match_rate": 1.0,
        "hosts": {},
        "objective": params.objective,
        "classes": plan.classes,
        "labels": {
            "matched": describe_labels(y, weight, plan.classes, binary=binary),
            "unmatched": describe_labels(y[:0], weight[:0], plan.classes, binary=binary),
        },
        "compare": compared,
        "noisy": False,
        "columns": columns,
        "protocol": params.protocol,
        "job_id": status.job_id,
        "seconds": status.seconds,
        "bytes": status.bytes,
    }
    return Screening(summary)
