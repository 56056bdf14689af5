// The tree kernel as Python sees it: the module hetero_boost.tree._tree_kernel.
//
// The GIL is released during each operation, so threads compute in parallel. An input of another
// type or layout is converted. An output never is, since the result would be lost with the copy.
#include "growing.h"
#include "ranking.h"
#include "shap.h"
#include "splitting.h"
#include "walking.h"
#include <nanobind/stl/vector.h>

namespace nb = nanobind;
using namespace nb::literals;

NB_MODULE(_tree_kernel, module) {
  const nb::call_guard<nb::gil_scoped_release> no_gil;

  module.def("count_edges", count_edges, "values"_a, "edges"_a, "out"_a.noconvert(), no_gil);
  module.def("sum_by", sum_by, "values"_a, "group_of_row"_a, "out"_a.noconvert(), no_gil);
  module.def("count_by", count_by, "sampled"_a, "group_of_row"_a, "out"_a.noconvert(), no_gil);
  module.def("histograms", histograms, "bins"_a, "columns"_a, "values"_a, "node_of_row"_a,
             "sampled"_a, "out"_a.noconvert(), no_gil);
  module.def("find_sides", find_sides, "bins"_a, "column_of_choice"_a, "bin_goes_left"_a,
             "choice_of_row"_a, "out"_a.noconvert(), no_gil);
  module.def("send_right", send_right, "choice_of_row"_a, "choices"_a, "goes_left"_a,
             "child_of_row"_a.noconvert(), no_gil);

  nb::class_<SplitRules>(module, "SplitRules")
      .def(nb::init<double, double, double, double, bool, int, int>(), "l1"_a, "l2"_a,
           "min_child_weight"_a, "most_step"_a, "steps_are_clipped"_a, "gradient_exponent"_a,
           "hessian_exponent"_a);
  nb::class_<SplitSearch>(module, "SplitSearch")
      .def(nb::init<const SplitRules &, const std::vector<bool> &, const std::vector<int> &>(),
           "rules"_a, "categorical"_a, "monotone"_a)
      .def("best", &SplitSearch::best, "histograms"_a, "totals"_a, "bounds"_a,
           "gains"_a.noconvert(), "columns"_a.noconvert(), "left"_a.noconvert(),
           "left_sums"_a.noconvert(), no_gil);

  module.def("count_from_top", count_from_top, "scores"_a, "positives"_a, "out"_a.noconvert(),
             no_gil);

  module.def("route_numbers", route_numbers, "cells"_a, "thresholds"_a, "missing_left"_a,
             "out"_a.noconvert(), no_gil);
  module.def("mark_leaves", mark_leaves, "leaves"_a, "tree_of_leaf"_a, "arrived"_a,
             "reached"_a.noconvert(), no_gil);
  module.def("walk_answered", walk_answered, "roots"_a, "left"_a, "party"_a, "split"_a, "answers"_a,
             "reached"_a.noconvert(), no_gil);
  module.def("add_leaf_values", add_leaf_values, "values"_a, "reached"_a, "scores"_a.noconvert(),
             no_gil);

  module.def("add_shap_values", add_shap_values, "node"_a, "turns_left"_a, "player"_a, "column"_a,
             "cover_share"_a, "value"_a, "class_of_leaf"_a, "points"_a, "weights"_a, "goes_left"_a,
             "class_of_row"_a, "out"_a.noconvert(), no_gil);
}
