#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {
namespace {

// Matches up to kTile windows of one video, one in each SIMD lane.
template <class Real>
void match_tile(const Real* windows, int count, const Real* truths, RowRange candidates, Real* overlaps,
                int64_t* indices) {
  Real starts[kTile] = {}, ends[kTile] = {}, best[kTile] = {};
  int64_t best_index[kTile];
  Real earliest = INFINITY, latest = -INFINITY;
  for (int w = 0; w < count; ++w) {
    starts[w] = windows[2 * w];
    ends[w] = windows[2 * w + 1];
    earliest = lesser(earliest, starts[w]);
    latest = greater(latest, ends[w]);
  }
  for (int64_t& index : best_index) index = -1;

  for (int64_t t = candidates.begin; t < candidates.end; ++t) {
    const Real start = truths[2 * t], end = truths[2 * t + 1];
    if (!(start < latest && end > earliest)) continue;  // most truths, when windows come in time order
#pragma omp simd
    for (int w = 0; w < kTile; ++w) {
      const Real overlap = tiou(starts[w], ends[w], start, end);
      best_index[w] = overlap > best[w] ? t : best_index[w];
      best[w] = greater(best[w], overlap);
    }
  }
  for (int w = 0; w < count; ++w) {
    const bool valid = candidates.valid && !is_nan(starts[w]) && !is_nan(ends[w]);
    overlaps[w] = valid ? best[w] : NAN;
    indices[w] = valid ? best_index[w] : -1;
  }
}

}  // namespace

void match(const Tensor& windows, const Tensor& truths, const Tensor& videos, const Tensor& offsets,
           const Tensor& overlaps, const Tensor& indices) {
  const Packing packing(videos, offsets, truths.rows);
  const int64_t truths_per_video = truths.rows / greater<int64_t>(offsets.rows - 1, 1);
  int64_t* out_indices = indices.as<int64_t>();
  with_real_type(windows, [&](auto type) {
    using Real = decltype(type);
    const Real *bounds = windows.as<Real>(), *truth_bounds = truths.as<Real>();
    Real* out = overlaps.as<Real>();
    parallel_for(windows.rows, truths_per_video + 4, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end;) {
        int count = 1;
        while (count < kTile && i + count < end && packing.video_of(i + count) == packing.video_of(i))
          ++count;
        match_tile(bounds + 2 * i, count, truth_bounds, packing.rows_of(i), out + i, out_indices + i);
        i += count;
      }
    });
  });
}

}  // namespace cbr::cpu
