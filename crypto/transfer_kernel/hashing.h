// The hash of keys into pads, and words packed into whole bytes. Only *avx2.cpp may include this.
// Its types are private to each file, so that no wide code is shared with the binding.
#pragma once
#include "transfers.h"
#include <cstring>
#include <immintrin.h>
#include <vector>

namespace {

constexpr size_t kPieceBlocks = 256; // work is cut into pieces of about this size, for the cache

// Room for blocks, and for those that `Aes::encrypt` takes beyond them.
class Blocks {
public:
  explicit Blocks(size_t count) : lines_((count + kBlocksAtOnce) / 4 + 1) {}
  __m128i *singles() { return reinterpret_cast<__m128i *>(lines_.data()); }
  __m256i *pairs() { return reinterpret_cast<__m256i *>(lines_.data()); }
  const uint64_t *words() const { return reinterpret_cast<const uint64_t *>(lines_.data()); }

private:
  struct alignas(64) Line { // of the cache
    uint64_t words[8];
  };
  std::vector<Line> lines_;
};

inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

// Returns how many items of so many blocks make a piece.
inline size_t piece_length(size_t blocks) {
  return blocks == 0 || blocks > kPieceBlocks ? 1 : kPieceBlocks / blocks;
}

inline uint64_t all_bits_if(Bit bit) { return -uint64_t(bit); }
inline uint64_t low_mask(size_t width) { return ~uint64_t(0) >> (64 - width); }

inline __m128i tweak(const Batch &batch, size_t transfer, size_t block) {
  return _mm_set_epi64x(block, batch.first + transfer);
}

// Writes π(key) for `count` transfers from `start`: of key 1 where `other_key(transfer)` is set.
template <class OtherKey>
void permute_keys(const Batch &batch, size_t start, size_t count, OtherKey other_key,
                  __m128i *permuted) {
  const __m128i delta = _mm_set_epi64x(batch.delta[1], batch.delta[0]);
  const auto *keys = reinterpret_cast<const __m128i *>(batch.keys);
  for (size_t i = 0; i < count; i++) {
    const __m128i mask = _mm_set1_epi64x(all_bits_if(other_key(start + i)));
    permuted[i] = _mm_loadu_si128(keys + start + i) ^ (delta & mask);
  }
  batch.permutation.encrypt(permuted, permuted, count);
}

// One pad for each transfer of a piece.
class Pads {
public:
  Pads(const Batch &batch, size_t words)
      : batch_(batch), blocks_((words + 1) / 2),
        piece_(smaller(piece_length(blocks_), batch.count)), permuted_(piece_),
        pads_(piece_ * blocks_) {}

  // Hashes the piece that begins at the transfer `start`, and returns its number of transfers.
  template <class OtherKey> size_t compute(size_t start, OtherKey other_key) {
    const size_t count = smaller(piece_, batch_.count - start);
    permute_keys(batch_, start, count, other_key, permuted_.singles());
    if (blocks_ == 1) // as a constant, so that the compiler drops the inner loops
      finish(start, count, 1);
    else
      finish(start, count, blocks_);
    return count;
  }

  const uint64_t *words() const { return pads_.words(); }
  size_t stride() const { return 2 * blocks_; } // in words, from one pad to the next

private:
  __attribute__((always_inline)) void finish(size_t start, size_t count, size_t blocks) {
    const __m128i *permuted = permuted_.singles();
    __m128i *pads = pads_.singles();
    __m128i first_tweak = tweak(batch_, start, 0);
    for (size_t i = 0; i < count; i++, first_tweak += _mm_set_epi64x(0, 1)) {
      const __m128i key = permuted[i];
      __m128i next_tweak = first_tweak;
      for (size_t block = 0; block < blocks; block++, next_tweak += _mm_set_epi64x(1, 0))
        pads[i * blocks + block] = key ^ next_tweak;
    }
    batch_.permutation.encrypt(pads, pads, count * blocks);
    for (size_t i = 0; i < count; i++) {
      const __m128i key = permuted[i];
      for (size_t block = 0; block < blocks; block++)
        pads[i * blocks + block] ^= key;
    }
  }

  const Batch &batch_;
  const size_t blocks_;
  const size_t piece_;
  Blocks permuted_;
  Blocks pads_;
};

// Writes a word's low bytes. Short of the `end` it writes all eight, as the next word covers them.
inline void store_word(uint8_t *at, const uint8_t *end, uint64_t word, size_t bytes) {
  if (__builtin_expect(end - at >= 8, 1))
    std::memcpy(at, &word, 8);
  else
    for (size_t byte = 0; byte < bytes; byte++)
      at[byte] = word >> 8 * byte;
}

// Reads the eight bytes from `at`, or as many as lie before the `end`.
inline uint64_t load_word(const uint8_t *at, const uint8_t *end) {
  uint64_t word = 0;
  if (__builtin_expect(end - at >= 8, 1)) {
    std::memcpy(&word, at, 8);
    return word;
  }
  for (size_t byte = 0; at + byte < end; byte++)
    word |= uint64_t(at[byte]) << 8 * byte;
  return word;
}

} // namespace
