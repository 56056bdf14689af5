// Tables of which the chooser can open one entry. Neither party hashes a part of a pad that it does
// not need: the offerer needs about half of each, and the chooser at most two blocks.
#include "hashing.h"

namespace {

constexpr size_t kChunkBytes = 2 * kBlockBytes; // a table is sealed in chunks of this size

// What one key's pad adds to one chunk of a table.
struct alignas(32) Part {
  uint8_t mask[kChunkBytes]; // the bits of those entries whose number chooses the key
  uint64_t blocks[4];        // the chunk's two tweaks, without the transfer's number
  size_t chunk;
  size_t key; // twice the bit of the index, plus the value of that bit
  bool ends_chunk;
};

// Returns the bits of a table's byte that belong to entries whose number chooses `key`.
uint8_t mask_of_byte(size_t byte, size_t entry_bits, size_t key) {
  const size_t step = smaller(entry_bits, 8);
  uint8_t mask = 0;
  for (size_t bit = 0; bit < 8; bit += step)
    if (((8 * byte + bit) / entry_bits >> key / 2 & 1) == key % 2)
      mask |= low_mask(step) << bit;
  return mask;
}

// Returns the parts that are not empty, in order of their chunks.
std::vector<Part> list_parts(const Tables &shape) {
  const size_t entry_bits = 8 * shape.bytes >> shape.index_bits;
  std::vector<Part> parts;
  for (size_t chunk = 0; chunk * kChunkBytes < shape.bytes; chunk++) {
    const size_t start = chunk * kChunkBytes;
    for (size_t key = 0; key < 2 * shape.index_bits; key++) {
      Part part = {{}, {0, 2 * chunk, 0, 2 * chunk + 1}, chunk, key, false};
      bool is_used = false;
      for (size_t byte = 0; byte < smaller(kChunkBytes, shape.bytes - start); byte++) {
        part.mask[byte] = mask_of_byte(start + byte, entry_bits, key);
        is_used |= part.mask[byte] != 0;
      }
      if (is_used)
        parts.push_back(part);
    }
    parts.back().ends_chunk = true;
  }
  return parts;
}

__m256i load(const void *at) { return _mm256_loadu_si256(static_cast<const __m256i *>(at)); }

// XORs a chunk's pad onto the bytes from `at`, of which so many are left in the table.
void xor_chunk(uint8_t *at, size_t left, __m256i pad) {
  if (left >= kChunkBytes) {
    _mm256_storeu_si256(reinterpret_cast<__m256i *>(at), load(at) ^ pad);
    return;
  }
  uint8_t bytes[kChunkBytes];
  std::memcpy(bytes, &pad, sizeof bytes);
  for (size_t byte = 0; byte < left; byte++)
    at[byte] ^= bytes[byte];
}

// Seals tables of at most one word, which have a part for every key, one key at a time.
void seal_short_tables(const Batch &batch, const Tables &shape, const Bit *flips, uint8_t *tables) {
  const std::vector<Part> parts = list_parts(shape);
  Pads pads(batch, 1);
  for (size_t first_row = 0; first_row < shape.rows; first_row += kPieceBlocks) {
    const size_t rows = smaller(kPieceBlocks, shape.rows - first_row);
    uint64_t sums[kPieceBlocks] = {};
    for (const Part &part : parts) {
      const Bit value = part.key % 2;
      const uint64_t mask = load_word(part.mask, part.mask + kChunkBytes);
      pads.compute(part.key / 2 * shape.rows + first_row,
                   [=](size_t transfer) { return flips[transfer] ^ value; });
      for (size_t row = 0; row < rows; row++)
        sums[row] ^= pads.words()[2 * row] & mask;
    }
    for (size_t row = 0; row < rows; row++)
      for (size_t byte = 0; byte < shape.bytes; byte++)
        tables[(first_row + row) * shape.bytes + byte] ^= sums[row] >> 8 * byte;
  }
}

void seal_long_tables(const Batch &batch, const Tables &shape, const Bit *flips, uint8_t *tables) {
  constexpr size_t kRows = kBlocksAtOnce; // whose keys are permuted together
  const std::vector<Part> parts = list_parts(shape);
  const size_t keys = 2 * shape.index_bits;
  Blocks permuted(keys * kRows);
  Blocks of_row(4 * keys);
  Blocks hashed(2 * parts.size());
  __m256i *row_keys = of_row.pairs();  // π(key), in both halves
  __m256i *numbered = row_keys + keys; // with the transfer's number
  for (size_t row = 0; row < shape.rows; row++) {
    for (size_t key = 0; key < keys; key++) {
      const size_t transfer = key / 2 * shape.rows + row;
      __m128i *of_key = permuted.singles() + key * kRows;
      if (row % kRows == 0)
        permute_keys(
            batch, transfer, smaller(kRows, shape.rows - row),
            [=](size_t number) { return flips[number] ^ key % 2; }, of_key);
      row_keys[key] = _mm256_broadcastsi128_si256(of_key[row % kRows]);
      numbered[key] = row_keys[key] ^ _mm256_broadcastsi128_si256(tweak(batch, transfer, 0));
    }
    __m256i *next = hashed.pairs();
    for (const Part &part : parts)
      *next++ = numbered[part.key] ^ load(part.blocks);
    next = hashed.pairs();
    batch.permutation.encrypt(next, next, 2 * parts.size());
    __m256i pad = _mm256_setzero_si256();
    for (const Part &part : parts) {
      pad ^= (*next++ ^ row_keys[part.key]) & load(part.mask);
      if (part.ends_chunk) {
        const size_t start = part.chunk * kChunkBytes;
        xor_chunk(tables + row * shape.bytes + start, shape.bytes - start, pad);
        pad = _mm256_setzero_si256();
      }
    }
  }
}

} // namespace

