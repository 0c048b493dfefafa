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

template <class To, class From>
CBR_SHARED To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace cbr
