#include "common/vote.h"
#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

// A warp takes a kept segment and strides over the voters.
template <class Real>
__global__ void tally_votes(const Real* __restrict__ kept, int64_t count, const Real* __restrict__ voters,
                            const Real* __restrict__ scores, int64_t voter_count, Real threshold,
                            bool weigh_by_tiou, Real* __restrict__ voted) {
  for (int64_t k = first_item(); k < count; k += item_stride()) {
    Tally tally;
    for (int64_t j = threadIdx.x; j < voter_count; j += kWarp) {
      const Real overlap = tiou(kept[2 * k], kept[2 * k + 1], voters[2 * j], voters[2 * j + 1]);
      const double weight = vote_weight(overlap, scores[j], threshold, weigh_by_tiou);
      if (weight != 0) tally += {weight, weight * voters[2 * j], weight * voters[2 * j + 1]};
    }
    tally = {warp_sum(tally.weight), warp_sum(tally.starts), warp_sum(tally.ends)};
    if (threadIdx.x == 0) tally.write(kept + 2 * k, voted + 2 * k);
  }
}

}  // namespace

void segment_vote(const Tensor& kept, const Tensor& segments, const Tensor& scores, double threshold,
                  bool weigh_by_tiou, const Tensor& voted) {
  with_real_type(kept, [&](auto type) {
    using Real = decltype(type);
    launch(tally_votes<Real>, kept.rows, kWarp, kept.as<Real>(), kept.rows, segments.as<Real>(),
           scores.as<Real>(), segments.rows, Real(threshold), weigh_by_tiou, voted.as<Real>());
  });
}

}  // namespace cbr::cuda
