// Products of one party's bits and the other's values, from the transfers' pads.
#include "hashing.h"
#include <type_traits>

namespace {

// Runs `work(length)`. The commonest lengths are constants there, so that their loops unroll.
template <class Work> void with_length(size_t length, Work work) {
  if (length == 1)
    work(std::integral_constant<size_t, 1>());
  else if (length == 2)
    work(std::integral_constant<size_t, 2>());
  else
    work(length);
}

// The row and term of a transfer.
struct Place {
  size_t row = 0;
  size_t term = 0;

  void advance(size_t terms) {
    if (++term == terms) {
      term = 0;
      row++;
    }
  }
};

} // namespace

size_t masked_bytes(const Product &product) {
  size_t bytes = 0;
  for (size_t term = 0; term < product.terms; term++)
    bytes += byte_count(product.width - term);
  return product.rows * product.length * bytes;
}

void mask_values(const Batch &batch, const Product &product, const uint64_t *values,
                 const uint64_t *top_values, uint8_t *masked) {
  const uint8_t *end = masked + masked_bytes(product);
  with_length(product.length, [=, &batch](auto length) {
    Pads if_zero(batch, length);
    Pads if_one(batch, length);
    const size_t stride = if_zero.stride();
    uint8_t *out = masked;
    Place place;
    for (size_t start = 0; start < batch.count;) {
      const size_t count = if_zero.compute(start, [](size_t) { return 0; });
      start += if_one.compute(start, [](size_t) { return 1; });
      const uint64_t *zero = if_zero.words();
      const uint64_t *one = if_one.words();
      for (size_t i = 0; i < count; i++, zero += stride, one += stride) {
        const bool is_top = place.term + 1 == product.terms;
        const uint64_t *row = (is_top ? top_values : values) + place.row * length;
        const uint64_t mask = low_mask(product.width - place.term);
        const size_t bytes = byte_count(product.width - place.term);
        for (size_t value = 0; value < length; value++, out += bytes)
          store_word(out, end, (row[value] + zero[value] - one[value]) & mask, bytes);
        place.advance(product.terms);
      }
    }
  });
}

void sum_pads(const Batch &batch, const Product &product, const Bit *flips, uint64_t *total) {
  with_length(product.length, [=, &batch](auto length) {
    Pads pads(batch, length);
    const size_t stride = pads.stride();
    Place place;
    for (size_t start = 0; start < batch.count;) {
      const size_t count = pads.compute(start, [=](size_t transfer) { return flips[transfer]; });
      const uint64_t *pad = pads.words();
      for (size_t i = 0; i < count; i++, pad += stride) {
        const uint64_t negate = all_bits_if(flips[start + i]);
        const uint64_t keep = all_bits_if(place.term != 0); // `total` starts as junk
        uint64_t *__restrict row = total + place.row * length;
        for (size_t value = 0; value < length; value++)
          row[value] = (row[value] & keep) + (((pad[value] ^ negate) - negate) << place.term);
        place.advance(product.terms);
      }
      start += count;
    }
  });
}

void add_masked(const Product &product, const uint8_t *masked, const Bit *bits, uint64_t *total) {
  const uint8_t *end = masked + masked_bytes(product);
  with_length(product.length, [=](auto length) {
    const uint8_t *in = masked;
    for (size_t row = 0; row < product.rows; row++) {
      uint64_t *__restrict sums = total + row * length;
      for (size_t term = 0; term < product.terms; term++) {
        const size_t bytes = byte_count(product.width - term);
        const uint64_t mask = low_mask(8 * bytes) & all_bits_if(bits[row * product.terms + term]);
        for (size_t value = 0; value < length; value++, in += bytes)
          sums[value] += (load_word(in, end) & mask) << term;
      }
    }
  });
}

void pad_bits(const Batch &batch, bool other_key, size_t count, Bit *bits) {
  Pads pads(batch, 1);
  for (size_t start = 0; start < batch.count;) {
    const size_t transfers = pads.compute(start, [=](size_t) { return other_key; });
    const uint64_t *words = pads.words();
    for (size_t bit = 0; bit < count; bit++) {
      Bit *__restrict out = bits + bit * batch.count + start;
      for (size_t i = 0; i < transfers; i++)
        out[i] = words[2 * i] >> bit & 1;
    }
    start += transfers;
  }
}
