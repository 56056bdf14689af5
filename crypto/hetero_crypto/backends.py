"""Which back end does the arithmetic on this machine."""

import functools
import importlib.util
import os
import random

import gmpy2
import numpy as np

from hetero_crypto.gmp_ring import GmpRing
from hetero_crypto.numbers import to_rows
from hetero_crypto.ring import Ring, load_numbers, load_rows

SETTING = "HETERO_BOOST_BACKEND"


class BackendError(RuntimeError):
    """The back end asked for is not there, or computes wrongly."""


def available() -> list[str]:
    """Fastest first."""
    if importlib.util.find_spec("hetero_crypto._kernel") is None:
        return ["gmp"]
    from hetero_crypto import _kernel

    return [*filter(_kernel.supported, ["ifma", "avx2"]), "gmp"]


def chosen() -> str:
    names = available()
    name = os.environ.get(SETTING) or names[0]
    if name not in names:
        raise BackendError(f"{SETTING} is {name!r}, but this machine has: {', '.join(names)}")
    self_check(name)
    return name


def make_ring(root: int, backend: str | None = None) -> Ring:
    backend = backend or chosen()
    if backend == "gmp":
        return GmpRing(root)
    from hetero_crypto.lane_ring import LaneRing

    return LaneRing(root, backend)


@functools.cache
def self_check(backend: str) -> None:
    """Compare each operation with gmpy2: no one machine can test every lane type."""
    if backend == "gmp":
        return
    draw = random.Random(0)
    index = np.arange(27).reshape(9, 3) % 10
    lookups = np.tri(9, 8, dtype=np.int64)
    for bits in (1024, 2048, 4096):
        root = draw.getrandbits(bits) | 1 << bits - 1 | 1
        rows = to_rows([root**2 - 1, *(draw.randrange(root**2) for _ in range(9))], bits // 4)
        unit = gmpy2.mpz(2) ** (2 * bits + 99) % root**2
        units, results = [unit, gmpy2.invert(unit, root**2)], []
        for ring in (make_ring(root, backend), GmpRing(root)):
            source = ring.chains(load_rows(ring, rows), index, np.array([1, 0, 2]))
            sums = ring.products(source, np.arange(9), np.array([0, 2, 2, 9]))
            table = ring.tabulate(load_numbers(ring, units), load_numbers(ring, units[::-1]))
            results.append(ring.store(np.concatenate([sums, ring.lookups(table, lookups)])))
        if not np.array_equal(results[0], results[1]):
            raise BackendError(
                f"the {backend} kernel disagrees with gmpy2 on this CPU; "
                f"set {SETTING} to another of {', '.join(available())}, and report this"
            )
