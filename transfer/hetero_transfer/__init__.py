"""Typed transfer variables, and the channel that carries them between two parties."""

from hetero_transfer.errors import PeerError, PeerUnavailable
from hetero_transfer.memory import memory_pair

__all__ = ["PeerError", "PeerUnavailable", "memory_pair"]
