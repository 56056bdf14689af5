"""The guest checks a scored table for drift: in its own columns, and as far as hosts tell it."""

import logging
import warnings
from collections.abc import Mapping

from hetero_boost.arrays import Rows
from hetero_boost.data.table import Table
from hetero_boost.drift.compare import ColumnDrift, compare
from hetero_boost.model import Model
from hetero_boost.protocols.guest_half import JoinedHosts
from hetero_boost.wire import variables
from hetero_transfer.channel import Channel

logger = logging.getLogger(__name__)

HostDrift = Mapping[str, int | None]  # how many of each host's columns have drifted, if it says


def receive_drift(hosts: JoinedHosts) -> HostDrift:
    """Hear from each host that has consented to tell."""

    def receive(channel: Channel) -> int | None:
        if not hosts.consents[channel.peer].tells_drift:
            return None
        message = channel.receive(variables.DRIFT)
        return message.columns if message.HasField("columns") else None

    return hosts.with_each(receive)


def check_drift(
    model: Model, table: Table, rows: Rows, people: int, of_hosts: HostDrift
) -> list[ColumnDrift] | None:
    """Warn of drift in the matched `rows`. Return our columns' figures, if there are any."""
    for host, count in of_hosts.items():
        if count:
            warnings.warn(
                f"drift: host {host} finds that {count:,} of its columns have gone blank or "
                "constant or have shifted far, so scores may be worse; its own log says which",
                stacklevel=2,
            )
    if model.profile is None:
        logger.warning(
            "version %d has no profile of its training rows, so the check for drift is not "
            "available; its next version will have one",
            model.version,
        )
        return None
    if len(rows) == 0:
        return None
    columns = compare(model.profile, table, rows, people)
    for drift in columns:
        if drift.problem is not None:
            text = drift.describe(f"the {len(rows):,} matched rows")
            warnings.warn(f"drift: {text}", stacklevel=2)
    return columns
