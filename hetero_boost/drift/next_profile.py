"""Makes the profile of a version that is being trained. Each party does so for its own columns.

A warm start keeps its parent's trees, and may add only a few rows. Those must not replace what is
known of the parent's rows, or a broken feed would become the standard.
"""

import warnings

from hetero_boost.arrays import Rows
from hetero_boost.data.table import Table
from hetero_boost.drift.compare import compare
from hetero_boost.drift.profile import Profile, make_profile


def next_profile(parent: Profile | None, table: Table, rows: Rows) -> Profile:
    """Return the profile of these training rows, each of another person. Warn if they drifted.

    With a `parent`, a column keeps the parent's profile if it looks broken in these rows. It also
    does if they show no drift and are fewer.
    """
    own = make_profile(table, rows)
    if parent is None:
        return own
    parent = parent.without_retired(table.columns)
    if not parent.describes(table.columns):
        return own
    columns = []
    drifts = compare(parent, table, rows)
    for earlier, later, drift in zip(parent.columns, own.columns, drifts, strict=True):
        if drift.problem is None:
            keeps_earlier = sum(later.rows) < sum(earlier.rows)
        else:
            keeps_earlier = drift.is_broken
            text = drift.describe(f"the rows of this warm start's {len(rows):,} people")
            warnings.warn(f"drift: {text}", stacklevel=2)
        columns.append(earlier if keeps_earlier else later)
    return Profile(columns=columns)
