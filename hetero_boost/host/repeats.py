"""A host counts the people behind a table's matched rows, when a person may have several.

A guest that trains with `match_by` names a host's row once for each of its own, such as once for
each loan. The policy's floors are on people, so that repeats cannot lift a guest over one.

`host_rows` is always the host's row for each of the guest's matched rows.
"""

import numpy as np

from hetero_boost.arrays import Rows


def count_people(host_rows: Rows) -> int:
    """Return how many distinct people these rows are of."""
    return int(np.count_nonzero(np.bincount(host_rows)))


def fewest_people_in_sample(host_rows: Rows, sampled_rows: int) -> int:
    """Return the fewest people that any sample of so many of these rows can have.

    The host is not told which rows are sampled. At worst, they are those of the people with the
    most rows.
    """
    _, rows_of_person = np.unique(host_rows, return_counts=True)
    most_first = np.sort(rows_of_person)[::-1]
    rows_before_person = np.cumsum(most_first) - most_first
    return int(np.count_nonzero(rows_before_person < sampled_rows))


def people_in_mean(host_rows: Rows) -> int:
    """Return the largest n for which nobody has more than an nth part of a mean over these rows.

    Repeats act as weights. A mean over a million rows of one person and a row each of a hundred
    others is that one person's figure, and so counts as 1.
    """
    if len(host_rows) == 0:
        return 0
    return len(host_rows) // int(np.bincount(host_rows).max())
