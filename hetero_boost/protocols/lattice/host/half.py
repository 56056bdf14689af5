"""What the lattice protocol adds to SecureBoost at a host: its hint, and its flooded sums.

The hint is the host's binned table, encrypted under secrets that are new for each attempt at a job.
"""

from hetero_boost.errors import Refusal
from hetero_boost.protocols.host_half import JoinedGuest
from hetero_boost.protocols.lattice import sizes
from hetero_boost.protocols.lattice.host.sums import LatticeSumServer
from hetero_boost.protocols.secureboost.host.booster import SumServer
from hetero_boost.protocols.secureboost.host.half import (
    SecureBoostHost,
    check_slot_bits,
    send_shapes,
)
from hetero_boost.tree.binning import BinnedTable
from hetero_boost.wire import variables
from hetero_boost.wire.requests import SumsRequest
from hetero_boost.workers.interface import in_order
from hetero_crypto.lattice.arithmetic import PublicMatrix
from hetero_crypto.lattice.randomness import SEED_BYTES
from hetero_crypto.lattice.table import HintPart, MaskedTable, MaskSource
from hetero_transfer.arrays import write_array


class LatticeHost(SecureBoostHost):
    """A host's half of the lattice protocol."""

    def sum_server(
        self, guest: JoinedGuest, request: SumsRequest, binned: BinnedTable
    ) -> SumServer:
        """Refuse a job that is too large. Otherwise send the columns' shapes, and the hint."""
        channel = guest.channel
        workers = guest.workers
        rows = binned.bins.shape[1]
        setup = channel.receive(variables.LATTICE_SETUP)
        channel.require(len(setup.matrix_seed) == SEED_BYTES, "its seed has the wrong length")
        check_slot_bits(guest, setup.slot_bits)
        problem = sizes.hint_problem(binned.shapes) or sizes.vectors_problem(rows, request.depth)
        if problem is not None:
            raise Refusal(problem)
        send_shapes(channel, binned)

        table = MaskedTable(binned.bins, *sizes.hint_rows(binned.shapes))
        matrix = workers.per_process(PublicMatrix, setup.matrix_seed, rows)
        tasks = (workers.submit(HintPart.compute, part, matrix) for part in table.hint_parts)
        for number, hint_part in enumerate(in_order(tasks, workers)):
            channel.send(variables.HINT, write_array(hint_part), (number,))
        mask = workers.per_process(MaskSource.expand, table.mask_source)
        hidden = request.protocol.hide_partitions
        return LatticeSumServer(guest, binned, mask, setup.slot_bits, hidden=hidden)
