#include "common/vote.h"
#include "cuda/grouping.cuh"

namespace cbr::cuda {
namespace {

constexpr int kMostWarps = 16, kVotersEach = 8;  // fewer for each thread would not repay another warp

__device__ __forceinline__ Tally sum_of_warp(const Tally& tally) {
  return {warp_sum(tally.weight), warp_sum(tally.starts), warp_sum(tally.ends)};
}

// A block takes a kept segment and strides over the voters. threadIdx.y is the warp.
template <class Real>
__global__ void __launch_bounds__(kWarp* kMostWarps)
    tally_votes(const Real* __restrict__ kept, int64_t count, const Real* __restrict__ voters,
                const Real* __restrict__ scores, int64_t voter_count, Real threshold, bool weigh_by_tiou,
                Real* __restrict__ voted) {
  __shared__ Tally of_warps[kMostWarps];
  for (int64_t k = blockIdx.x; k < count; k += gridDim.x) {
    Tally tally{};
    for (int64_t j = threadIdx.y * kWarp + threadIdx.x; j < voter_count; j += blockDim.y * kWarp) {
      const Real overlap = tiou(kept[2 * k], kept[2 * k + 1], voters[2 * j], voters[2 * j + 1]);
      const double weight = vote_weight(overlap, scores[j], threshold, weigh_by_tiou);
      if (weight != 0) tally += {weight, weight * voters[2 * j], weight * voters[2 * j + 1]};
    }
    tally = sum_of_warp(tally);
    if (threadIdx.x == 0) of_warps[threadIdx.y] = tally;
    __syncthreads();
    if (threadIdx.y == 0) {
      tally = sum_of_warp(threadIdx.x < blockDim.y ? of_warps[threadIdx.x] : Tally{});
      if (threadIdx.x == 0) tally.write(kept + 2 * k, voted + 2 * k);
    }
    __syncthreads();
  }
}

}  // namespace

std::pair<int64_t, int64_t> segment_vote(const Tensor& kept, const Tensor& segments, const Tensor& scores,
                                         const ValueRule& allowed, double threshold, bool weigh_by_tiou,
                                         const Tensor& voted, const Tensor& scratch) {
  struct Checks {
    Status of_voters, of_kept;
  };
  Checks* checks = Scratch(scratch).take_zeros<Checks>(1);
  check_values(segments, scores, allowed, &checks->of_voters);
  check_values(kept, {}, allowed, &checks->of_kept);
  with_real_type(kept, [&](auto type) {
    using Real = decltype(type);
    const auto warps = unsigned(clamp<int64_t>(segments.rows / (kWarp * kVotersEach), 1, kMostWarps));
    launch(tally_votes<Real>, kept.rows, dim3(kWarp, warps), kept.as<Real>(), kept.rows, segments.as<Real>(),
           scores.as<Real>(), segments.rows, Real(threshold), weigh_by_tiou, voted.as<Real>());
  });
  const Checks found = download(checks);
  return {segments.rows - found.of_voters.refused, kept.rows - found.of_kept.refused};
}

}  // namespace cbr::cuda
