#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

// Every lane gets the result.
template <class Real>
__device__ __forceinline__ Leader<Real> warp_leader(Leader<Real> leader) {
  CBR_UNROLL
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    const Leader<Real> other{__shfl_xor_sync(kAllLanes, leader.score, distance),
                             __shfl_xor_sync(kAllLanes, leader.index, distance)};
    if (other.beats(leader)) leader = other;
  }
  return leader;
}

// A warp takes a window and strides over its video's truths. With a thread a window, one video's windows
// would leave most of the device idle.
template <class Real>
__global__ void match_windows(const Real* __restrict__ windows, int64_t count,
                              const Real* __restrict__ truths, Packing packing, Real* __restrict__ overlaps,
                              int64_t* __restrict__ indices) {
  for (int64_t i = first_item(); i < count; i += item_stride()) {
    const Real start = windows[2 * i], end = windows[2 * i + 1];
    const RowRange candidates = packing.rows_of(i);
    Leader<Real> best{0, -1};
    for (int64_t t = candidates.begin + threadIdx.x; t < candidates.end; t += kWarp) {
      const Real overlap = tiou_or_nan(start, end, truths[2 * t], truths[2 * t + 1]);
      if (overlap > best.score) best = {overlap, t};
    }
    best = warp_leader(best);
    if (threadIdx.x == 0) {
      overlaps[i] = candidates.valid && !is_nan(start) && !is_nan(end) ? best.score : NAN;
      indices[i] = best.index;
    }
  }
}

}  // namespace

void match(const Tensor& windows, const Tensor& truths, const Tensor& videos, const Tensor& offsets,
           const Tensor& overlaps, const Tensor& indices) {
  with_real_type(windows, [&](auto type) {
    using Real = decltype(type);
    launch(match_windows<Real>, ceil_div(windows.rows, kThreads / kWarp), dim3(kWarp, kThreads / kWarp),
           windows.as<Real>(), windows.rows, truths.as<Real>(), Packing(videos, offsets, truths.rows),
           overlaps.as<Real>(), indices.as<int64_t>());
  });
}

}  // namespace cbr::cuda
