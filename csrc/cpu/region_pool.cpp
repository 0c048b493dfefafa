#include "cpu/kernels.h"
#include "cpu/runtime.h"
#include "cpu/terms.h"

namespace cbr::cpu {

void region_pool(const Tensor& table, int64_t rows, const Tensor& windows, const Regions& regions,
                 const Tensor& videos, const Tensor& offsets, const Tensor& pooled) {
  const PackedSegments packed(windows, videos, offsets, rows);
  const int64_t width = table.columns;
  with_feature_type(pooled, [&](auto type) {
    using T = decltype(type);
    const Sum<T>* sums = table.as<Sum<T>>();
    T* out = pooled.as<T>();
    parallel_for(packed.size(), regions.count * (width + 32), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Segment window = packed[i];
        for (int r = 0; r < regions.count; ++r) {
          TermList<Sum<T>, 1> terms;
          terms.add_region(window, regions.items[r], {rows}, width, 0);
          T* row = out + (i * regions.count + r) * width;
          for_each_tile(width, [&](int64_t column, auto count) {
            Sum<T> means[kTile];
#pragma omp simd
            for (int c = 0; c < kTile; ++c) means[c] = 0;
            terms.accumulate(sums + column, count, means);
#pragma omp simd
            for (int c = 0; c < int(count); ++c) row[column + c] = T(means[c]);
          });
        }
      }
    });
  });
}

void region_pool_backward(const Tensor& gradient, const Tensor& windows, const Regions& regions,
                          const Tensor& videos, const Tensor& offsets, const Tensor& changes) {
  const PackedSegments packed(windows, videos, offsets, changes.rows);
  const int64_t width = changes.columns;
  double* out = changes.as<double>();
  with_feature_type(gradient, [&](auto type) {
    using T = decltype(type);
    const T* given = gradient.as<T>();
    parallel_columns(width, packed.size() * regions.count, [&](int64_t begin, int64_t end) {
      const auto add = [&](int64_t row, Sum<T> weight, const T* values) {
#pragma omp simd
        for (int64_t c = begin; c < end; ++c) out[row * width + c] += weight * Sum<T>(values[c]);
      };
      for (int64_t i = 0; i < packed.size(); ++i) {
        const Segment window = packed[i];
        for (int r = 0; r < regions.count; ++r) {
          const T* values = given + (i * regions.count + r) * width;
          for (const Run& run : cover(window, regions.items[r]).runs) {
            if (run.begin == run.end) continue;
            add(run.begin, Sum<T>(run.weight), values);
            if (run.end < window.first_row + window.video_rows) add(run.end, -Sum<T>(run.weight), values);
          }
        }
      }
    });
  });
}

}  // namespace cbr::cpu
