"""The CPU time of operations on secret shares, at the slower party, with no network."""

import queue
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from hetero_crypto.secret_sharing import arithmetic, comparison, tables
from hetero_crypto.secret_sharing.transfers import Transfers


@dataclass(frozen=True)
class MemoryLink:
    """One end of a link between two threads."""

    is_first: bool
    inbox: queue.SimpleQueue
    outbox: queue.SimpleQueue

    def swap(self, outgoing: np.ndarray, incoming_bytes: int) -> np.ndarray:
        self.outbox.put(outgoing)
        return self.inbox.get(timeout=60)


def look_up(transfers: Transfers, table: np.ndarray, width: int) -> np.ndarray:
    if transfers.link.is_first:
        return tables.offer_table(transfers, table, width)
    return tables.look_up(transfers, table[:, 0], table.shape[1], width)


def operations() -> dict[str, tuple[int, Callable[[Transfers], object]]]:
    """Return each operation, and how many it has of the unit that its name ends in."""
    words = np.random.default_rng(0).integers(0, 2**64, 65_000 * 64, np.uint64)
    bits = words % 2 == 0

    def rows(count: int, length: int = 1) -> np.ndarray:
        return words[: count * length].reshape(count, length)

    def multiply(count: int, length: int) -> Callable[[Transfers], object]:
        return lambda t: arithmetic.multiply(t, words[:count], 30, rows(count, length), 64)

    def select(count: int, length: int) -> Callable[[Transfers], object]:
        return lambda t: arithmetic.select(t, bits[:count], rows(count, length), 64)

    def sign(count: int, width: int) -> Callable[[Transfers], object]:
        return lambda t: comparison.is_negative(t, words[:count], width)

    million = 10**6
    return {
        "multiply 30,000 x 1, transfer": (60 * 30_000, multiply(30_000, 1)),
        "multiply 30,000 x 2, transfer": (60 * 30_000, multiply(30_000, 2)),
        "cross 1,000,000, transfer": (
            2 * million,
            lambda t: arithmetic.cross_products(t, bits[:million], rows(million), 64),
        ),
        "either 1,000,000, transfer": (million, lambda t: arithmetic.either(t, bits[:million], 48)),
        "sign 30,000 x 63 bits, transfer": (94 * 30_000, sign(30_000, 63)),
        "sign 130,000 x 20 bits, transfer": (28 * 130_000, sign(130_000, 20)),
        "table of 32 bits, entry": (words.size, lambda t: look_up(t, rows(65_000, 64), 32)),
        "table of 48 bits, entry": (words.size, lambda t: look_up(t, rows(65_000, 64), 48)),
        "table of 64 bits, entry": (words.size, lambda t: look_up(t, rows(65_000, 64), 64)),
        "select 16 x 2,000, value": (32_000, select(16, 2000)),
        "select 15,000 x 5, transfer": (30_000, select(15_000, 5)),
        "multiply 16, call": (1, multiply(16, 1)),
        "select 16, call": (1, select(16, 1)),
        "sign 16 x 63 bits, call": (1, sign(16, 63)),
    }


def run() -> None:
    """Print the mean of several calls, so that making transfers ahead is counted."""
    one, other = queue.SimpleQueue(), queue.SimpleQueue()
    links = [MemoryLink(True, one, other), MemoryLink(False, other, one)]

    def party(link: MemoryLink) -> dict[str, float]:
        started = time.thread_time()
        transfers = Transfers(link)
        seconds = {"set up, call": time.thread_time() - started}
        for name, (units, operation) in cases.items():
            operation(transfers)
            calls = min(500, 3 + 10**6 // units)
            started = time.thread_time()
            for _ in range(calls):
                operation(transfers)
            seconds[name] = (time.thread_time() - started) / calls / units
        return seconds

    cases = operations()
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(party, links)
    for name in first:
        print(f"{name:36}{1e9 * max(first[name], second[name]):14,.1f} ns")


if __name__ == "__main__":
    run()
