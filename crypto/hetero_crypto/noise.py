"""Gaussian noise for the slots of sums, from the operating system's generator."""

import math
import os
from dataclasses import dataclass

import numpy as np

from hetero_crypto.slots import Values

CUT_OFF = 6  # standard deviations


@dataclass(frozen=True)
class Noise:
    sigma: float  # in slot units
    slot_bits: int

    def draw(self, rows: int, slots: int) -> Values:
        """By Box and Muller's transform."""
        words = np.frombuffer(os.urandom(16 * rows * slots), np.uint64).reshape(2, rows, slots)
        radius, angle = ((words >> 11) + 1) / 2**53
        normal = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)
        return np.asarray(
            np.rint(self.sigma * normal).clip(-reach(self.sigma), reach(self.sigma)), np.int64
        )


def reach(sigma: float) -> int:
    return math.floor(CUT_OFF * sigma)
