// AES-128 on the CPU's own instructions, whose time depends on neither key nor data.
#include "transfers.h"
#include <immintrin.h>

namespace {

constexpr size_t kRounds = 10;
constexpr size_t kRegisters = 8; // enough to hide a round's latency

// Writes the round key after `keys[0]`, and the later ones, as in FIPS 197.
template <int kConstant> __attribute__((target("aes"))) void expand(__m128i *keys) {
  const __m128i substituted = _mm_aeskeygenassist_si128(keys[0], kConstant);
  __m128i sums = keys[0] ^ _mm_slli_si128(keys[0], 4);
  sums ^= _mm_slli_si128(sums, 8);
  keys[1] = sums ^ _mm_shuffle_epi32(substituted, 0xFF);
  if constexpr (kConstant != 0x36)
    expand<kConstant == 0x80 ? 0x1B : 2 * kConstant>(keys + 1);
}

__attribute__((target("aes"))) void encrypt_singly(const __m128i *keys, const __m128i *in,
                                                   __m128i *out, size_t blocks) {
  for (size_t start = 0; start < blocks; start += kRegisters) {
    __m128i state[kRegisters];
    for (size_t i = 0; i < kRegisters; i++)
      state[i] = _mm_loadu_si128(in + start + i) ^ keys[0];
#pragma GCC unroll 9
    for (size_t round = 1; round < kRounds; round++)
      for (__m128i &block : state)
        block = _mm_aesenc_si128(block, keys[round]);
    for (size_t i = 0; i < kRegisters; i++)
      _mm_storeu_si128(out + start + i, _mm_aesenclast_si128(state[i], keys[kRounds]));
  }
}

__attribute__((target("aes,vaes"))) void encrypt_in_pairs(const __m128i *keys, const __m256i *in,
                                                          __m256i *out, size_t blocks) {
  for (size_t start = 0; 2 * start < blocks; start += kRegisters) {
    __m256i state[kRegisters];
    __m256i key = _mm256_broadcastsi128_si256(keys[0]);
    for (size_t i = 0; i < kRegisters; i++)
      state[i] = _mm256_loadu_si256(in + start + i) ^ key;
#pragma GCC unroll 9
    for (size_t round = 1; round < kRounds; round++) {
      key = _mm256_broadcastsi128_si256(keys[round]);
      for (__m256i &pair : state)
        pair = _mm256_aesenc_epi128(pair, key);
    }
    key = _mm256_broadcastsi128_si256(keys[kRounds]);
    for (size_t i = 0; i < kRegisters; i++)
      _mm256_storeu_si256(out + start + i, _mm256_aesenclast_epi128(state[i], key));
  }
}

__attribute__((target("aes,vaes,avx512f"))) void
encrypt_in_fours(const __m128i *keys, const __m512i *in, __m512i *out, size_t blocks) {
  __m512i wide_keys[kRounds + 1];
  for (size_t round = 0; round <= kRounds; round++)
    wide_keys[round] = _mm512_maskz_broadcast_i32x4(0xFFFF, keys[round]);
  // The CPU overlaps these short chains of rounds by itself.
  for (size_t i = 0; 4 * i < blocks; i += 2) {
    __m512i first = _mm512_loadu_si512(in + i) ^ wide_keys[0];
    __m512i second = _mm512_loadu_si512(in + i + 1) ^ wide_keys[0];
#pragma GCC unroll 9
    for (size_t round = 1; round < kRounds; round++) {
      first = _mm512_aesenc_epi128(first, wide_keys[round]);
      second = _mm512_aesenc_epi128(second, wide_keys[round]);
    }
    _mm512_storeu_si512(out + i, _mm512_aesenclast_epi128(first, wide_keys[kRounds]));
    _mm512_storeu_si512(out + i + 1, _mm512_aesenclast_epi128(second, wide_keys[kRounds]));
  }
}

} // namespace

void Aes::set_key(const uint8_t *key, size_t lanes) {
  auto *keys = reinterpret_cast<__m128i *>(round_keys_);
  keys[0] = _mm_loadu_si128(reinterpret_cast<const __m128i *>(key));
  expand<1>(keys);
  lanes_ = lanes;
}

void Aes::encrypt(const void *in, void *out, size_t blocks) const {
  const auto *keys = reinterpret_cast<const __m128i *>(round_keys_);
  if (lanes_ == 4)
    encrypt_in_fours(keys, static_cast<const __m512i *>(in), static_cast<__m512i *>(out), blocks);
  else if (lanes_ == 2)
    encrypt_in_pairs(keys, static_cast<const __m256i *>(in), static_cast<__m256i *>(out), blocks);
  else
    encrypt_singly(keys, static_cast<const __m128i *>(in), static_cast<__m128i *>(out), blocks);
}
