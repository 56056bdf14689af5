// Four lanes on the floating-point multiplier, which takes far wider limbs than AVX2's integer one.
//
// All of it is exact. `upper` starts at 1.5 * 2^(52 + kBits), so each fused multiply-add rounds the
// product to a multiple of 2^kBits, and a second one recovers what was rounded away. With at most
// 2^(51 - kBits) products, of either sign, neither accumulator leaves its binade, so its low 52
// bits can be read as an integer.
#include "arithmetic.h"
#include <immintrin.h>

namespace {

template <int Bits> struct Avx2 {
  static constexpr int kLanes = 4, kBits = Bits, kMaxLimbs = (1 << (52 - Bits)) - 1;
  static constexpr bool kSigned = true;
  typedef uint64_t Words __attribute__((vector_size(32)));
  typedef double Limb __attribute__((vector_size(32)));

  static constexpr uint64_t power_of_two(int exponent) { return uint64_t(1023 + exponent) << 52; }
  static Limb limb(Words w) { return __builtin_bit_cast(Limb, w | power_of_two(52)) - 0x1p52; }
  static Words words(Limb x) { return __builtin_bit_cast(Words, x + 0x1p52) - power_of_two(52); }
  static void hide(Limb &x) { asm volatile("" : "+x"(x)); }

  struct Sum {
    Limb upper = Limb{} + 0x1.8p52 * double(uint64_t{1} << Bits);
    Limb lower = Limb{} + 0x1.8p52; // remainders are signed: start 2^51 high, and repay in high()

    void add(Limb a, Limb b) {
      const Limb rounded = _mm256_fmadd_pd(a, b, upper);
      lower += _mm256_fmadd_pd(a, b, upper - rounded);
      upper = rounded;
    }
    Words low() const { return __builtin_bit_cast(Words, lower) - power_of_two(52); }
    Words high() const {
      return __builtin_bit_cast(Words, upper) -
             (power_of_two(52 + Bits) + (uint64_t{1} << 51) + (1 << (51 - Bits)));
    }
  };

  struct Step {
    Words inverse_low, inverse_high;
    Limb n0; // over 2^kBits

    Step(uint64_t n, uint64_t inverse)
        : inverse_low(Words{} + inverse), inverse_high(Words{} + (inverse >> 32)),
          n0(Limb{} + double(n) / double(uint64_t{1} << Bits)) {}
    static Words times32(Words a, Words b) {
      return Words(_mm256_mul_epu32(__m256i(a), __m256i(b)));
    }
    Words multiplier(Words t) const {
      const Words cross = times32(t >> 32, inverse_low) + times32(t, inverse_high);
      return (times32(t, inverse_low) + (cross << 32)) & ((uint64_t{1} << Bits) - 1);
    }
    // The quotient is whole, so counting both terms in halves, at most one half short, finds it.
    Words carry(Words t, Limb m) const {
      const Limb halves = _mm256_fmadd_pd(m, n0, Limb{} + 0x1p51);
      return (__builtin_bit_cast(Words, halves) + ((t >> (Bits - 1)) + (1 - power_of_two(51)))) >>
             1;
    }
  };
};

} // namespace

const Operations kAvx2[3] = {Ring<Avx2<47>>::operations(), Ring<Avx2<46>>::operations(),
                             Ring<Avx2<45>>::operations()};
