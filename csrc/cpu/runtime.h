// Threads and SIMD for the CPU kernels.
#pragma once

#include <functional>
#include <type_traits>

#include "common/portable.h"

namespace cbr::cpu {

enum class Simd { kBaseline, kAvx2, kAvx512 };

// The widest that the processor has, unless the environment variable CBR_SIMD names a narrower one.
Simd simd_level();
const char* simd_name();

// Whether the processor multiplies bfloat16 itself. Emulating it is slower than float32.
bool has_bfloat16();

// Takes the address of torch_parallel_for, so that kernels share torch's threads and obey its thread count.
void use_thread_pool(uintptr_t parallel_for_address);

// Asks the system to back a fresh buffer with huge pages: faulting in small ones costs more than filling
// them.
void prefer_huge_pages(uintptr_t address, int64_t bytes);

using RangeFunction = void (*)(int64_t begin, int64_t end, void* context);
void run_ranges(int64_t count, int64_t grain, RangeFunction function, void* context);

// A body with a third parameter is told how many bytes a vector register holds.
template <int kVectorBytes, class Body>
void run_body(int64_t begin, int64_t end, void* body) {
  if constexpr (std::is_invocable_v<Body, int64_t, int64_t>) {
    (*static_cast<Body*>(body))(begin, end);
  } else {
    (*static_cast<Body*>(body))(begin, end, std::integral_constant<int, kVectorBytes>{});
  }
}

// `flatten` inlines the whole body, so each of these is the same source compiled for another instruction set.
template <class Body>
__attribute__((flatten)) void run_baseline(int64_t begin, int64_t end, void* body) {
  run_body<16, Body>(begin, end, body);
}

#ifdef __x86_64__
template <class Body>
__attribute__((flatten, target("avx2,fma"))) void run_avx2(int64_t begin, int64_t end, void* body) {
  run_body<32, Body>(begin, end, body);
}

template <class Body>
__attribute__((flatten, target("avx512f,avx512dq,avx512bw,avx512vl,fma"))) void run_avx512(int64_t begin,
                                                                                           int64_t end,
                                                                                           void* body) {
  run_body<64, Body>(begin, end, body);
}
#endif

// Calls body(begin, end), vectorised, on ranges that make up [0, count). `item_cost` is about the number of
// values that one item touches; it keeps small jobs on the calling thread.
template <class Body>
void parallel_for(int64_t count, int64_t item_cost, Body body) {
  constexpr int64_t kCostWorthAThread = 1 << 16;
  RangeFunction function = run_baseline<Body>;
#ifdef __x86_64__
  if (simd_level() == Simd::kAvx2) function = run_avx2<Body>;
  if (simd_level() == Simd::kAvx512) function = run_avx512<Body>;
#endif
  run_ranges(count, ceil_div(kCostWorthAThread, greater<int64_t>(item_cost, 1)), function, &body);
}

// Gives each thread its own columns, so that sums into shared rows need no atomics and have a fixed order.
template <class Body>
void parallel_columns(int64_t width, int64_t rows, Body body) {
  constexpr int64_t kStrip = 16;
  parallel_for(ceil_div(width, kStrip), kStrip * rows,
               [&](int64_t begin, int64_t end) { body(begin * kStrip, lesser(end * kStrip, width)); });
}

constexpr int kTile = 64;

// Calls body(column, count) over [0, width). Whole tiles get a constant count, and so stay in registers.
template <class Body>
void for_each_tile(int64_t width, Body body) {
  int64_t column = 0;
  for (; column + kTile <= width; column += kTile) body(column, std::integral_constant<int, kTile>{});
  if (column < width) body(column, int(width - column));
}

// Combines kCount values, a power of two, by halves and in place. That vectorises, and fixes the order.
template <int kCount, class T, class Combine>
T fold(T* values, Combine combine) {
  if constexpr (kCount > 1) {
#pragma omp simd
    for (int i = 0; i < kCount / 2; ++i) values[i] = combine(values[i], values[i + kCount / 2]);
    return fold<kCount / 2>(values, combine);
  }
  return values[0];
}

}  // namespace cbr::cpu
