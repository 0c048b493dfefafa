// A contiguous tensor that Python owns, seen as a matrix. Python has checked its shape and device.
#pragma once

#include <stdexcept>

#include "common/half.h"

namespace cbr {

// In the order of _DTYPE_CODES in cbr_fast/ops/_native.py.
enum class DType { kFloat16, kBFloat16, kFloat32, kFloat64, kInt64, kUInt8 };

template <class T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, Half>) return DType::kFloat16;
  if constexpr (std::is_same_v<T, BFloat16>) return DType::kBFloat16;
  if constexpr (std::is_same_v<T, float>) return DType::kFloat32;
  if constexpr (std::is_same_v<T, double>) return DType::kFloat64;
  return std::is_same_v<T, int64_t> ? DType::kInt64 : DType::kUInt8;
}

struct Tensor {
  void* data = nullptr;  // null for an absent or empty tensor
  DType dtype = DType::kFloat32;
  int64_t rows = 0;
  int64_t columns = 0;

  template <class T>
  T* as() const {
    if (data && dtype != dtype_of<T>()) throw std::logic_error("a kernel was given the wrong dtype");
    return static_cast<T*>(data);
  }
};

// Calls body with a value of the tensor's element type: float or double.
template <class Body>
auto with_real_type(const Tensor& tensor, Body body) {
  return tensor.dtype == DType::kFloat64 ? body(double{}) : body(float{});
}

// The same for features, which may also be 16 bits wide.
template <class Body>
void with_feature_type(const Tensor& tensor, Body body) {
  if (tensor.dtype == DType::kFloat16) return body(Half{});
  if (tensor.dtype == DType::kBFloat16) return body(BFloat16{});
  with_real_type(tensor, body);
}

}  // namespace cbr
