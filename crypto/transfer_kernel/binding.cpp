// The transfer kernel as Python sees it: the module hetero_crypto._transfers, at both parties.
//
// The arithmetic trusts its arguments, so every size is checked here. A failed check is a
// ValueError in Python. The GIL is released during each operation, so threads compute in parallel.
#include "transfers.h"
#include <cpuid.h>
#include <initializer_list>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <stdexcept>

namespace nb = nanobind;

namespace {

template <class T, size_t kAxes>
using Array = nb::ndarray<T, nb::ndim<kAxes>, nb::c_contig, nb::device::cpu>;
template <size_t kAxes> using WordsIn = Array<const uint64_t, kAxes>;
template <size_t kAxes> using BytesIn = Array<const uint8_t, kAxes>;
using BitsIn = Array<const bool, 1>;

void require(bool condition, const char *problem) {
  if (!condition)
    throw std::invalid_argument(problem);
}

// Older compilers cannot ask for VAES by name.
bool has_vaes() {
  unsigned eax, ebx, ecx, edx;
  return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && ecx & bit_VAES;
}

bool supported(size_t lanes) {
  static const bool vaes = has_vaes(); // asked once, as it is slow in a virtual machine
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("aes"))
    return false;
  return lanes == 1 || (lanes == 2 && vaes) ||
         (lanes == 4 && vaes && __builtin_cpu_supports("avx512f"));
}

void check_cpu(size_t lanes) { require(supported(lanes), "this CPU lacks these instructions"); }

template <class Checked> void check(const Checked &array, std::initializer_list<size_t> shape) {
  size_t axis = 0;
  for (size_t length : shape)
    require(array.shape(axis++) == length, "wrong shape");
}

const Bit *bits_of(const BitsIn &bits) { return reinterpret_cast<const Bit *>(bits.data()); }

// Checks what both ends of the extension have.
Streams checked_streams(size_t lanes, const BytesIn<3> &seeds, uint64_t first, size_t count,
                        size_t correction_bytes) {
  check_cpu(lanes);
  check(seeds, {kGroups, kSeeds, kBlockBytes});
  require(first % kStep == 0 && count % kStep == 0, "transfers are made in whole steps");
  require(correction_bytes == (kGroups - 1) * count / 8, "wrong shape");
  return {seeds.data(), first, lanes};
}

void choose(size_t lanes, const BytesIn<3> &seeds, uint64_t first, const Array<bool, 1> &choices,
            const Array<uint64_t, 2> &keys, const Array<uint8_t, 1> &correction) {
  const size_t count = choices.shape(0);
  check(keys, {count, 2});
  extend_choosing(checked_streams(lanes, seeds, first, count, correction.size()), count,
                  reinterpret_cast<Bit *>(choices.data()), keys.data(), correction.data());
}

void offer(size_t lanes, const BytesIn<3> &seeds, uint64_t first, const WordsIn<1> &delta,
           const BytesIn<1> &correction, const Array<uint64_t, 2> &keys) {
  const size_t count = keys.shape(0);
  check(keys, {count, 2});
  check(delta, {2});
  extend_offering(checked_streams(lanes, seeds, first, count, correction.size()), count,
                  delta.data(), correction.data(), keys.data());
}

// A `Batch` that keeps its keys alive.
struct HeldBatch : Batch {
  WordsIn<2> held;

  HeldBatch(size_t lanes, const nb::bytes &hash_key, const WordsIn<2> &all_keys,
            const WordsIn<1> &delta_words, uint64_t first_number)
      : held(all_keys) {
    check_cpu(lanes);
    require(hash_key.size() == kBlockBytes, "wrong length of key");
    check(held, {held.shape(0), 2});
    check(delta_words, {2});
    permutation.set_key(reinterpret_cast<const uint8_t *>(hash_key.c_str()), lanes);
    keys = held.data();
    count = held.shape(0);
    delta[0] = delta_words.data()[0];
    delta[1] = delta_words.data()[1];
    first = first_number;
  }
};

// `rows` is any array that is [row, value].
template <class Rows>
Product checked_product(const Rows &rows, size_t terms, size_t width, size_t transfers) {
  require(1 <= terms && terms <= width && width <= 64, "wrong width");
  require(transfers % terms == 0 && transfers / terms == rows.shape(0), "wrong shape");
  return {rows.shape(0), terms, rows.shape(1), width};
}

