// How the kernels' arguments are written in Python: as plain tuples, which are cheap to pass.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "cpu/kernels.h"

namespace cbr {

// Loads a Value from a tuple of its Fields.
template <class Value, class... Fields>
struct TupleCaster {
  PYBIND11_TYPE_CASTER(Value, pybind11::detail::const_name("tuple"));

  template <class Build>
  bool load_with(pybind11::handle source, Build build) {
    value = std::apply(build, source.cast<std::tuple<Fields...>>());
    return true;
  }

  bool load(pybind11::handle source, bool) {
    return load_with(source, [](auto... fields) { return Value{fields...}; });
  }
};

}  // namespace cbr

namespace pybind11::detail {

template <>
struct type_caster<cbr::RoiSampling> : cbr::TupleCaster<cbr::RoiSampling, int64_t, int64_t, bool> {};

template <>
struct type_caster<cbr::ValueRule> : cbr::TupleCaster<cbr::ValueRule, bool, bool> {};

template <>
struct type_caster<cbr::KeepLimits> : cbr::TupleCaster<cbr::KeepLimits, int64_t, int64_t> {};

// Evaluation runs without torch, and so a contiguous NumPy array serves as a tensor too.
template <>
struct type_caster<cbr::Tensor> : cbr::TupleCaster<cbr::Tensor, uintptr_t, int, int64_t, int64_t> {
  bool load(handle source, bool) {
    if (source.is_none()) return true;
    if (!isinstance<tuple>(source)) return load_array<int64_t>(source) || load_array<double>(source);
    return load_with(source, [](uintptr_t address, int dtype, auto... sizes) {
      return cbr::Tensor{reinterpret_cast<void*>(address), cbr::DType(dtype), sizes...};
    });
  }

  template <class T>
  bool load_array(handle source) {
    if (!isinstance<array_t<T, array::c_style>>(source)) return false;
    const auto given = reinterpret_borrow<array>(source);
    const int64_t columns = given.ndim() > 1 ? given.shape(1) : 1;
    value = {const_cast<void*>(given.data()), cbr::dtype_of<T>(), given.shape(0), columns};
    return given.ndim() <= 2;
  }
};

template <>
struct type_caster<cbr::cpu::Columns>
    : cbr::TupleCaster<cbr::cpu::Columns, cbr::Tensor, cbr::Tensor, cbr::Tensor, cbr::Tensor> {};

template <>
struct type_caster<cbr::Suppression<double>>
    : cbr::TupleCaster<cbr::Suppression<double>, int, double, double, bool, double, double, double> {
  bool load(handle source, bool) {
    return load_with(
        source, [](int decay, auto... rest) { return cbr::Suppression<double>{cbr::Decay(decay), rest...}; });
  }
};

template <>
struct type_caster<cbr::MoveRule> : cbr::TupleCaster<cbr::MoveRule, int, double, int64_t, bool> {
  bool load(handle source, bool) {
    return load_with(source, [](int move, auto... rest) { return cbr::MoveRule{cbr::Move(move), rest...}; });
  }
};

// Four numbers a region: the fraction and shift of its start, then of its end.
template <>
struct type_caster<cbr::Regions> {
  PYBIND11_TYPE_CASTER(cbr::Regions, const_name("list[float]"));

  bool load(handle source, bool) {
    const auto numbers = source.cast<std::vector<double>>();
    if (numbers.size() % 4 != 0 || numbers.size() > 4 * cbr::kMaxRegions) return false;
    value = {};
    for (size_t i = 0; i < numbers.size(); i += 4) {
      value.items[value.count++] = {{numbers[i], numbers[i + 1]}, {numbers[i + 2], numbers[i + 3]}};
    }
    return true;
  }
};

}  // namespace pybind11::detail
