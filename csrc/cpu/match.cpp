#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {
namespace {

// Matches up to kTile windows of one video, one in each SIMD lane.
template <class Real>
void match_tile(const Real* windows, int count, const Real* truths, RowRange candidates, Real* overlaps,
                int64_t* indices) {
  Real starts[kTile] = {}, ends[kTile] = {}, best[kTile] = {};
  Real earliest = INFINITY, latest = -INFINITY;
  for (int w = 0; w < count; ++w) {
    starts[w] = windows[2 * w];
    ends[w] = windows[2 * w + 1];
    earliest = lesser(earliest, starts[w]);
    latest = greater(latest, ends[w]);
  }
  for (int w = 0; w < count; ++w) indices[w] = -1;

  // Indices within a run fit lanes as narrow as a float's, which saves a quarter of the time.
  constexpr int64_t kRun = 1 << 16;
  for (int64_t first = candidates.begin; first < candidates.end; first += kRun) {
    KeyOf<Real> found[kTile] = {};  // one more than the index
    for (int t = 0; t < lesser(kRun, candidates.end - first); ++t) {
      const Real start = truths[2 * (first + t)], end = truths[2 * (first + t) + 1];
      if (!(start < latest && end > earliest)) continue;  // most truths, when windows come in time order
#pragma omp simd
      for (int w = 0; w < kTile; ++w) {
        const Real overlap = tiou(starts[w], ends[w], start, end);
        found[w] = overlap > best[w] ? t + 1 : found[w];
        best[w] = greater(best[w], overlap);
      }
    }
    for (int w = 0; w < count; ++w) indices[w] = found[w] ? first + found[w] - 1 : indices[w];
  }
  for (int w = 0; w < count; ++w) {
    const bool valid = candidates.valid && !is_nan(starts[w]) && !is_nan(ends[w]);
    overlaps[w] = valid ? best[w] : NAN;
    indices[w] = valid ? indices[w] : -1;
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
