"""Where a local host keeps its registers of column numbers.

Screening has no model directory, and each new model has another. So the registers are in the user's
state folder, where a dataset is known by the resolved path of the file that the guest has named.

A local host is a host that the guest starts itself, as a child process, instead of calling a
service.
"""

import hashlib
import logging
import os
from pathlib import Path

from hetero_boost.host.column_register import ColumnRegister, RegisterChange, RegistersInMemory
from hetero_pipelines.hosting.local_orders import LocalHostOrders
from hetero_pipelines.jobs.history import user_state_folder
from hetero_pipelines.storage.column_registers import RegisterFiles, register_paths

logger = logging.getLogger(__name__)

_FOLDER = "local-hosts"
_DIGEST_CHARACTERS = 32


class LocalRegisters:
    """The `DatasetRegisters` of a local host."""

    def __init__(self, orders: LocalHostOrders) -> None:
        self._orders = orders
        self._for_this_process = RegistersInMemory()

    def update(self, dataset: str, change: RegisterChange) -> ColumnRegister:
        """Change a file's register on disk. A DataFrame's lasts only as long as this host."""
        file = Path(self._orders.tables[dataset])
        is_frame = file.parent == Path(self._orders.socket).parent
        if is_frame:
            return self._for_this_process.update(dataset, change)
        folder = user_state_folder() / _FOLDER
        name = hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:_DIGEST_CHARACTERS]
        try:
            return RegisterFiles(folder).update(name, change)
        except OSError as error:
            if any(map(os.path.exists, register_paths(folder, name))):
                raise
            # A user with no home to write to can still train.
            logger.warning("its column numbers will not outlast this job: %s", error)
            return self._for_this_process.update(dataset, change)
