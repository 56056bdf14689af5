"""The guest checks a scored table for drift: in its own columns, and as far as hosts tell it."""

import logging
import warnings
from collections.abc import Mapping

import numpy as np

from hetero_boost.arrays import Rows
from hetero_boost.data.ids import Ids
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


def one_row_each(people: Ids, rows: Rows) -> Rows:
    """Return one of these rows for each person, so that nobody counts for more than another."""
    person_of_row = np.empty(len(people.rows_in_id_order), np.intp)
    person_of_row[people.rows_in_id_order] = people.key_of_row
    shuffled = np.random.default_rng(0).permutation(rows)  # a person's first row may be special
    _, firsts = np.unique(person_of_row[shuffled], return_index=True)
    return shuffled[firsts]


def check_drift(
    model: Model, table: Table, rows: Rows, of_hosts: HostDrift
) -> list[ColumnDrift] | None:
    """Warn of drift in a row of each matched person. Return our columns' figures, if any."""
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
    columns = compare(model.profile, table, rows)
    for drift in columns:
        if drift.problem is not None:
            text = drift.describe(f"the {len(rows):,} matched people's rows")
            warnings.warn(f"drift: {text}", stacklevel=2)
    return columns
