"""The largest jobs that the sealed protocol takes. Both parties check them.

Each function returns what is wrong with a job, or None.
"""

from hetero_crypto.lattice import parameters
from hetero_crypto.lattice.shared import HINT_BYTES_PER_SUBSET

MAX_DEPTH = 8
MAX_ROWS = parameters.MAX_ROWS

_MAX_HINT_BYTES = 2 << 30  # which the other party keeps in memory
_MAX_CANDIDATES = _MAX_HINT_BYTES // HINT_BYTES_PER_SUBSET
_MAX_VECTOR_CELLS = 1 << 28  # nodes of the last level times rows; a cell is a word


def rows_problem(rows: int, depth: int) -> str | None:
    """Check the number of matched rows, for trees of this depth."""
    most = min(MAX_ROWS, _MAX_VECTOR_CELLS >> (depth - 1))
    if rows <= most:
        return None
    return f"at a depth of {depth}, the sealed protocol takes {most:,} rows, not {rows:,}"


def columns_problem(columns: int, bins: int) -> str | None:
    """Check the number of one party's columns, with so many bins."""
    most = _MAX_CANDIDATES // bins
    if columns <= most:
        return None
    return (
        f"with {bins} bins, the sealed protocol takes {most:,} columns from a party, not "
        f"{columns:,}; lower `bins`, or leave some columns out"
    )
