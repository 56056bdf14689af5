"""Chooses what computes this party's transfers. All give the same bytes, so the parties may differ.

The kernel takes four blocks of AES in an instruction, or two, or one:

    vaes512, vaes256, aesni    the C++ transfer kernel
    numpy                      NumPy and OpenSSL, on any machine, and where `gmp` was asked for
"""

import functools
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hetero_crypto import backends
from hetero_crypto.numbers import Bytes
from hetero_crypto.secret_sharing.extension import NumpyStreams, Streams
from hetero_crypto.secret_sharing.pads import NumpyPads

if TYPE_CHECKING:
    from hetero_crypto.secret_sharing.kernel import KernelPads


@dataclass(frozen=True)
class Backend:
    """One way to compute transfers.

    Attributes:
        streams: Makes the extension's streams from their seeds.
        pads: Turns keys into pads.
    """

    streams: Callable[[Bytes], Streams]
    pads: "NumpyPads | KernelPads"


@functools.cache
def available() -> dict[str, Backend]:
    """Return the back ends that this machine can run, by name, fastest first."""
    found = {}
    if importlib.util.find_spec("hetero_crypto._transfers") is not None:
        from hetero_crypto import _transfers
        from hetero_crypto.secret_sharing.kernel import KernelPads, KernelStreams

        for name, lanes in (("vaes512", 4), ("vaes256", 2), ("aesni", 1)):
            if _transfers.supported(lanes):
                found[name] = Backend(
                    functools.partial(KernelStreams, lanes=lanes), KernelPads(lanes)
                )
    return {**found, "numpy": Backend(NumpyStreams, NumpyPads())}


def chosen() -> Backend:
    """Return the fastest back end, unless the slow one was asked for."""
    if backends.chosen_name() == "gmp":
        return available()["numpy"]
    return next(iter(available().values()))
