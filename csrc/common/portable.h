// Lets arithmetic be written once for the CPU and for CUDA.
#pragma once

#include <math.h>

#include <cstdint>
#include <cstring>

#ifdef __CUDACC__
#define CBR_SHARED __host__ __device__ __forceinline__
#define CBR_UNROLL _Pragma("unroll")
#else
#define CBR_SHARED inline
#define CBR_UNROLL _Pragma("GCC unroll 16")
#endif

namespace cbr {

// Unlike fmin and fmax, these compile to one vector instruction.
template <class T>
CBR_SHARED T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
CBR_SHARED T greater(T a, T b) {
  return a < b ? b : a;
}

template <class T>
CBR_SHARED T clamp(T value, T low, T high) {
  return lesser(greater(value, low), high);
}

template <class T>
CBR_SHARED bool is_nan(T value) {
  return value != value;
}

CBR_SHARED int64_t ceil_div(int64_t count, int64_t size) { return (count + size - 1) / size; }

// The last i under `count` whose value_at(i) is at most `value`, or 0. The values must not fall.
template <class T, class ValueAt>
CBR_SHARED int64_t last_at_most(int64_t count, T value, ValueAt value_at) {
  int64_t low = 0;
  for (int64_t high = count; high - low > 1;) {
    const int64_t middle = (low + high) / 2;
    (value_at(middle) <= value ? low : high) = middle;
  }
  return low;
}

template <class To, class From>
CBR_SHARED To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace cbr
