#include "common/vote.h"
#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {

void segment_vote(const Tensor& kept, const Tensor& segments, const Tensor& scores, double threshold,
                  bool weigh_by_tiou, const Tensor& voted) {
  with_real_type(kept, [&](auto type) {
    using Real = decltype(type);
    const Real *candidates = kept.as<Real>(), *voters = segments.as<Real>(), *strengths = scores.as<Real>();
    Real* out = voted.as<Real>();
    parallel_for(kept.rows, segments.rows, [&](int64_t begin, int64_t end) {
      const Real limit = Real(threshold);
      const bool by_tiou = weigh_by_tiou;
      for (int64_t k = begin; k < end; ++k) {
        const Real start = candidates[2 * k], stop = candidates[2 * k + 1];
        double weights[kTile] = {}, starts[kTile] = {}, ends[kTile] = {};  // a tally in each SIMD lane
        for_each_tile(segments.rows, [&](int64_t first, auto count) {
          const Real* tile = voters + 2 * first;
#pragma omp simd
          for (int j = 0; j < int(count); ++j) {
            const Real overlap = tiou(start, stop, tile[2 * j], tile[2 * j + 1]);
            const double weight = vote_weight(overlap, strengths[first + j], limit, by_tiou);
            weights[j] += weight;
            starts[j] += weight * tile[2 * j];
            ends[j] += weight * tile[2 * j + 1];
          }
        });
        Tally tally;
        for (int j = 0; j < kTile; ++j) tally += {weights[j], starts[j], ends[j]};
        tally.write(candidates + 2 * k, out + 2 * k);
      }
    });
  });
}

}  // namespace cbr::cpu
