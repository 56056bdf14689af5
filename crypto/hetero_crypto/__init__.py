"""Paillier encryption, slot packing and id blinding. Internal: nothing here is public."""

__all__: list[str] = []
