"""Which rows are held out, so that each customer's rows stay on one side."""

import hashlib

import numpy as np
import pandas as pd

from hetero_boost.errors import DataError
from hetero_boost.ids import Ids
from hetero_boost.tree.columns import Bits, Rows


def customers(ids: Ids) -> tuple[Rows, list[str]]:
    """Each row's place among the customers, and their ids.

    Of an id's parts, such as customer and month, the customer is the one with the most values.
    """
    parts = [pd.factorize(np.array(part, object)) for part in zip(*ids.parts(), strict=True)]
    codes, names = max(parts, key=lambda part: len(part[1]))
    of_row = np.empty(len(ids.rows), np.intp)
    of_row[ids.rows] = codes[ids.key_of_row]
    return of_row, list(names)


def held_out(ids: Ids, share: float, seed: int) -> Bits:
    """By a hash, so that a customer stays on the same side in a later table too."""
    of_row, names = customers(ids)
    texts = (f"{seed} {name}".encode(errors="surrogatepass") for name in names)
    hashes = b"".join(hashlib.blake2b(text, digest_size=4).digest() for text in texts)
    held = (np.frombuffer(hashes, "<u4") < share * 2**32)[of_row]
    if held.all() or not held.any():
        raise DataError(f"{len(names):,} customers are too few to hold out {share:g} of them")
    return held
