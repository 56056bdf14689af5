// What the Python binding and the lane types share. Plain data only: the lane types are compiled
// with wider instruction sets, and an inline function from here could carry those into the binding.
#pragma once
#include <cstddef>
#include <cstdint>

constexpr int kMaxLimbs = 92;    // a 4096-bit N and its spare bits, in 45-bit limbs
constexpr int kSpareBits = 8;    // R >= 256 N; see multiply()
constexpr int kMaxDigits = 4;    // per loaded number; see load()
constexpr int kMaxLookups = 120; // per product, so that their t's add up to less than R

// Constants for arithmetic modulo N^2, with Montgomery radix R = 2^(limbs * limb bits).
// A residue x is 2 * limbs words: the limbs of x0 and x1 in turn, where x R = x0 + x1 N mod N^2.
struct Modulus {
  int limbs;
  uint64_t inverse; // -1/N modulo one limb
  uint64_t n[kMaxLimbs];
  uint64_t bias[kMaxLimbs];       // 1 - R mod N
  uint64_t square[2 * kMaxLimbs]; // N^2
  uint64_t one[2 * kMaxLimbs];    // the residue 1
};

// The five operations, for one lane type. Sizes and indices have been checked by the caller.
struct Operations {
  int limb_bits;
  int max_limbs;
  void (*load)(const Modulus &, const uint8_t *digits, size_t count, size_t per_number,
               size_t digit_bytes, const uint64_t *weights, uint64_t *out);
  void (*store)(const Modulus &, const uint64_t *source, size_t count, size_t bytes, uint8_t *out);
  void (*products)(const Modulus &, const uint64_t *source, const int64_t *index,
                   const int64_t *offsets, size_t count, uint64_t *out);
  void (*chains)(const Modulus &, const uint64_t *source, const int64_t *index,
                 const int64_t *squarings, size_t count, size_t steps, uint64_t *out);
  void (*lookups)(const Modulus &, const uint64_t *table, const int64_t *index, size_t count,
                  size_t steps, uint64_t *out);
  // Runs this many limb products in every lane with nothing else in the way: the peak rate.
  uint64_t (*spin)(uint64_t products);
};

extern const Operations kAvx2[3]; // widest limbs first
extern const Operations kIfma;
extern const Operations kEmulatedIfma;
