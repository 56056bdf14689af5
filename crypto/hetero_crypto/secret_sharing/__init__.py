"""Two parties compute on numbers that neither of them knows. The sealed protocol builds on this.

A *secret share* is one of two numbers that add up to a secret modulo 2^width, or one of two bits
whose XOR is a secret bit. Each party holds one, which alone is uniform. Both parties must follow
the protocol, and there is no third.

All of it rests on *oblivious transfer*: one party has two random pads, and the other learns the one
that it chooses, without showing which. From the bottom up:

- `link` is how the two parties exchange bytes.
- `base_transfers` makes 128 transfers each way, on an elliptic curve.
- `extension` turns those into any number, with AES alone. `transfers` is its interface.
- `pads` hashes the transfers' keys, and masks messages with the results.
- `backends` runs those two in NumPy, or in C++ through `kernel`.
- `arithmetic` multiplies and rescales shared numbers.
- `tables` looks up one party's table at the other's index, and `comparison` is built on that.
- `clamping`, `division` and `rounding` are built on comparison.
- `dither` keeps rescaling free of bias.

Both parties run the same functions, in the same order and on arrays of the same shapes. How much
they send depends only on those shapes. All randomness is drawn here, and cannot be passed in. The
code is not constant-time: as elsewhere in the product, nobody may watch a party's CPU.
"""
