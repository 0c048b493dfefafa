// What hard and soft NMS share: the counters that the host reads at the end, and the keys of the sorts.
#pragma once

#include "cuda/runtime.cuh"

namespace cbr::cuda {

using Counter = unsigned long long;  // the type that CUDA's atomics take

// cbr_fast/ops/suppression.py knows its size, and reads the first three.
struct Status {
  Counter refused;  // the number of rows from the first bad one on; unless it is 0, NMS does nothing
  Counter kept, dropped;
  Counter longest;  // the bits of the greatest length
  Counter groups, large_groups;
};

inline Status* status_in(const Tensor& tensor) { return reinterpret_cast<Status*>(tensor.as<int64_t>()); }

// A key holds a group's number in its high half, so that one sort orders within every group.
__device__ __forceinline__ int64_t key_in_group(int group, uint32_t low) {
  return int64_t{group} << 32 | low;
}
__device__ __forceinline__ int group_of(int64_t key) { return int(key >> 32); }

// A start as 32 bits that never fall as it rises. A float64 counts from the first start, to keep its detail.
template <class Real>
__device__ __forceinline__ uint32_t start_key(Real start, const Real* segments) {
  if constexpr (sizeof(Real) == 8) start = clamp<Real>(start - segments[0], -FLT_MAX, FLT_MAX);
  return ascending_key(float(start));
}

// The rows of hard NMS's tensor of that name. See kernels.h.
struct Ranks {
  int64_t *all, *open, *merits;

  explicit Ranks(const Tensor& rows)
      : all(rows.as<int64_t>()), open(all + rows.columns), merits(open + rows.columns) {}
};

// The merit of a segment that is not kept.
template <class Merit>
__device__ __forceinline__ Merit no_merit() {
  if constexpr (std::is_integral_v<Merit>) {
    return -1;
  } else {
    return Suppression<Merit>::gone();
  }
}

// Covers the rounding in a bound on how far apart two segments can be.
constexpr float kSlack = 1.001f;

}  // namespace cbr::cuda
