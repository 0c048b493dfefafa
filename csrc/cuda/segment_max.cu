#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

// A thread takes one pack of columns of one segment, and neighbouring threads neighbouring packs.
template <class T, int kSize>
__global__ void find_maxima(const T* __restrict__ features, int64_t width, PackedSegments segments,
                            T* __restrict__ maxima, int64_t* __restrict__ rows) {
  const int64_t packs = width / kSize;
  for (int64_t item = first_element(); item < segments.size() * packs; item += element_stride()) {
    const RowRange range = touched_rows(segments[item / packs]);
    const bool empty = range.begin == range.end;
    const T* columns = features + item % packs * kSize;
    Pack<Sum<T>, kSize> best;
    Pack<int64_t, kSize> best_rows;
    CBR_UNROLL
    for (int k = 0; k < kSize; ++k) {
      best.at[k] = !range.valid ? NAN : empty ? 0 : -INFINITY;
      best_rows.at[k] = empty ? -1 : range.begin;
    }
#pragma unroll 4
    for (int64_t row = range.begin; row < range.end; ++row) {
      const auto values = convert<Sum<T>>(load<kSize>(columns + row * width));
      CBR_UNROLL
      for (int k = 0; k < kSize; ++k) {
        if (raises_maximum(values.at[k], best.at[k])) best.at[k] = values.at[k], best_rows.at[k] = row;
      }
    }
    store_streaming(maxima + item * kSize, convert<T>(best));
    store(rows + item * kSize, best_rows);
  }
}

}  // namespace

void segment_max(const Tensor& features, const Tensor& segments, const Tensor& videos, const Tensor& offsets,
                 const Tensor& maxima, const Tensor& rows) {
  with_feature_type(features, [&](auto type) {
    using T = decltype(type);
    with_pack_size<Sum<T>>(features.columns, {features.data, maxima.data, rows.data}, [&](auto size) {
      constexpr int kSize = decltype(size)::value;
      launch(find_maxima<T, kSize>, ceil_div(segments.rows * (features.columns / kSize), kThreads), kThreads,
             features.as<T>(), features.columns, PackedSegments(segments, videos, offsets, features.rows),
             maxima.as<T>(), rows.as<int64_t>());
    });
  });
}

}  // namespace cbr::cuda
