// AVX-512 IFMA. Everything but these two instructions is shared with emulated.cpp.
#include "lanes52.h"
#include <immintrin.h>

namespace {

struct Ifma {
  static Words8 low(Words8 sum, Words8 a, Words8 b) {
    return Words8(_mm512_madd52lo_epu64(__m512i(sum), __m512i(a), __m512i(b)));
  }
  static Words8 high(Words8 sum, Words8 a, Words8 b) {
    return Words8(_mm512_madd52hi_epu64(__m512i(sum), __m512i(a), __m512i(b)));
  }
  static void hide(Words8 &x) { asm volatile("" : "+v"(x)); }
};

} // namespace

const Operations kIfma = Ring<Lanes52<Ifma>>::operations();
