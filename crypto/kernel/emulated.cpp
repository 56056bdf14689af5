// IFMA's two instructions in plain C++, so that any machine can test the 52-bit arithmetic.
#include "lanes52.h"

namespace {

struct Emulated {
  static Words8 add_half(const Words8 &sum, const Words8 &a, const Words8 &b, int shift) {
    constexpr uint64_t mask = (uint64_t{1} << 52) - 1;
    Words8 result = sum;
    for (int lane = 0; lane < 8; lane++)
      result[lane] += uint64_t(__uint128_t(a[lane] & mask) * (b[lane] & mask) >> shift) & mask;
    return result;
  }
  static Words8 low(const Words8 &s, const Words8 &a, const Words8 &b) {
    return add_half(s, a, b, 0);
  }
  static Words8 high(const Words8 &s, const Words8 &a, const Words8 &b) {
    return add_half(s, a, b, 52);
  }
  static void hide(Words8 &x) { asm volatile("" : "+m"(x)); }
};

} // namespace

const Operations kEmulatedIfma = Ring<Lanes52<Emulated>>::operations();
