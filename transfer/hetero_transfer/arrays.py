"""NumPy arrays in messages, checked on arrival."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hetero_transfer.channel import PIECE_BYTES, Channel, Tag, Variable
from hetero_transfer.wire_pb2 import Array


def write_array(array: NDArray[Any]) -> Array:
    return Array(dtype=array.dtype.str, shape=array.shape, data=array.tobytes())


def read_array(
    channel: Channel,
    message: Array,
    dtype: DTypeLike,
    shape: tuple[int | None, ...],
    below: int | None = None,
) -> NDArray[Any]:
    """The array must have this unsigned type and shape (None: any length) and be under `below`."""
    kind, got = np.dtype(dtype), tuple(message.shape[: len(shape) + 1])
    channel.require(
        message.dtype == kind.str
        and len(got) == len(shape)
        and all(want in (None, length) for want, length in zip(shape, got, strict=True))
        and max(got) < 1 << 32,
        f"expected an array of {kind.name} and shape {shape}",
    )
    data = message.data
    channel.require(len(data) == math.prod(got) * kind.itemsize, "an array has the wrong size")
    array = np.frombuffer(data, kind).reshape(got)
    channel.require(below is None or not array.size or array.max() < below, "a value is too large")
    return array


def write_bits(bits: NDArray[np.bool_]) -> Array:
    return write_array(np.packbits(bits))


def read_bits(channel: Channel, message: Array, count: int) -> NDArray[np.bool_]:
    packed = read_array(channel, message, np.uint8, ((count + 7) // 8,))
    return np.unpackbits(packed, count=count).view(np.bool_)


def send_rows(channel: Channel, variable: Variable[Array], rows: NDArray[Any], tag: Tag) -> None:
    """Send rows of bytes as messages of one piece each."""
    step = (PIECE_BYTES - 64) // rows.shape[1]
    for start in range(0, len(rows), step):
        channel.send(variable, write_array(rows[start : start + step]), tag)


def receive_rows(
    channel: Channel, variable: Variable[Array], count: int, width: int, tag: Tag
) -> Iterator[NDArray[np.uint8]]:
    """Yield rows of bytes as they come, until there have been `count`."""
    messages = 1024 + count // 64  # each costs the receiver more than its rows do
    while count:
        rows = read_array(channel, channel.receive(variable, tag), np.uint8, (None, width))
        channel.require(0 < len(rows) <= count, f"{variable.name} has the wrong number of rows")
        channel.require(messages, f"{variable.name} comes in too many messages")
        count, messages = count - len(rows), messages - 1
        yield rows
