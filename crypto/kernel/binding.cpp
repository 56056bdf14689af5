// The kernel as Python sees it. Every size and index is checked here, and the GIL is released.
#include "kernel.h"
#include <algorithm>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <stdexcept>

namespace nb = nanobind;

namespace {

template <class T, size_t N>
using Array = nb::ndarray<T, nb::ndim<N>, nb::c_contig, nb::device::cpu>;
using Source = Array<const uint64_t, 2>;
using Target = Array<uint64_t, 2>;
using Words = std::vector<uint64_t>;

void require(bool condition, const char *problem) {
  if (!condition)
    throw std::invalid_argument(problem);
}

bool supported(const std::string &lanes) {
  if (lanes == "ifma")
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512ifma");
  if (lanes == "avx2")
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  return lanes == "emulated";
}

int limbs_for(const Operations &operations, int bits) {
  return (bits + kSpareBits + operations.limb_bits - 1) / operations.limb_bits;
}

const Operations &choose(const std::string &lanes, int bits) {
  require(supported(lanes), "this CPU lacks those lanes");
  require(bits >= 2 && bits <= 4096, "the modulus must have 2 to 4096 bits");
  if (lanes != "avx2")
    return lanes == "ifma" ? kIfma : kEmulatedIfma;
  return *std::find_if(kAvx2, kAvx2 + 2,
                       [&](const Operations &o) { return limbs_for(o, bits) <= o.max_limbs; });
}

class Kernel {
  const Operations &operations;
  Modulus modulus{};

  template <class A> void check_residues(const A &array) const {
    require(array.shape(1) == 2 * size_t(modulus.limbs), "residues of another modulus");
  }

  template <class A> static void check_index(const A &index, const Source &source) {
    const auto inside = [&](int64_t i) { return uint64_t(i) < source.shape(0); };
    require(std::all_of(index.data(), index.data() + index.size(), inside), "index out of range");
  }

public:
  Kernel(const std::string &lanes, int bits, uint64_t inverse, const Words &n, const Words &bias,
         const Words &square, const Words &one)
      : operations(choose(lanes, bits)) {
    modulus.limbs = limbs_for(operations, bits);
    modulus.inverse = inverse;
    const auto fill = [&](uint64_t *target, const Words &words, size_t halves) {
      require(words.size() == halves * modulus.limbs, "a constant has the wrong length");
      std::copy(words.begin(), words.end(), target);
    };
    fill(modulus.n, n, 1);
    fill(modulus.bias, bias, 1);
    fill(modulus.square, square, 2);
    fill(modulus.one, one, 2);
  }

  void load(const Array<const uint8_t, 3> &digits, const Source &weights, const Target &out) const {
    check_residues(weights);
    check_residues(out);
    require(digits.shape(0) == out.shape(0) && digits.shape(1) == weights.shape(0), "wrong shape");
    require(digits.shape(1) <= kMaxDigits, "too many digits");
    require(8 * digits.shape(2) <= size_t(modulus.limbs * operations.limb_bits), "digit too long");
    operations.load(modulus, digits.data(), digits.shape(0), digits.shape(1), digits.shape(2),
                    weights.data(), out.data());
  }

  void store(const Source &source, const Array<uint8_t, 2> &out) const {
    check_residues(source);
    require(source.shape(0) == out.shape(0), "wrong shape");
    require(4 * out.shape(1) <= size_t(modulus.limbs * operations.limb_bits), "too many bytes");
    operations.store(modulus, source.data(), source.shape(0), out.shape(1), out.data());
  }

  void products(const Source &source, const Array<const int64_t, 1> &index,
                const Array<const int64_t, 1> &offsets, const Target &out) const {
    check_residues(source);
    check_residues(out);
    check_index(index, source);
    const int64_t *at = offsets.data();
    const size_t count = out.shape(0);
    require(offsets.size() == count + 1 && at[0] == 0 && size_t(at[count]) == index.size() &&
                std::is_sorted(at, at + count + 1),
            "offsets must rise from 0 to the length of the index");
    operations.products(modulus, source.data(), index.data(), at, count, out.data());
  }

  void chains(const Source &source, const Array<const int64_t, 2> &index,
              const Array<const int64_t, 1> &squarings, const Target &out) const {
    check_residues(source);
    check_residues(out);
    check_index(index, source);
    require(index.shape(0) == out.shape(0) && index.shape(1) == squarings.size(), "wrong shape");
    require(squarings.size() > 0, "a chain needs a step");
    operations.chains(modulus, source.data(), index.data(), squarings.data(), out.shape(0),
                      squarings.size(), out.data());
  }

  void lookups(const Source &table, const Array<const int64_t, 2> &index, const Target &out) const {
    check_residues(table);
    check_residues(out);
    check_index(index, table);
    require(index.shape(0) == out.shape(0) && index.shape(1) % 4 == 0, "wrong shape");
    require(index.shape(1) > 0 && index.shape(1) <= kMaxLookups, "too many look-ups, or none");
    operations.lookups(modulus, table.data(), index.data(), out.shape(0), index.shape(1),
                       out.data());
  }

  uint64_t spin(uint64_t products) const { return operations.spin(products); }
};

} // namespace

NB_MODULE(_kernel, module) {
  using Released = nb::call_guard<nb::gil_scoped_release>;
  module.def("supported", supported);
  module.def("shape", [](const std::string &lanes, int bits) {
    const Operations &operations = choose(lanes, bits);
    return std::pair(operations.limb_bits, limbs_for(operations, bits));
  });
  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<const std::string &, int, uint64_t, const Words &, const Words &, const Words &,
                    const Words &>())
      .def("load", &Kernel::load, Released())
      .def("store", &Kernel::store, Released())
      .def("products", &Kernel::products, Released())
      .def("chains", &Kernel::chains, Released())
      .def("lookups", &Kernel::lookups, Released())
      .def("spin", &Kernel::spin, Released());
  nb::set_leak_warnings(false);
}
