#include <algorithm>

#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {

void segment_max(const Tensor& features, const Tensor& segments, const Tensor& videos, const Tensor& offsets,
                 const Tensor& maxima, const Tensor& rows) {
  const PackedSegments packed(segments, videos, offsets, features.rows);
  const int64_t width = features.columns;
  int64_t* out_rows = rows.as<int64_t>();
  with_feature_type(features, [&](auto type) {
    using T = decltype(type);
    const T* values = features.as<T>();
    T* out = maxima.as<T>();
    parallel_for(packed.size(), 8 * width, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const RowRange range = touched_rows(packed[i]);
        const bool empty = range.begin == range.end;
        for_each_tile(width, [&](int64_t column, auto count) {
          Sum<T> best[kTile];
          int64_t best_row[kTile];
          for (int c = 0; c < int(count); ++c) {
            best[c] = !range.valid ? NAN : empty ? 0 : -INFINITY;
            best_row[c] = empty ? -1 : range.begin;
          }
          for (int64_t row = range.begin; row < range.end; ++row) {
#pragma omp simd
            for (int c = 0; c < int(count); ++c) {
              const Sum<T> value = values[row * width + column + c];
              const bool raises = raises_maximum(value, best[c]);
              best[c] = raises ? value : best[c];
              best_row[c] = raises ? row : best_row[c];
            }
          }
          for (int c = 0; c < int(count); ++c) out[i * width + column + c] = T(best[c]);
          std::copy_n(best_row, int(count), out_rows + i * width + column);
        });
      }
    });
  });
}

}  // namespace cbr::cpu
