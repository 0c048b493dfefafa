#include <vector>

#include "common/vote.h"
#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {
namespace {

// Padded to whole tiles with voters of no weight.
template <class Real>
struct Voters {
  std::vector<Real> starts, ends, scores;

  Voters(const Real* segments, const Real* given_scores, int64_t count)
      : starts(ceil_div(count, kTile) * kTile), ends(starts.size()), scores(starts.size()) {
    for (int64_t j = 0; j < count; ++j) {
      starts[j] = segments[2 * j];
      ends[j] = segments[2 * j + 1];
      scores[j] = given_scores[j];
    }
  }

  Tally tally(Real start, Real end, Real threshold, bool weigh_by_tiou) const {
    double weights[kTile] = {}, start_sums[kTile] = {}, end_sums[kTile] = {};  // a tally in each SIMD lane
    for (size_t first = 0; first < starts.size(); first += kTile) {
      Real votes[kTile];
#pragma omp simd
      for (int j = 0; j < kTile; ++j) {
        const Real overlap = tiou(start, end, starts[first + j], ends[first + j]);
        votes[j] = vote_weight(overlap, scores[first + j], threshold, weigh_by_tiou);
      }
      int any = 0;
#pragma GCC unroll 1  // unrolled first, it would not be vectorised
      for (int j = 0; j < kTile; ++j) any |= votes[j] != 0;
      if (!any) continue;
#pragma omp simd
      for (int j = 0; j < kTile; ++j) {
        weights[j] += votes[j];
        start_sums[j] += double(votes[j]) * starts[first + j];
        end_sums[j] += double(votes[j]) * ends[first + j];
      }
    }
    return {fold<kTile>(weights, std::plus{}), fold<kTile>(start_sums, std::plus{}),
            fold<kTile>(end_sums, std::plus{})};
  }
};

}  // namespace

std::pair<int64_t, int64_t> segment_vote(const Tensor& kept, const Tensor& segments, const Tensor& scores,
                                         const ValueRule& allowed, double threshold, bool weigh_by_tiou,
                                         const Tensor& voted, const Tensor& /*scratch*/) {
  const std::pair bad_rows{first_bad_row(segments, scores, allowed), first_bad_row(kept, {}, allowed)};
  if (bad_rows != std::pair{segments.rows, kept.rows}) return bad_rows;
  with_real_type(kept, [&](auto type) {
    using Real = decltype(type);
    const Voters<Real> voters(segments.as<Real>(), scores.as<Real>(), segments.rows);
    const Real* bounds = kept.as<Real>();
    Real* out = voted.as<Real>();
    parallel_for(kept.rows, segments.rows, [&](int64_t begin, int64_t end) {
      for (int64_t k = begin; k < end; ++k) {
        voters.tally(bounds[2 * k], bounds[2 * k + 1], Real(threshold), weigh_by_tiou)
            .write(bounds + 2 * k, out + 2 * k);
      }
    });
  });
  return bad_rows;
}

}  // namespace cbr::cpu