// `tables` is any array that is [row, byte].
template <class Rows>
Tables checked_tables(const Batch &batch, const Rows &tables, size_t index_bits) {
  const size_t bits = 8 * tables.shape(1);
  require(1 <= index_bits && index_bits <= 32, "wrong number of entries");
  const size_t entry_bits = bits >> index_bits;
  require(entry_bits > 0 && entry_bits <= 64 && entry_bits << index_bits == bits &&
              (entry_bits % 8 == 0 || 8 % entry_bits == 0),
          "wrong size of entry");
  require(batch.count == index_bits * tables.shape(0), "wrong shape");
  return {tables.shape(0), index_bits, tables.shape(1)};
}

void checked_mask_values(const HeldBatch &batch, const WordsIn<2> &values,
                         const WordsIn<2> &top_values, size_t terms, size_t width,
                         const Array<uint8_t, 1> &masked) {
  const Product product = checked_product(values, terms, width, batch.count);
  check(top_values, {product.rows, product.length});
  check(masked, {masked_bytes(product)});
  mask_values(batch, product, values.data(), top_values.data(), masked.data());
}

void checked_sum_pads(const HeldBatch &batch, const BitsIn &flips, size_t terms,
                      const Array<uint64_t, 2> &total) {
  check(flips, {batch.count});
  sum_pads(batch, checked_product(total, terms, 64, batch.count), bits_of(flips), total.data());
}

void checked_add_masked(const BytesIn<1> &masked, const BitsIn &bits, size_t terms, size_t width,
                        const Array<uint64_t, 2> &total) {
  check_cpu(1);
  const Product product = checked_product(total, terms, width, bits.shape(0));
  check(masked, {masked_bytes(product)});
  add_masked(product, masked.data(), bits_of(bits), total.data());
}

void checked_pad_bits(const HeldBatch &batch, bool other_key, const Array<bool, 2> &bits) {
  require(bits.shape(0) <= 64 && bits.shape(1) == batch.count, "wrong shape");
  pad_bits(batch, other_key, bits.shape(0), reinterpret_cast<Bit *>(bits.data()));
}

void checked_pack_tables(const WordsIn<2> &tables, const WordsIn<1> &shares, size_t width,
                         const Array<uint8_t, 2> &packed) {
  const size_t rows = tables.shape(0);
  const size_t entries = tables.shape(1);
  check_cpu(1);
  require(1 <= width && width <= 64, "wrong width");
  check(shares, {rows});
  check(packed, {rows, entries * byte_count(width)});
  pack_tables(tables.data(), shares.data(), rows, entries, width, packed.data());
}

void checked_seal_tables(const HeldBatch &batch, const BitsIn &flips, size_t index_bits,
                         const Array<uint8_t, 2> &tables) {
  check(flips, {batch.count});
  seal_tables(batch, checked_tables(batch, tables, index_bits), bits_of(flips), tables.data());
}

void checked_open_entries(const HeldBatch &batch, const WordsIn<1> &indices, size_t index_bits,
                          const BytesIn<2> &sealed, const Array<uint64_t, 1> &entries) {
  const Tables shape = checked_tables(batch, sealed, index_bits);
  check(indices, {shape.rows});
  check(entries, {shape.rows});
  open_entries(batch, shape, indices.data(), sealed.data(), entries.data());
}

} // namespace

NB_MODULE(_transfers, module) {
  using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
  const auto in = nb::arg();              // an array that is not contiguous is copied
  const auto out = nb::arg().noconvert(); // a copy would lose the result
  nb::class_<HeldBatch>(module, "Batch")
      .def(nb::init<size_t, const nb::bytes &, const WordsIn<2> &, const WordsIn<1> &, uint64_t>());
  module.def("supported", supported);
  module.def("choose", choose, in, in, in, out, out, out, WithoutGil());
  module.def("offer", offer, in, in, in, in, in, out, WithoutGil());
  module.def("mask_values", checked_mask_values, in, in, in, in, in, out, WithoutGil());
  module.def("sum_pads", checked_sum_pads, in, in, in, out, WithoutGil());
  module.def("add_masked", checked_add_masked, in, in, in, in, out, WithoutGil());
  module.def("pad_bits", checked_pad_bits, in, in, out, WithoutGil());
  module.def("pack_tables", checked_pack_tables, in, in, in, out, WithoutGil());
  module.def("seal_tables", checked_seal_tables, in, in, in, out, WithoutGil());
  module.def("open_entries", checked_open_entries, in, in, in, in, out, WithoutGil());
}
