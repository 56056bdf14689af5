"""The numbers by which a guest knows a host's columns: the N of HOST.N."""

from hetero_boost.data.columns import choose_columns
from hetero_boost.data.lazy_frame import Frame
from hetero_boost.host.accepted import AcceptedJob
from hetero_boost.params import ColumnRules
from hetero_boost.share import Column


def numbered_columns(
    job: AcceptedJob, dataset: str, frame: Frame, rules: ColumnRules
) -> list[Column]:
    """Return a dataset's columns, each at the place that is its number for this job's guest.

    A number whose column the host has dropped, or now ignores, holds a retired column.
    """
    return choose_columns(frame, rules)
