#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {

void standardise(const Tensor& rows, const Tensor& row_offsets, const Tensor& unit_offsets,
                 int64_t rows_a_unit, const Tensor& mean, const Tensor& scale, double limit,
                 const Tensor& units) {
  const Merging merging(row_offsets, unit_offsets, rows_a_unit, rows.rows);
  const int64_t width = rows.columns;
  with_feature_type(rows, [&](auto type) {
    using T = decltype(type);
    using Real = Sum<T>;
    const Scaling<Real> shared_scaling{mean.as<Real>(), scale.as<Real>(), Real(limit)};
    const T* values = rows.as<T>();
    Real* out = units.as<Real>();
    parallel_for(units.rows, rows_a_unit * width, [&](int64_t begin, int64_t end) {
      const Scaling<Real> scaling = shared_scaling;  // a local copy cannot alias the output
      for (int64_t unit = begin; unit < end; ++unit) {
        const RowRange range = merging.rows_of(unit);
        const Real weight = Real(1) / Real(range.end - range.begin);
        for_each_tile(width, [&](int64_t column, auto count) {
          Real sums[kTile] = {};
          for (int64_t row = range.begin; row < range.end; ++row) {
#pragma omp simd
            for (int c = 0; c < int(count); ++c) {
              sums[c] += scaling(values[row * width + column + c], column + c);
            }
          }
#pragma omp simd
          for (int c = 0; c < int(count); ++c) out[unit * width + column + c] = sums[c] * weight;
        });
      }
    });
  });
}

}  // namespace cbr::cpu
