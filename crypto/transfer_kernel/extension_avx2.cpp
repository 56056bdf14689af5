// The extension: sums of the seeds' streams, turned into keys. It works on kStep transfers at a
// time, so that their sums never leave the cache.
#include "transfers.h"
#include <cstring>
#include <immintrin.h>
#include <memory>

namespace {

constexpr size_t kKeyBits = kGroups * kGroupBits;
constexpr size_t kVectors = kStep / 256; // so many hold one bit for each transfer of a step

struct alignas(64) Row {
  __m256i vectors[kVectors];
};

// Transposes each square of 8 by 8 bits that has one byte, at the same place, in each row.
void transpose_bits(__m256i (&rows)[8]) {
  constexpr char kMasks[] = {0x55, 0x33, 0x0F};
#pragma GCC unroll 3
  for (int level = 0; level < 3; level++) {
    const int distance = 1 << level;
#pragma GCC unroll 8
    for (int row = 0; row < 8; row++) {
      if (row & distance)
        continue;
      const __m256i moved = _mm256_srli_epi64(rows[row], distance);
      const __m256i differing = (moved ^ rows[row + distance]) & _mm256_set1_epi8(kMasks[level]);
      rows[row + distance] ^= differing;
      rows[row] ^= _mm256_slli_epi64(differing, distance);
    }
  }
}

// Transposes the square of 16 by 16 bytes in each half of the rows, by four perfect shuffles.
void transpose_bytes(__m256i (&rows)[16]) {
#pragma GCC unroll 4
  for (int level = 0; level < 4; level++) {
    __m256i shuffled[16];
    for (int row = 0; row < 8; row++) {
      shuffled[2 * row] = _mm256_unpacklo_epi8(rows[row], rows[row + 8]);
      shuffled[2 * row + 1] = _mm256_unpackhi_epi8(rows[row], rows[row + 8]);
    }
    for (int row = 0; row < 16; row++)
      rows[row] = shuffled[row];
  }
}

// All streams, and their sums for one step.
struct Sums {
  Aes ciphers[kGroups][kSeeds];
  Row totals[kGroups];
  Row bit_sums[kKeyBits];

  explicit Sums(const Streams &streams) {
    for (size_t seed = 0; seed < kGroups * kSeeds; seed++)
      ciphers[seed / kSeeds][seed % kSeeds].set_key(streams.seeds + seed * kBlockBytes,
                                                    streams.lanes);
  }

  // Sums the step that begins with the transfer `first`.
  void compute(uint64_t first) {
    alignas(64) uint64_t counters[kBlocksAtOnce][2] = {};
    for (size_t block = 0; block < kBlocksAtOnce; block++)
      counters[block][1] = __builtin_bswap64(first / (8 * kBlockBytes) + block);
    for (size_t group = 0; group < kGroups; group++) {
      Row streams[kSeeds];
      for (size_t seed = 0; seed < kSeeds; seed++)
        ciphers[group][seed].encrypt(counters, &streams[seed], kBlocksAtOnce);
      for (size_t vector = 0; vector < kVectors; vector++)
        fold(streams, group, vector);
    }
  }

  // The upper half of the streams has the top bit set. Adding it onto the lower half drops that
  // bit.
  void fold(const Row *streams, size_t group, size_t vector) {
    __m256i folded[kSeeds];
    for (size_t seed = 0; seed < kSeeds; seed++)
      folded[seed] = streams[seed].vectors[vector];
#pragma GCC unroll 4
    for (int bit = kGroupBits - 1; bit >= 0; bit--) {
      const int half = 1 << bit;
      __m256i sum = _mm256_setzero_si256();
#pragma GCC unroll 8
      for (int seed = 0; seed < half; seed++) {
        sum ^= folded[half + seed];
        folded[seed] ^= folded[half + seed];
      }
      bit_sums[group * kGroupBits + bit].vectors[vector] = sum;
    }
    totals[group].vectors[vector] = folded[0];
  }

  // Turns the 128 sums, with a bit for each transfer, into a key for each.
  void write_keys(uint64_t *words) const {
    auto *keys = reinterpret_cast<__m128i *>(words);
    for (size_t vector = 0; vector < kVectors; vector++, keys += 256) {
      __m256i bytes[8][16]; // [transfer modulo 8, byte of the key]
      for (size_t byte = 0; byte < 16; byte++) {
        __m256i rows[8];
        for (size_t bit = 0; bit < 8; bit++)
          rows[bit] = bit_sums[8 * byte + bit].vectors[vector];
        transpose_bits(rows);
        for (size_t transfer = 0; transfer < 8; transfer++)
          bytes[transfer][byte] = rows[transfer];
      }
      for (auto &square : bytes)
        transpose_bytes(square);
      for (size_t transfer = 0; transfer < 128; transfer++) {
        const __m256i pair = bytes[transfer % 8][transfer / 8];
        _mm_storeu_si128(keys + transfer, _mm256_castsi256_si128(pair));
        _mm_storeu_si128(keys + 128 + transfer, _mm256_extracti128_si256(pair, 1));
      }
    }
  }
};

// Gives each bit of the row a byte of its own.
void unpack_bits(const Row &row, Bit *bits) {
  const auto *bytes = reinterpret_cast<const uint8_t *>(&row);
  for (size_t byte = 0; byte < sizeof row; byte++) {
    const uint64_t in_place = bytes[byte] * 0x0101010101010101u & 0x8040201008040201u;
    const uint64_t unpacked = (in_place + 0x7F7F7F7F7F7F7F7Fu) >> 7 & 0x0101010101010101u;
    std::memcpy(bits + 8 * byte, &unpacked, sizeof unpacked);
  }
}

} // namespace

void extend_choosing(const Streams &streams, size_t count, Bit *choices, uint64_t *keys,
                     uint8_t *correction) {
  const auto sums = std::make_unique<Sums>(streams);
  for (size_t start = 0; start < count; start += kStep) {
    sums->compute(streams.first + start);
    sums->write_keys(keys + 2 * start);
    unpack_bits(sums->totals[0], choices + start);
    for (size_t group = 1; group < kGroups; group++, correction += sizeof(Row))
      for (size_t vector = 0; vector < kVectors; vector++)
        _mm256_storeu_si256(reinterpret_cast<__m256i *>(correction) + vector,
                            sums->totals[group].vectors[vector] ^ sums->totals[0].vectors[vector]);
  }
}

void extend_offering(const Streams &streams, size_t count, const uint64_t *delta,
                     const uint8_t *correction, uint64_t *keys) {
  const auto sums = std::make_unique<Sums>(streams);
  for (size_t start = 0; start < count; start += kStep) {
    sums->compute(streams.first + start);
    for (size_t group = 1; group < kGroups; group++, correction += sizeof(Row))
      for (size_t bit = group * kGroupBits; bit < (group + 1) * kGroupBits; bit++) {
        const __m256i mask = _mm256_set1_epi64x(-(delta[bit / 64] >> bit % 64 & 1));
        for (size_t vector = 0; vector < kVectors; vector++)
          sums->bit_sums[bit].vectors[vector] ^=
              _mm256_loadu_si256(reinterpret_cast<const __m256i *>(correction) + vector) & mask;
      }
    sums->write_keys(keys + 2 * start);
  }
}
