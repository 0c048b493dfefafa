// What hard and soft NMS share: the counters that the host reads at the end, and the keys of the sorts.
#pragma once

#include "cuda/sort.cuh"

namespace cbr::cuda {

using Counter = unsigned long long;  // the type that CUDA's atomics take

struct Status {
  Counter refused;  // the number of rows from the first bad one on; unless it is 0, NMS does nothing
  Counter kept, dropped;
  Counter longest;                     // the bits of the greatest length
  Counter groups, shares, open_until;  // soft-NMS's
};

// A key holds a group's number in its high half, so that one sort orders within every group.
__device__ __forceinline__ int64_t key_in_group(int group, uint32_t low) {
  return int64_t{group} << 32 | low;
}
__device__ __forceinline__ int group_of(int64_t key) { return int(key >> 32); }

// A float32 that never falls as the start rises. A float64 counts from the first start, to keep its detail.
template <class Real>
__device__ __forceinline__ float narrow_start(Real start, const Real* segments) {
  if constexpr (sizeof(Real) == 8) start = clamp<Real>(start - segments[0], -FLT_MAX, FLT_MAX);
  return float(start);
}

template <class Real>
__device__ __forceinline__ uint32_t start_key(Real start, const Real* segments) {
  return ascending_key(narrow_start(start, segments));
}

constexpr int64_t kLast = INT64_MAX;  // a key that sorts after all others

// Hard NMS's keys, which sort by group and then best first. A segment that is settled has kLast in `open`.
struct Ranks {
  int64_t *all, *open;
};

// Covers the rounding in a bound on how far apart two segments can be.
constexpr float kSlack = 1.001f;

// Sets `status->refused`. `scores` may be absent.
void check_values(const Tensor& segments, const Tensor& scores, const ValueRule& allowed, Status* status);

// The first and the last steps of both kinds of NMS, for fewer than 2^30 segments.
struct Survey {
  int64_t count;
  const int64_t* videos;
  Status* status;
  int64_t* demerits;  // by index: keys that sort the kept segments best first, and kLast for the others
  Sorted places;      // by group, then start

  Survey(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
         const ValueRule& allowed, Scratch& scratch, Ranks ranks = {});

  // Lists the kept segments in `kept`, best first, and returns their demerits in that order.
  const int64_t* list_kept(const KeepLimits& limits, Scratch scratch, const Tensor& kept) const;

  // How many were kept, or ~row if a row is refused. This is the call's one wait.
  int64_t outcome(const KeepLimits& limits) const;
};

}  // namespace cbr::cuda
