#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

// An item is one region of one window. Its threads each work out its terms, into registers, and then
// stride over the columns, so that loads and stores are coalesced.
template <class T, int kSize>
__global__ void __launch_bounds__(kThreads)
    pool_regions(const Sum<T>* __restrict__ table, TableLayout layout, int64_t width, PackedSegments windows,
                 Regions regions, T* __restrict__ pooled) {
  using Real = Sum<T>;
  for (int64_t item = first_item(); item < windows.size() * regions.count; item += item_stride()) {
    Term<Real> terms[kTermsPerRegion] = {};
    const Region region = regions.items[item % regions.count];
    for_each_term<Real>(windows[item / regions.count], region, layout, width, 0,
                        [&](int slot, const Term<Real>& term) { terms[slot] = term; });
#pragma unroll 2
    for (int64_t column = threadIdx.x * kSize; column < width; column += blockDim.x * kSize) {
      Pack<Real, kSize> means{};
      CBR_UNROLL
      for (int slot = 0; slot < kTermsPerRegion; ++slot) {
        if (terms[slot].weight != 0) add_term(table + column, terms[slot], means);
      }
      Pack<T, kSize> rounded;
      CBR_UNROLL
      for (int k = 0; k < kSize; ++k) rounded.at[k] = T(means.at[k]);
      store(pooled + item * width + column, rounded);
    }
  }
}

// One column a thread, since atomics on neighbouring addresses share a transaction.
template <class T>
__global__ void scatter_changes(const T* __restrict__ gradient, int64_t width, PackedSegments windows,
                                Regions regions, double* changes) {
  for (int64_t item = first_item(); item < windows.size() * regions.count; item += item_stride()) {
    const Segment window = windows[item / regions.count];
    const Region region = regions.items[item % regions.count];
    const Cover covered = cover(window, region);
    CBR_UNROLL
    for (int part = 0; part < 3; ++part) {
      const Run run = covered.runs[part];
      if (run.begin == run.end) continue;
      for (int64_t c = threadIdx.x; c < width; c += blockDim.x) {
        const double change = Sum<T>(run.weight) * Sum<T>(gradient[item * width + c]);
        atomicAdd(changes + run.begin * width + c, change);
        if (run.end < window.first_row + window.video_rows) atomicAdd(changes + run.end * width + c, -change);
      }
    }
  }
}

// Reads each video's running sums back out of a float64 table.
template <class T>
__global__ void read_running_sums(const double* __restrict__ table, TableLayout layout, int64_t width,
                                  VideoStarts videos, T* __restrict__ sums) {
  for (int64_t row = first_item(); row < layout.rows; row += item_stride()) {
    const int64_t block = row / kBlockRows;
    const uint32_t starts_so_far = videos.from_block(block).take(block)
                                   << (kBlockRows - 1 - row % kBlockRows);
    const double* past = table + (starts_so_far == 0 ? layout.high_row(block) : layout.zero_row()) * width;
    for (int64_t c = threadIdx.x; c < width; c += blockDim.x) {
      sums[row * width + c] = T(Sum<T>(past[c] + table[row * width + c]));
    }
  }
}

}  // namespace

void region_pool(const Tensor& table, int64_t rows, const Tensor& windows, const Regions& regions,
                 const Tensor& videos, const Tensor& offsets, const Tensor& pooled) {
  const int64_t width = table.columns;
  with_feature_type(pooled, [&](auto type) {
    using T = decltype(type);
    with_pack_size<Sum<T>>(width, {table.data, pooled.data}, [&](auto size) {
      constexpr int kSize = decltype(size)::value;
      launch_rows(pool_regions<T, kSize>, windows.rows * regions.count, width / kSize, table.as<Sum<T>>(),
                  TableLayout{rows}, width, PackedSegments(windows, videos, offsets, rows), regions,
                  pooled.as<T>());
    });
  });
}

void region_pool_backward(const Tensor& gradient, const Tensor& windows, const Regions& regions,
                          const Tensor& videos, const Tensor& offsets, const Tensor& scratch,
                          const Tensor& feature_gradient) {
  const int64_t rows = feature_gradient.rows, width = feature_gradient.columns;
  with_feature_type(gradient, [&](auto type) {
    using T = decltype(type);
    launch_rows(scatter_changes<T>, windows.rows * regions.count, width, gradient.as<T>(), width,
                PackedSegments(windows, videos, offsets, rows), regions, scratch.as<double>());
    prefix_sums({scratch.data, scratch.dtype, rows, width}, offsets, scratch);
    launch_rows(read_running_sums<T>, rows, width, scratch.as<double>(), TableLayout{rows}, width,
                VideoStarts(offsets), feature_gradient.as<T>());
  });
}

}  // namespace cbr::cuda