void pack_tables(const uint64_t *tables, const uint64_t *shares, size_t rows, size_t entries,
                 size_t width, uint8_t *packed) {
  const size_t bytes = byte_count(width);
  const uint8_t *end = packed + rows * entries * bytes;
  for (size_t row = 0; row < rows; row++) {
    const uint64_t share = shares[row];
    for (size_t entry = 0; entry < entries; entry++, packed += bytes)
      store_word(packed, end, (*tables++ - share) & low_mask(width), bytes);
  }
}

void seal_tables(const Batch &batch, const Tables &shape, const Bit *flips, uint8_t *tables) {
  if (shape.bytes <= sizeof(uint64_t))
    seal_short_tables(batch, shape, flips, tables);
  else
    seal_long_tables(batch, shape, flips, tables);
}

void open_entries(const Batch &batch, const Tables &shape, const uint64_t *indices,
                  const uint8_t *sealed, uint64_t *entries) {
  const size_t entry_bits = 8 * shape.bytes >> shape.index_bits;
  const uint8_t *end = sealed + shape.rows * shape.bytes;
  // An entry may lie across two blocks, unless its size divides a block's.
  const size_t blocks = 8 * kBlockBytes % entry_bits == 0 ? 1 : 2;
  const size_t piece = smaller(kPieceBlocks, shape.rows);
  Blocks permuted_room(piece);
  Blocks hashed_room(piece);
  Blocks pads_room(2 * piece);
  __m128i *permuted = permuted_room.singles();
  __m128i *hashed = hashed_room.singles();
  __m128i *pads = pads_room.singles(); // [row, block from the entry's first]
  for (size_t first_row = 0; first_row < shape.rows; first_row += piece) {
    const size_t rows = smaller(piece, shape.rows - first_row);
    size_t starts[kPieceBlocks]; // of the entries, in bits
    for (size_t row = 0; row < rows; row++)
      starts[row] = (indices[first_row + row] & low_mask(shape.index_bits)) * entry_bits;
    std::memset(pads, 0, 2 * rows * kBlockBytes);
    for (size_t bit = 0; bit < shape.index_bits; bit++) {
      const size_t start = bit * shape.rows + first_row;
      permute_keys(batch, start, rows, [](size_t) { return 0; }, permuted);
      for (size_t block = 0; block < blocks; block++) {
        for (size_t row = 0; row < rows; row++)
          hashed[row] = permuted[row] ^ tweak(batch, start + row, starts[row] / 128 + block);
        batch.permutation.encrypt(hashed, hashed, rows);
        for (size_t row = 0; row < rows; row++)
          pads[2 * row + block] ^= hashed[row] ^ permuted[row];
      }
    }
    for (size_t row = 0; row < rows; row++) {
      const size_t byte = starts[row] / 8;
      const auto *pad = reinterpret_cast<const uint8_t *>(pads + 2 * row);
      const uint64_t word = load_word(sealed + (first_row + row) * shape.bytes + byte, end) ^
                            load_word(pad + byte % kBlockBytes, pad + 2 * kBlockBytes);
      entries[first_row + row] = word >> starts[row] % 8 & low_mask(entry_bits);
    }
  }
}
