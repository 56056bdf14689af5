"""What the lattice protocol adds to SecureBoost at the guest: each host's hint, and its sums.

A hint is a host's encrypted table. Each host gets a public matrix and secrets of its own.
"""

import logging
from functools import partial
from typing import Any

from hetero_boost.errors import InvalidArgument
from hetero_boost.params import Params
from hetero_boost.protocols.guest_half import GradientFunction, JoinedHosts
from hetero_boost.protocols.lattice import sizes
from hetero_boost.protocols.lattice.guest.hint import Hint, receive_hint
from hetero_boost.protocols.lattice.guest.sums import LatticeSums
from hetero_boost.protocols.secureboost.guest.half import SecureBoostGuest, SetUpHost, SumsPlan
from hetero_boost.protocols.secureboost.guest.host_columns import SumSource, receive_shapes
from hetero_boost.tree.binning import ColumnShape
from hetero_boost.wire import variables
from hetero_boost.wire.messages_pb2 import LatticeSetup
from hetero_boost.wire.requests import NO_KEY_BITS, ProtocolChoice
from hetero_boost.workers.interface import Workers
from hetero_crypto.lattice import arithmetic
from hetero_crypto.lattice.encryptor import draw_matrix_seed
from hetero_transfer.channel import Channel

logger = logging.getLogger(__name__)


class LatticeGuest(SecureBoostGuest):
    """The guest's half of the lattice protocol."""

    def check_training(
        self, params: Params, hosts: int, gradients: GradientFunction | None
    ) -> None:
        """Choose the back end now, so that a bad one fails before any work."""
        if hosts and arithmetic.chosen().name == "numpy":
            logger.warning(
                "training is on the slow path (NumPy); the fast one needs a CPU with AVX2, and a "
                "C++ compiler when hetero-boost is installed"
            )

    def training_choice(self, params: Params) -> ProtocolChoice:
        return ProtocolChoice(params.protocol, params.hide_partitions, NO_KEY_BITS)

    def job_facts(self, params: Params, hosts: JoinedHosts) -> dict[str, Any]:
        """Return the back end for the summary, or None with no host. There is no key."""
        return {"key_bits": None, "backend": arithmetic.chosen().name if hosts.channels else None}

    def sum_sources(self, hosts: JoinedHosts, plan: SumsPlan) -> SetUpHost:
        """Refuse a job whose vectors are too large. Return the function that sets a host up."""
        problem = sizes.vectors_problem(plan.rows, plan.params.depth)
        if problem is not None:
            raise InvalidArgument(problem)
        return partial(_set_up, hosts.workers, plan)


def _set_up(
    workers: Workers, plan: SumsPlan, channel: Channel
) -> tuple[list[ColumnShape], SumSource]:
    """Send one host the seed of a new public matrix, and receive its columns' shapes and hint."""
    seed = draw_matrix_seed()
    channel.send(variables.LATTICE_SETUP, LatticeSetup(matrix_seed=seed, slot_bits=plan.slot_bits))
    matrix = workers.per_process(arithmetic.PublicMatrix, seed, plan.rows)
    shapes = receive_shapes(channel, plan.params.bins)
    channel.require(sizes.hint_problem(shapes) is None, "its hint would be too large")
    column_of_row, _ = sizes.hint_rows(shapes)
    hint = Hint(workers, receive_hint(channel, workers, len(column_of_row)), column_of_row)
    return shapes, LatticeSums(channel, workers, matrix, hint, plan)
