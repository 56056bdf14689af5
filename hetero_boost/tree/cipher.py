"""The guest's key for one fit, and the work done with it."""

import threading
from concurrent.futures import Future

import numpy as np

from hetero_boost.tree.gradients import Gradients, Integers
from hetero_boost.workers import Workers, spans
from hetero_crypto import slots
from hetero_crypto.encryption import Encryptor, Masks, mask_table
from hetero_crypto.numbers import Bytes
from hetero_crypto.paillier import PrivateKey

_TASK_ROWS = 1024
_MOST_TASKS_AHEAD = 1024


class Cipher:
    def __init__(
        self, workers: Workers, key_bits: int, slot_bits: int, rows: int, trees: int
    ) -> None:
        """Ready to encrypt `rows` rows for each of at most `trees` trees."""
        self._key = PrivateKey(key_bits)
        self.public, self.slot_bits = self._key.public, slot_bits
        self.sums_per_ciphertext = slots.capacity(key_bits, 2 * slot_bits)
        self._workers, self._trees_left = workers, trees
        tables = [workers.submit(mask_table, self._key, prime, rows * trees) for prime in (0, 1)]
        self._encryptor = workers.submit(Encryptor, self._key, tables)
        self._parts = spans(rows, workers, _TASK_ROWS, self.public.ring.lanes)
        self._ahead: list[Future[Masks]] = []
        self._tag: tuple[int, int] | None = None
        self._ciphertexts: list[Future[Bytes]] = []
        self._lock = threading.Lock()

    def encrypt(self, gradients: Gradients) -> list[Future[Bytes]]:
        """The sampled rows' ciphertexts, in order. All hosts get the same ones."""
        with self._lock:
            if gradients.tag != self._tag:
                self._tag, self._ciphertexts = gradients.tag, []
                pairs = gradients.integers[:, gradients.sampled].T.astype(np.int64)
                for part in self._parts:
                    masks = self._ahead.pop(0) if self._ahead else self._masks(part, idle=False)
                    task = (self._encryptor, masks, pairs[part], self.slot_bits)
                    self._ciphertexts.append(self._workers.submit(Encryptor.encrypt, *task))
                self._trees_left -= 1
                if self._trees_left > 0:  # the next tree's randomness, while the hosts work
                    parts = self._parts[:_MOST_TASKS_AHEAD]
                    self._ahead = [self._masks(part, idle=True) for part in parts]
            return self._ciphertexts

    def decrypt(self, ciphertexts: Bytes) -> Future[Integers]:
        slot_count = 2 * self.sums_per_ciphertext
        return self._workers.submit(self._key.decrypt, ciphertexts, slot_count, self.slot_bits)

    def _masks(self, part: slice, *, idle: bool) -> Future[Masks]:
        count = part.stop - part.start
        return self._workers.submit(Encryptor.masks, self._encryptor, count, idle=idle)
