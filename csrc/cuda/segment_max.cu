#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

// A thread takes one column of one segment, and neighbouring threads neighbouring columns.
template <class T>
__global__ void find_maxima(const T* __restrict__ features, int64_t width, PackedSegments segments,
                            T* __restrict__ maxima, int64_t* __restrict__ rows) {
  for (int64_t item = first_element(); item < segments.size() * width; item += element_stride()) {
    const RowRange range = touched_rows(segments[item / width]);
    const bool empty = range.begin == range.end;
    const T* column = features + item % width;
    Sum<T> best = !range.valid ? NAN : empty ? 0 : -INFINITY;
    int64_t best_row = empty ? -1 : range.begin;
    for (int64_t row = range.begin; row < range.end; ++row) {
      const Sum<T> value = column[row * width];
      if (raises_maximum(value, best)) best = value, best_row = row;
    }
    maxima[item] = T(best);
    rows[item] = best_row;
  }
}

}  // namespace

void segment_max(const Tensor& features, const Tensor& segments, const Tensor& videos, const Tensor& offsets,
                 const Tensor& maxima, const Tensor& rows) {
  with_feature_type(features, [&](auto type) {
    using T = decltype(type);
    launch(find_maxima<T>, ceil_div(segments.rows * features.columns, kThreads), kThreads, features.as<T>(),
           features.columns, PackedSegments(segments, videos, offsets, features.rows), maxima.as<T>(),
           rows.as<int64_t>());
  });
}

}  // namespace cbr::cuda
