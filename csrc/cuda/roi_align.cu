// An item is a strip of columns in one bin of one segment. Its team, the threads of one threadIdx.y, is at
// most a warp. They work out a sample each, in float64, and then all go through those samples without it.
#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

constexpr int kPacksEach = 4;  // for each thread

struct Strips {
  PackedSegments segments;
  RoiSampling sampling;
  int64_t width, each_bin, count;
};

template <class Real, int kSize>
struct Strip {
  int64_t bin, first_column, width;
  BinSamples samples{};

  // Threads past the last item get no columns, but still take part in their warp's operations.
  __device__ __forceinline__ Strip(const Strips& strips, int64_t item)
      : bin(item / strips.each_bin),
        first_column((item % strips.each_bin * kPacksEach * blockDim.x + threadIdx.x) * kSize),
        width(item < strips.count ? strips.width : 0) {
    const RoiSampling sampling = strips.sampling;
    if (item < strips.count)
      samples = sampling.samples_of(strips.segments[bin / sampling.bins], bin % sampling.bins);
  }

  // Calls visit(p, column) for each of this thread's packs.
  template <class Visit>
  __device__ __forceinline__ void for_each_pack(Visit visit) const {
    CBR_UNROLL
    for (int p = 0; p < kPacksEach; ++p) {
      const int64_t column = first_column + p * blockDim.x * kSize;
      if (column < width) visit(p, column);
    }
  }

  template <class Visit>
  __device__ __forceinline__ void for_each_tap(Visit visit) const {
    __shared__ Tap<Real> all_taps[kThreads];
    Tap<Real>* taps = all_taps + threadIdx.y * blockDim.x;
    for (int64_t first = 0; __any_sync(kAllLanes, first < samples.size); first += blockDim.x) {
      const int count = int(clamp<int64_t>(samples.size - first, 0, blockDim.x));
      if (int(threadIdx.x) < count) taps[threadIdx.x] = samples.template tap<Real>(first + threadIdx.x);
      __syncwarp();
#pragma unroll 1
      for (int t = 0; t < count; ++t) visit(taps[t]);
      __syncwarp();
    }
  }
};

template <class T, int kSize>
__global__ void __launch_bounds__(kThreads)
    sample_bins(Strips strips, const T* __restrict__ features, T* __restrict__ pooled) {
  using Real = Sum<T>;
  for (int64_t item = first_item(); item - threadIdx.y < strips.count; item += item_stride()) {
    const Strip<Real, kSize> strip(strips, item);
    Pack<Real, kSize> sums[kPacksEach] = {};
    strip.for_each_tap([&](const Tap<Real> tap) {
      Pack<T, kSize> here[kPacksEach] = {}, next[kPacksEach] = {};
      const T* row = features + tap.row * strips.width;
      strip.for_each_pack([&](int p, int64_t column) {
        if (tap.weight != 0) here[p] = load<kSize>(row + column);
        if (tap.next_weight != 0) next[p] = load<kSize>(row + strips.width + column);
      });
      CBR_UNROLL
      for (int p = 0; p < kPacksEach; ++p) {
        CBR_UNROLL
        for (int k = 0; k < kSize; ++k) {
          sums[p].at[k] =
              sums[p].at[k] + tap.weight * Real(here[p].at[k]) + tap.next_weight * Real(next[p].at[k]);
        }
      }
    });
    strip.for_each_pack([&](int p, int64_t column) {
      CBR_UNROLL
      for (int k = 0; k < kSize; ++k) sums[p].at[k] = strip.samples.valid ? sums[p].at[k] : NAN;
      store_streaming(pooled + strip.bin * strips.width + column, convert<T>(sums[p]));
    });
  }
}

// One column a pack, since atomics on neighbouring addresses share a transaction.
template <class Real>
__global__ void __launch_bounds__(kThreads)
    scatter_bins(Strips strips, const Real* __restrict__ gradient, Real* feature_gradient) {
  for (int64_t item = first_item(); item - threadIdx.y < strips.count; item += item_stride()) {
    const Strip<Real, 1> strip(strips, item);
    Real values[kPacksEach] = {};
    strip.for_each_pack(
        [&](int p, int64_t column) { values[p] = gradient[strip.bin * strips.width + column]; });
    strip.for_each_tap([&](const Tap<Real> tap) {
      Real* row = feature_gradient + tap.row * strips.width;
      strip.for_each_pack([&](int p, int64_t column) {
        if (tap.weight != 0) atomicAdd(row + column, tap.weight * values[p]);
        if (tap.next_weight != 0) atomicAdd(row + strips.width + column, tap.next_weight * values[p]);
      });
    });
  }
}

template <class T>
void launch_strips(void (*kernel)(Strips, const T*, T*), int pack_size, const PackedSegments& segments,
                   const RoiSampling& sampling, const Tensor& input, const Tensor& output) {
  const int64_t width = output.columns, packs = width / pack_size;
  const dim3 block = block_for_rows(lesser<int64_t>(packs, kWarp));
  const int64_t each_bin = ceil_div(packs, kPacksEach * block.x);
  const Strips strips{segments, sampling, width, each_bin, segments.size() * sampling.bins * each_bin};
  launch(kernel, ceil_div(strips.count, block.y), block, strips, input.as<T>(), output.as<T>());
}

}  // namespace

void roi_align(const Tensor& features, const Tensor& segments, const RoiSampling& sampling,
               const Tensor& videos, const Tensor& offsets, const Tensor& pooled) {
  with_feature_type(features, [&](auto type) {
    using T = decltype(type);
    with_pack_size<Sum<T>>(features.columns, {features.data, pooled.data}, [&](auto size) {
      constexpr int kSize = decltype(size)::value;
      const PackedSegments packed(segments, videos, offsets, features.rows);
      launch_strips(sample_bins<T, kSize>, kSize, packed, sampling, features, pooled);
    });
  });
}

void roi_align_backward(const Tensor& gradient, const Tensor& segments, const RoiSampling& sampling,
                        const Tensor& videos, const Tensor& offsets, const Tensor& feature_gradient) {
  const PackedSegments packed(segments, videos, offsets, feature_gradient.rows);
  with_real_type(feature_gradient, [&](auto type) {
    launch_strips(scatter_bins<decltype(type)>, 1, packed, sampling, gradient, feature_gradient);
  });
}

}  // namespace cbr::cuda
