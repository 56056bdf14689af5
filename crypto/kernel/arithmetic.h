// Arithmetic modulo N^2 on independent numbers side by side, one per vector lane.
//
// A lane type L supplies:
//   kLanes, kBits, kMaxLimbs   how many numbers, the limb width, the longest exact column
//   kSigned                    whether limbs may be negative; a Sum then holds only half a column
//   Words                      a vector of unsigned 64-bit integers
//   Limb, limb(), words()      a vector of limbs as the multiplier wants them, and conversions
//   Sum                        add(a, b) accumulates a * b; the total is low() + high() * 2^kBits,
//                              where low() >= 0 and high() may be negative, in two's complement
//   Step                       one Montgomery step: multiplier(t) is the limb m for which 2^kBits
//                              divides t + m * n[0], and carry(t, m) is that quotient
#pragma once
#include "kernel.h"
#include <cstring>

namespace { // each lane type's file gets its own copy, built for its own instruction set

template <class L> class Ring {
  using Words = typename L::Words;
  using Limb = typename L::Limb;
  using Sum = typename L::Sum;
  static constexpr int kLanes = L::kLanes, kBits = L::kBits;
  static constexpr uint64_t kMask = (uint64_t{1} << kBits) - 1;
  struct Pair {
    Limb at[kMaxLimbs][2];
  };

  const Modulus &modulus;
  const int limbs;
  const size_t width; // words in a residue
  const typename L::Step step;
  Limb n[kMaxLimbs];
  Pair m; // the quotients of the last product
  double n_differences[L::kSigned ? kMaxLimbs * kMaxLimbs / 2 : 1]; // as the columns use them

  explicit Ring(const Modulus &of)
      : modulus(of), limbs(of.limbs), width(2 * size_t(of.limbs)), step(of.n[0], of.inverse) {
    for (int i = 0; i < limbs; i++)
      n[i] = L::limb(Words{} + of.n[i]);
    for (int k = 0, at = 0; L::kSigned && k < 2 * limbs; k++)
      for (int j = k / 2 + 1; j <= k && j < limbs; j++)
        n_differences[at++] = (n[j] - n[k - j])[0];
  }

  enum Product {
    kAny,
    kSquare, // y is x
    kShort,  // y1 is 0
    kTwins,  // two products modulo N, x0 y0 and x1 y1, which keep their quotients m
    kLate,   // the pairs stand for x0 - x1 N / R; see lookups()
  };

  // One column of both halves: low[h] + high[h] * 2^kBits.
  struct Column {
    Words low[2] = {}, high[2] = {};

    void add(int half, const Sum &sum) {
      low[half] += sum.low();
      high[half] += sum.high();
    }
  };

  // Adds to `out` the sum over i + j = first + last of x0[i] y0[j] + m0[i] n[j], and that of
  // x0[i] y1[j] + x1[i] y0[j] + m1[i] n[j]. Signed lanes take half the products, by Karatsuba's
  //     a[i] b[j] + a[j] b[i] = (a[i] - a[j]) (b[j] - b[i]) + a[i] b[i] + a[j] b[j],
  // and leave the terms a[i] b[i] to the caller, who keeps running sums of them.
  template <Product kKind>
  __attribute__((always_inline)) void column(const Pair &x, const Pair &y, long first, long last,
                                             const double *&differences, Column &out) const {
    constexpr bool kHasX0y1 = kKind != kShort && kKind != kTwins;
    constexpr int kWithX1 = kKind == kTwins; // which half of y
    Sum x0y0, x0y1, x1y, m0n, m1n;
    if constexpr (L::kSigned) {
#pragma GCC unroll 1
      for (long j = (first + last + 2) / 2, i = first + last - j; j <= last; i--, j++) {
        const Limb dn = *differences++ - Limb{};
        m0n.add(m.at[i][0] - m.at[j][0], dn);
        m1n.add(m.at[i][1] - m.at[j][1], dn);
        const Limb dx0 = x.at[i][0] - x.at[j][0];
        if (kHasX0y1)
          x0y1.add(dx0, y.at[j][1] - y.at[i][1]);
        x0y0.add(dx0, kKind == kSquare ? -dx0 : y.at[j][0] - y.at[i][0]);
        if (kKind != kSquare)
          x1y.add(x.at[i][1] - x.at[j][1], y.at[j][kWithX1] - y.at[i][kWithX1]);
      }
    } else {
      for (long i = first, j = last; i <= last; i++, j--) {
        m0n.add(m.at[i][0], n[j]);
        m1n.add(m.at[i][1], n[j]);
        x0y0.add(x.at[i][0], y.at[j][0]);
        if (kHasX0y1)
          x0y1.add(x.at[i][0], y.at[j][1]);
        if (kKind != kSquare)
          x1y.add(x.at[i][1], y.at[j][kWithX1]);
      }
    }
    out.add(0, x0y0), out.add(0, m0n);
    out.add(1, x0y1), out.add(1, kKind == kSquare ? x0y1 : x1y), out.add(1, m1n);
  }

  // One cache line a column: asking for all of them at once stalls the multiplier.
  // These three are inlined by force, or GCC drops their calls as having no effect.
  __attribute__((always_inline)) void fetch(const uint64_t *const *rows, size_t k) const {
    if (const size_t word = k / kLanes * 8; rows && word < width + 7)
      __builtin_prefetch(rows[k % kLanes] + (word < width ? word : width - 1));
  }

  __attribute__((always_inline)) void prefetch(const uint64_t *row) const {
    for (size_t k = 0; k < 2 * width; k += kLanes)
      fetch(&row, k);
  }

  // Finding a page stalls the core, but several are found at once. So every kAhead products, touch
  // both ends of each row that the next kAhead will need.
  static constexpr size_t kAhead = 8;
  __attribute__((always_inline)) void touch(const uint64_t *row) const {
    __builtin_prefetch(row);
    __builtin_prefetch(row + width - 1);
  }

  // x = x y / R mod N^2, column by column. With x0 y0 + m N = u R,
  //     x y / R = u + N * (x0 y1 + x1 y0 - m) / R   (mod N^2),
  // and the bracket is reduced modulo N in the same pass. It is kept positive by writing -m as
  // (R - 1 - m) + bias. Halves below 9 N give halves below 2 N, as R >= 256 N: nothing to subtract.
  // Meanwhile the rows that are needed next (`more`: for twins) are fetched into the cache.
  template <Product kKind>
  __attribute__((noinline)) void multiply(Pair &x, const Pair &y,
                                          const uint64_t *const *next = nullptr,
                                          const uint64_t *const *more = nullptr) {
    const double *differences = n_differences;
    Words carry[2] = {}, before[kMaxLimbs][4];
    Column diagonal;                   // the sum of the terms a[i] b[i] so far
    for (long k = 0; k < limbs; k++) { // choose the limbs of m that clear the low columns
      fetch(next, k), fetch(kKind == kTwins ? more : nullptr, k);
      if constexpr (L::kSigned) {
        Sum half0, half1;
        half0.add(x.at[k][0], y.at[k][0]);
        if (kKind != kShort && kKind != kTwins)
          half1.add(x.at[k][0], y.at[k][1]);
        half1.add(x.at[k][1], y.at[k][kKind == kTwins]);
        diagonal.add(0, half0), diagonal.add(1, half1);
      }
      m.at[k][0] = m.at[k][1] = Limb{};
      Column sum;
      column<kKind>(x, y, 0, k, differences, sum);
      Words minus_m{}; // for the second half
      for (int h = 0; h < 2; h++) {
        const Words low = sum.low[h] + diagonal.low[h] + carry[h] + minus_m;
        const Words digit = step.multiplier(low);
        if (kKind != kTwins && kKind != kLate)
          minus_m = (kMask + modulus.bias[k]) - digit;
        m.at[k][h] = L::limb(digit);
        carry[h] = sum.high[h] + diagonal.high[h] + step.carry(low, m.at[k][h]);
        if constexpr (L::kSigned) {
          Sum term;
          term.add(m.at[k][h], n[k]);
          diagonal.add(h, term);
          before[k][h] = diagonal.low[h], before[k][2 + h] = diagonal.high[h];
        }
      }
    }
    for (long k = 0; k < limbs; k++) { // later columns no longer read limb k of x or y
      fetch(next, limbs + k), fetch(kKind == kTwins ? more : nullptr, limbs + k);
      Column sum;
      column<kKind>(x, y, k + 1, limbs - 1, differences, sum);
      for (int h = 0; h < 2; h++) {
        if constexpr (L::kSigned) {
          sum.low[h] += diagonal.low[h] - before[k][h];
          sum.high[h] += diagonal.high[h] - before[k][2 + h];
        }
        if (kKind == kLate && h == 1)
          sum.low[h] += L::words(m.at[k][0]);
        const Words low = sum.low[h] + carry[h];
        x.at[k][h] = L::limb(low & kMask);
        carry[h] = sum.high[h] + (low >> kBits);
      }
    }
    if (kKind == kLate && any(carry[1])) { // x1 passed R by less than 6 N: add R mod N instead
      const Words passed = -carry[1];
      Words low{};
      for (int k = 0; k < limbs; k++, low >>= kBits) {
        low += L::words(x.at[k][1]) + (passed & modulus.one[2 * k]);
        x.at[k][1] = L::limb(low & kMask);
      }
    }
  }

  static bool any(const Words &words) {
    uint64_t all = 0;
    for (int lane = 0; lane < kLanes; lane++)
      all |= words[lane];
    return all;
  }

  static Limb across(const uint64_t *const *rows, size_t i) {
    Words words;
    for (int lane = 0; lane < kLanes; lane++)
      words[lane] = rows[lane][i];
    return L::limb(words);
  }

  void gather(Pair &x, const uint64_t *const *rows) const {
    for (size_t i = 0; i < width; i++)
      x.at[i / 2][i % 2] = across(rows, i);
  }

  void broadcast(Pair &x, const uint64_t *row) const {
    for (size_t i = 0; i < width; i++)
      x.at[i / 2][i % 2] = L::limb(Words{} + row[i]);
  }

  void put(Pair &x, int lane, const uint64_t *row) const {
    for (size_t i = 0; i < width; i++)
      x.at[i / 2][i % 2][lane] = L::limb(Words{} + row[i])[0];
  }

  void take(const Pair &x, int lane, uint64_t *row) const {
    for (size_t i = 0; i < width; i++)
      row[i] = L::words(x.at[i / 2][i % 2])[lane];
  }

  // The item that a lane works on. Lanes past the end of the batch repeat its last item.
  static size_t item(size_t start, int lane, size_t count) {
    return start + lane < count ? start + lane : count - 1;
  }

  // The rows that step s takes from an index of `count` by `steps`. The last step repeats.
  void find(const uint64_t *source, const int64_t *index, size_t start, size_t count, size_t s,
            size_t steps, const uint64_t **rows) const {
    for (int lane = 0; lane < kLanes; lane++)
      rows[lane] =
          source + index[item(start, lane, count) * steps + (s < steps ? s : steps - 1)] * width;
  }

  static uint64_t read_limb(const uint8_t *bytes, size_t size, int limb) {
    const size_t bit = size_t(limb) * kBits, at = bit / 8;
    uint64_t word = 0;
    if (at + 8 <= size)
      memcpy(&word, bytes + at, 8);
    else if (at < size)
      memcpy(&word, bytes + at, size - at);
    return word >> (bit % 8) & kMask;
  }

  // Writes a number below 2 N^2, given in limbs, as its remainder in little-endian bytes.
  void write_reduced(const Words *number, int lane, uint8_t *bytes, size_t size) const {
    size_t top = width - 1;
    while (top > 0 && number[top][lane] == modulus.square[top])
      top--;
    const uint64_t subtract = number[top][lane] >= modulus.square[top] ? kMask : 0;
    uint8_t buffer[2 * kMaxLimbs * 8];
    uint64_t borrow = 0, pending = 0;
    for (size_t i = 0; i < width; i++) {
      const uint64_t difference = number[i][lane] - (modulus.square[i] & subtract) - borrow;
      const size_t bit = i * kBits;
      borrow = difference >> 63;
      pending |= (difference & kMask) << (bit % 8);
      memcpy(buffer + bit / 8, &pending, 8);
      pending >>= (bit % 8 + kBits) / 8 * 8;
    }
    memcpy(bytes, buffer, size);
  }

public:
  // out[k] = the sum over d of digits[k][d] * weights[d]. A digit is below R and a weight's halves
  // are below N, so each term's halves are at most 2 N + 1, and four terms stay below 9 N.
  static void load(const Modulus &modulus, const uint8_t *digits, size_t count, size_t per_number,
                   size_t digit_bytes, const uint64_t *weights, uint64_t *out) {
    Ring ring(modulus);
    Pair total, term, digit;
    for (size_t start = 0; start < count; start += kLanes) {
      for (int i = 0; i < ring.limbs; i++)
        total.at[i][0] = total.at[i][1] = Limb{};
      for (size_t d = 0; d < per_number; d++) {
        for (int i = 0; i < ring.limbs; i++) {
          Words words;
          for (int lane = 0; lane < kLanes; lane++) {
            const size_t place = item(start, lane, count) * per_number + d;
            words[lane] = read_limb(digits + place * digit_bytes, digit_bytes, i);
          }
          digit.at[i][0] = L::limb(words);
        }
        ring.broadcast(term, weights + d * ring.width);
        ring.multiply<kShort>(term, digit);
        for (int half = 0; half < 2; half++) {
          Words carry{};
          for (int i = 0; i < ring.limbs; i++, carry >>= kBits) {
            carry += L::words(total.at[i][half]) + L::words(term.at[i][half]);
            total.at[i][half] = L::limb(carry & kMask);
          }
        }
      }
      for (int lane = 0; lane < kLanes && start + lane < count; lane++)
        ring.take(total, lane, out + (start + lane) * ring.width);
    }
  }

  // out[k] = source[k] as an integer in [0, N^2). Dividing by R leaves x0 <= N and x1 <= N + 1.
  static void store(const Modulus &modulus, const uint64_t *source, size_t count, size_t bytes,
                    uint8_t *out) {
    Ring ring(modulus);
    const uint64_t plain_one[2 * kMaxLimbs] = {1};
    Pair x, unit;
    ring.broadcast(unit, plain_one);
    for (size_t start = 0; start < count; start += kLanes) {
      const uint64_t *rows[kLanes];
      for (int lane = 0; lane < kLanes; lane++)
        rows[lane] = source + item(start, lane, count) * ring.width;
      ring.gather(x, rows);
      ring.multiply<kShort>(x, unit);
      Words number[2 * kMaxLimbs], carry{};
      for (int column = 0; column < 2 * ring.limbs; column++) {
        Sum x1n[2]; // a Sum holds only half a column
        const int first = column < ring.limbs ? 0 : column - ring.limbs + 1;
        for (int i = first, j = column - first; j >= first; i += 2, j -= 2) {
          x1n[0].add(x.at[i][1], ring.n[j]);
          if (j > first)
            x1n[1].add(x.at[i + 1][1], ring.n[j - 1]);
        }
        carry += x1n[0].low() + x1n[1].low();
        carry += column < ring.limbs ? L::words(x.at[column][0]) : Words{};
        number[column] = carry & kMask;
        carry = x1n[0].high() + x1n[1].high() + (carry >> kBits);
      }
      for (int lane = 0; lane < kLanes && start + lane < count; lane++)
        ring.write_reduced(number, lane, out + (start + lane) * bytes, bytes);
    }
  }

  // out[k] = the product of source[index[i]] for i in [offsets[k], offsets[k + 1]).
  // A lane that ends its list starts the next one, so lists may differ in length.
  static void products(const Modulus &modulus, const uint64_t *source, const int64_t *index,
                       const int64_t *offsets, size_t count, uint64_t *out) {
    Ring ring(modulus);
    const auto row = [&](int64_t i) { return source + size_t(index[i]) * ring.width; };
    Pair x, y;
    ring.broadcast(x, modulus.one);
    size_t next = 0, list[kLanes] = {};
    int64_t at[kLanes] = {}, end[kLanes] = {};
    for (size_t s = 0;; s++) {
      const uint64_t *rows[kLanes];
      bool busy = false;
      for (int lane = 0; lane < kLanes; lane++) {
        for (; at[lane] == end[lane] && next < count; next++) {
          const int64_t first = offsets[next], length = offsets[next + 1] - first;
          for (int64_t i = first + length; i < first + length + 2 && i < offsets[count]; i++)
            ring.prefetch(row(i));
          if (length < 2) {
            memcpy(out + next * ring.width, length ? row(first) : modulus.one, 8 * ring.width);
            continue;
          }
          ring.put(x, lane, row(first));
          list[lane] = next, at[lane] = first + 1, end[lane] = first + length;
        }
        busy |= at[lane] < end[lane];
        rows[lane] = at[lane] < end[lane] ? row(at[lane]) : modulus.one;
      }
      if (!busy)
        return;
      ring.gather(y, rows);
      for (int lane = 0; lane < kLanes; lane++)
        if (at[lane] + 1 < end[lane])
          rows[lane] = row(at[lane] + 1);
      for (int lane = 0; lane < kLanes && s % kAhead == 0; lane++)
        for (int64_t i = at[lane] + 2; i < at[lane] + 2 + int64_t(kAhead) && i < offsets[count];
             i++)
          ring.touch(row(i));
      ring.multiply<kAny>(x, y, rows);
      for (int lane = 0; lane < kLanes; lane++)
        if (at[lane] < end[lane] && ++at[lane] == end[lane])
          ring.take(x, lane, out + list[lane] * ring.width);
    }
  }

  // out[k] starts as 1; step s multiplies it by source[index[k][s]], then squares it squarings[s]
  // times. That covers windowed powers to a shared exponent, and packing.
  static void chains(const Modulus &modulus, const uint64_t *source, const int64_t *index,
                     const int64_t *squarings, size_t count, size_t steps, uint64_t *out) {
    Ring ring(modulus);
    Pair x, y;
    for (size_t start = 0; start < count; start += kLanes) {
      for (size_t s = 0; s < steps; s++) {
        const uint64_t *rows[kLanes], *next[kLanes];
        ring.find(source, index, start, count, s, steps, rows);
        ring.find(source, index, start, count, s + 1, steps, next);
        ring.gather(s ? y : x, rows);
        if (s)
          ring.multiply<kAny>(x, y, next);
        for (int64_t k = 0; k < squarings[s]; k++)
          ring.multiply<kSquare>(x, x);
      }
      for (int lane = 0; lane < kLanes && start + lane < count; lane++)
        ring.take(x, lane, out + (start + lane) * ring.width);
    }
  }

  // out[k] = the product of table[index[k][s]] over s, for a number of steps that four divides.
  // An entry a (1 + t N) is the limbs of a, then those of t R mod N, both below 2 N. The t's only
  // add up. Two a's give a a' / R = u - m N / R in two half-size products, and such pairs multiply
  // like the usual ones, except that the new quotient is added after the reduction. That makes
  // three and a half half-size products an entry, in place of five.
  static void lookups(const Modulus &modulus, const uint64_t *table, const int64_t *index,
                      size_t count, size_t steps, uint64_t *out) {
    Ring ring(modulus);
    const int limbs = ring.limbs;
    Pair x, y[2];
    for (size_t start = 0; start < count; start += kLanes) {
      uint64_t t[kLanes][kMaxLimbs] = {};
      const uint64_t *rows[4][kLanes];
      for (size_t s = 0; s < steps; s += 4) {
        for (int e = 0; e < 4; e++) {
          ring.find(table, index, start, count, s + e, steps, rows[e]);
          for (int i = 0; i < limbs; i++)
            y[e / 2].at[i][e % 2] = across(rows[e], i);
          for (int lane = 0; lane < kLanes; lane++)
            for (int i = 0; i < limbs; i++)
              t[lane][i] += rows[e][lane][limbs + i];
          ring.find(table, index, start, count, s + e + 4, steps, rows[e]);
        }
        for (int lane = 0; lane < kLanes; lane++)
          for (int e = 0; e < 4; e++)
            ring.touch(rows[e][lane]);
        ring.multiply<kTwins>(y[0], y[1], rows[0], rows[1]);
        for (int i = 0; i < limbs; i++) {
          y[1].at[i][0] = y[0].at[i][1], y[1].at[i][1] = ring.m.at[i][1];
          y[0].at[i][1] = ring.m.at[i][0];
        }
        if (s)
          ring.multiply<kLate>(x, y[0], rows[2]);
        else
          x = y[0];
        ring.multiply<kLate>(x, y[1], rows[3]);
      }
      for (int i = 0; i < limbs; i++) { // back to the usual pair: x1 (N - 1) / R
        y[0].at[i][0] = Limb{}, y[0].at[i][1] = x.at[i][1];
        y[1].at[i][0] = L::limb(Words{} + (modulus.n[i] - (i == 0)));
      }
      ring.multiply<kShort>(y[0], y[1]);
      ring.broadcast(y[1], modulus.one);
      Words carry{};
      for (int i = 0; i < limbs; i++, carry >>= kBits) {
        for (int lane = 0; lane < kLanes; lane++)
          carry[lane] += t[lane][i] + modulus.one[2 * i + 1];
        x.at[i][1] = y[0].at[i][1], y[1].at[i][1] = L::limb(carry & kMask);
      }
      ring.multiply<kAny>(x, y[1]);
      for (int lane = 0; lane < kLanes && start + lane < count; lane++)
        ring.take(x, lane, out + (start + lane) * ring.width);
    }
  }

  static uint64_t spin(uint64_t products) {
    constexpr int kSums = 5, kRun = 15;
    Words total = Words{} + products;
    const Limb a = L::limb(total & kMask);
    for (uint64_t done = 0; done < products; done += kSums * kRun) {
      Sum sums[kSums];
      Limb b = a;
#pragma GCC unroll 1
      for (int i = 0; i < kRun; i++)
        for (Sum &sum : sums) {
          L::hide(b);
          sum.add(a, b);
        }
      for (const Sum &sum : sums)
        total += sum.low() + sum.high();
    }
    return total[0];
  }

  static constexpr Operations operations() {
    constexpr int most = L::kMaxLimbs < kMaxLimbs ? L::kMaxLimbs : kMaxLimbs;
    return {kBits, most, load, store, products, chains, lookups, spin};
  }
};

} // namespace
