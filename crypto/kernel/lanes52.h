// Eight lanes of 52-bit limbs. M supplies the two IFMA instructions, real or emulated:
// low(sum, a, b) and high(sum, a, b) add that half of the product of a's and b's low 52 bits.
#pragma once
#include "arithmetic.h"

namespace {

typedef uint64_t Words8 __attribute__((vector_size(64)));

template <class M> struct Lanes52 {
  // A column adds three sums and a carry, and must stay below 2^64.
  static constexpr int kLanes = 8, kBits = 52, kMaxLimbs = 255;
  static constexpr bool kSigned = false;
  using Words = Words8;
  using Limb = Words8;
  static Limb limb(const Words &w) { return w; }
  static Words words(const Limb &x) { return x; }
  static void hide(Limb &x) { M::hide(x); }

  struct Sum {
    Words lower{}, upper{};

    void add(const Limb &a, const Limb &b) {
      lower = M::low(lower, a, b);
      upper = M::high(upper, a, b);
    }
    Words low() const { return lower; }
    Words high() const { return upper; }
  };

  struct Step {
    Words n0, inverse;

    Step(uint64_t n, uint64_t negated_inverse)
        : n0(Words{} + n), inverse(Words{} + negated_inverse) {}
    Words multiplier(const Words &t) const { return M::low(Words{}, t, inverse); }
    Words carry(const Words &t, const Limb &m) const {
      return M::high(M::low(t, m, n0) >> kBits, m, n0);
    }
  };
};

} // namespace
