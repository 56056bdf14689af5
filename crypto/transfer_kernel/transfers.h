// The kernel of oblivious transfer, at both parties. It gives the bytes of `extension.py` and
// `pads.py` in hetero_crypto/secret_sharing, which explain the mathematics and each array's axes.
//
// Nothing here branches on a secret or indexes by one, but for `open_entries`, which reads the
// chosen entry. A `Bit` is a byte that is 0 or 1. No function checks its arguments.
#pragma once
#include <cstddef>
#include <cstdint>

using Bit = uint8_t;

constexpr size_t kBlockBytes = 16;
constexpr size_t kBlocksAtOnce = 16; // so many are encrypted side by side
constexpr size_t kGroupBits = 4;
constexpr size_t kGroups = 32;
constexpr size_t kSeeds = 1 << kGroupBits;                // in a group
constexpr size_t kStep = 8 * kBlockBytes * kBlocksAtOnce; // transfers are made in multiples of this

// AES-128 under one key. `lanes` is the number of blocks in an instruction: 1, or with VAES 2 or 4.
class Aes {
public:
  void set_key(const uint8_t *key, size_t lanes);
  // Encrypts `blocks`, and may go on to a multiple of kBlocksAtOnce. `out` may be `in`.
  void encrypt(const void *in, void *out, size_t blocks) const;

private:
  alignas(16) uint8_t round_keys_[11][kBlockBytes];
  size_t lanes_;
};

// The streams of the extension, from the bit for the transfer `first` on.
struct Streams {
  const uint8_t *seeds; // [group, place in the group, byte]
  uint64_t first;
  size_t lanes;
};

void extend_choosing(const Streams &streams, size_t count, Bit *choices, uint64_t *keys,
                     uint8_t *correction);
void extend_offering(const Streams &streams, size_t count, const uint64_t *delta,
                     const uint8_t *correction, uint64_t *keys);

// One party's end of some consecutive transfers.
struct Batch {
  Aes permutation;
  const uint64_t *keys; // [transfer, 2]
  size_t count;
  uint64_t delta[2];
  uint64_t first;
};

// The shape of a product. It has `rows * terms` transfers.
struct Product {
  size_t rows;
  size_t terms;
  size_t length; // of a row
  size_t width;
};

// The shape of some tables. They have `index_bits * rows` transfers.
struct Tables {
  size_t rows;
  size_t index_bits;
  size_t bytes; // of each
};

constexpr size_t byte_count(size_t bits) { return (bits + 7) / 8; }

size_t masked_bytes(const Product &product);
void mask_values(const Batch &batch, const Product &product, const uint64_t *values,
                 const uint64_t *top_values, uint8_t *masked);
void sum_pads(const Batch &batch, const Product &product, const Bit *flips, uint64_t *total);
void add_masked(const Product &product, const uint8_t *masked, const Bit *bits, uint64_t *total);
void pad_bits(const Batch &batch, bool other_key, size_t count, Bit *bits);
void pack_tables(const uint64_t *tables, const uint64_t *shares, size_t rows, size_t entries,
                 size_t width, uint8_t *packed);
void seal_tables(const Batch &batch, const Tables &shape, const Bit *flips, uint8_t *tables);
void open_entries(const Batch &batch, const Tables &shape, const uint64_t *indices,
                  const uint8_t *sealed, uint64_t *entries);
