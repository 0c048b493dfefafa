#include <algorithm>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {

void roi_align(const Tensor& features, const Tensor& segments, const RoiSampling& sampling,
               const Tensor& videos, const Tensor& offsets, const Tensor& pooled) {
  const PackedSegments packed(segments, videos, offsets, features.rows);
  const int64_t width = features.columns;
  with_feature_type(features, [&](auto type) {
    using T = decltype(type);
    const T* values = features.as<T>();
    T* out = pooled.as<T>();
    parallel_for(packed.size() * sampling.bins, 4 * width, [&](int64_t begin, int64_t end) {
      std::vector<Sum<T>> sums(width);
      for (int64_t item = begin; item < end; ++item) {
        std::fill(sums.begin(), sums.end(), 0);
        const auto add = [&](int64_t row, Sum<T> weight) {
#pragma omp simd
          for (int64_t c = 0; c < width; ++c) sums[c] += weight * Sum<T>(values[row * width + c]);
        };
        const BinSamples bin = sampling.samples_of(packed[item / sampling.bins], item % sampling.bins);
        bin.for_each_row<Sum<T>>(add);
#pragma omp simd
        for (int64_t c = 0; c < width; ++c) out[item * width + c] = T(bin.valid ? sums[c] : NAN);
      }
    });
  });
}

void roi_align_backward(const Tensor& gradient, const Tensor& segments, const RoiSampling& sampling,
                        const Tensor& videos, const Tensor& offsets, const Tensor& feature_gradient) {
  const PackedSegments packed(segments, videos, offsets, feature_gradient.rows);
  const int64_t width = feature_gradient.columns, items = packed.size() * sampling.bins;
  with_real_type(feature_gradient, [&](auto type) {
    using Real = decltype(type);
    const Real* given = gradient.as<Real>();
    Real* out = feature_gradient.as<Real>();
    parallel_columns(width, 4 * items, [&](int64_t begin, int64_t end) {
      for (int64_t item = 0; item < items; ++item) {
        const BinSamples bin = sampling.samples_of(packed[item / sampling.bins], item % sampling.bins);
        bin.for_each_row<Real>([&](int64_t row, Real weight) {
#pragma omp simd
          for (int64_t c = begin; c < end; ++c) out[row * width + c] += weight * given[item * width + c];
        });
      }
    });
  });
}

}  // namespace cbr::cpu
