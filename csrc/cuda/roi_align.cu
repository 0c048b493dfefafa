// An item is one bin of one segment; its threads stride over the columns.
#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

template <class T, int kSize>
__global__ void sample_bins(const T* __restrict__ features, int64_t width, PackedSegments segments,
                            RoiSampling sampling, T* __restrict__ pooled) {
  for (int64_t item = first_item(); item < segments.size() * sampling.bins; item += item_stride()) {
    const Segment segment = segments[item / sampling.bins];
    for (int64_t column = threadIdx.x * kSize; column < width; column += blockDim.x * kSize) {
      Pack<Sum<T>, kSize> sums{};
      const bool valid =
          sampling.for_each_row(segment, item % sampling.bins, [&](int64_t row, double weight) {
            const auto values = load<kSize>(features + row * width + column);
            CBR_UNROLL
            for (int k = 0; k < kSize; ++k) sums.at[k] += Sum<T>(weight) * Sum<T>(values.at[k]);
          });
      Pack<T, kSize> rounded;
      CBR_UNROLL
      for (int k = 0; k < kSize; ++k) rounded.at[k] = T(valid ? sums.at[k] : NAN);
      store(pooled + item * width + column, rounded);
    }
  }
}

template <class Real>
__global__ void scatter_bins(const Real* __restrict__ gradient, int64_t width, PackedSegments segments,
                             RoiSampling sampling, Real* feature_gradient) {
  for (int64_t item = first_item(); item < segments.size() * sampling.bins; item += item_stride()) {
    sampling.for_each_row(
        segments[item / sampling.bins], item % sampling.bins, [&](int64_t row, double weight) {
          for (int64_t c = threadIdx.x; c < width; c += blockDim.x) {
            atomicAdd(feature_gradient + row * width + c, Real(weight) * gradient[item * width + c]);
          }
        });
  }
}

}  // namespace

void roi_align(const Tensor& features, const Tensor& segments, const RoiSampling& sampling,
               const Tensor& videos, const Tensor& offsets, const Tensor& pooled) {
  with_feature_type(features, [&](auto type) {
    using T = decltype(type);
    with_pack_size<Sum<T>>(features.columns, {features.data, pooled.data}, [&](auto size) {
      constexpr int kSize = decltype(size)::value;
      launch_rows(sample_bins<T, kSize>, segments.rows * sampling.bins, features.columns / kSize,
                  features.as<T>(), features.columns,
                  PackedSegments(segments, videos, offsets, features.rows), sampling, pooled.as<T>());
    });
  });
}

void roi_align_backward(const Tensor& gradient, const Tensor& segments, const RoiSampling& sampling,
                        const Tensor& videos, const Tensor& offsets, const Tensor& feature_gradient) {
  const int64_t width = feature_gradient.columns;
  with_real_type(feature_gradient, [&](auto type) {
    using Real = decltype(type);
    launch_rows(scatter_bins<Real>, segments.rows * sampling.bins, width, gradient.as<Real>(), width,
                PackedSegments(segments, videos, offsets, feature_gradient.rows), sampling,
                feature_gradient.as<Real>());
  });
}

}  // namespace cbr::cuda
