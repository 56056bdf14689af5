from hetero_crypto.numbers import Bytes
from hetero_crypto.ring import Index, Residues

def supported(lanes: str, /) -> bool: ...
def shape(lanes: str, bits: int, /) -> tuple[int, int]: ...

class Kernel:
    def __init__(
        self,
        lanes: str,
        bits: int,
        inverse: int,
        n: list[int],
        bias: list[int],
        square: list[int],
        one: list[int],
        /,
    ) -> None: ...
    def load(self, digits: Bytes, weights: Residues, out: Residues, /) -> None: ...
    def store(self, source: Residues, out: Bytes, /) -> None: ...
    def products(
        self, source: Residues, index: Index, offsets: Index, out: Residues, /
    ) -> None: ...
    def chains(
        self, source: Residues, index: Index, squarings: Index, out: Residues, /
    ) -> None: ...
    def spin(self, products: int, /) -> int: ...
