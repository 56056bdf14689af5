"""Batches of big numbers as rows of little-endian bytes."""

import os
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]


class Malformed(ValueError):
    """A key, ciphertext or point that no honest party could have sent."""


def byte_length(number: int) -> int:
    return (number.bit_length() + 7) // 8


def to_rows(numbers: Iterable[int], size: int) -> Bytes:
    data = b"".join(int(number).to_bytes(size, "little") for number in numbers)
    return np.frombuffer(data, np.uint8).reshape(-1, size)


def from_rows(rows: Bytes) -> list[int]:
    return [int.from_bytes(row.tobytes(), "little") for row in rows]


def below(rows: Bytes, bound: int) -> NDArray[np.bool_]:
    size = rows.shape[1]
    big_endian = np.ascontiguousarray(rows[:, ::-1]).view(f"S{size}")[:, 0]
    return np.asarray(big_endian < np.array(bound.to_bytes(size, "big"), f"S{size}"))


def uniform(bound: int, count: int) -> Bytes:
    """Numbers exactly uniform in [0, bound), from the operating system, by rejection."""
    size = byte_length(bound)
    rows = np.empty((count, size), np.uint8)
    todo = np.arange(count)
    while len(todo):
        rows[todo] = np.frombuffer(os.urandom(len(todo) * size), np.uint8).reshape(-1, size)
        rows[todo, -1] &= 0xFF >> (-bound.bit_length() % 8)
        todo = todo[~below(rows[todo], bound)]
    return rows
