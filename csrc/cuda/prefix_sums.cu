#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

// A thread sums one pack of columns down one block of rows. `features` may be the table itself, so the
// compiler cannot move loads ahead of stores; reading several rows first keeps them in flight together.
template <class T, int kSize>
__global__ void sum_within_blocks(const T* features, TableLayout layout, int64_t width, VideoStarts videos,
                                  Sum<T>* table) {
  constexpr int kAhead = 8;
  const int64_t packs = width / kSize;
  for (int64_t item = first_element(); item < layout.blocks() * packs; item += element_stride()) {
    const int64_t block = item / packs, first = block * kBlockRows * width + item % packs * kSize;
    const uint32_t restarts = videos.from_block(block).take(block);
    const int rows = layout.rows_in(block);
    Pack<Sum<T>, kSize> sums{};
    for (int done = 0; done < rows; done += kAhead) {
      Pack<T, kSize> values[kAhead];
      CBR_UNROLL
      for (int i = 0; i < kAhead; ++i)
        values[i] = load<kSize>(features + first + lesser(done + i, rows - 1) * width);
      CBR_UNROLL
      for (int i = 0; i < kAhead; ++i) {
        const bool restart = (restarts >> (done + i)) & 1;
        CBR_UNROLL
        for (int k = 0; k < kSize; ++k) sums.at[k] = (restart ? 0 : sums.at[k]) + Sum<T>(values[i].at[k]);
        if (done + i < rows) store(table + first + (done + i) * width, sums);
      }
    }
  }
}

constexpr int kScanColumns = 8, kScanSlices = 64;

// threadIdx.x is a column and threadIdx.y a slice of the blocks. Each thread totals its slice, adds up the
// totals of the slices before it, and goes over its slice again to write.
template <class Real>
__global__ void __launch_bounds__(kScanColumns* kScanSlices)
    sum_across_blocks(TableLayout layout, int64_t width, VideoStarts videos, Real* table) {
  __shared__ double totals[kScanSlices][kScanColumns];
  __shared__ bool restarted[kScanSlices][kScanColumns];
  const int64_t share = ceil_div(layout.blocks(), kScanSlices);
  const int64_t begin = threadIdx.y * share, end = lesser(begin + share, layout.blocks());
  const VideoStarts slice_videos = videos.from_block(begin);

  for (int64_t strip = blockIdx.x; strip * kScanColumns < width; strip += gridDim.x) {
    const int64_t column = strip * kScanColumns + threadIdx.x;
    bool any_restart = false;
    const auto scan = [&](double past, bool write) {
      VideoStarts cursor = slice_videos;
      for (int64_t block = begin; block < end && column < width; ++block) {
        const bool restart = cursor.take(block) != 0;
        if (write) store_split(past, table + layout.high_row(block) * width + column, width);
        past = (restart ? 0 : past) + table[layout.last_row(block) * width + column];
        any_restart |= restart;
      }
      return past;
    };
    totals[threadIdx.y][threadIdx.x] = scan(0, false);
    restarted[threadIdx.y][threadIdx.x] = any_restart;
    __syncthreads();
    double past = 0;
    for (unsigned slice = 0; slice < threadIdx.y; ++slice) {
      past = (restarted[slice][threadIdx.x] ? 0 : past) + totals[slice][threadIdx.x];
    }
    scan(past, true);
    if (threadIdx.y == 0 && column < width) table[layout.zero_row() * width + column] = 0;
    __syncthreads();
  }
}

}  // namespace

void finish_table(int64_t rows, const Tensor& offsets, const Tensor& table) {
  with_real_type(table, [&](auto type) {
    using Real = decltype(type);
    launch(sum_across_blocks<Real>, ceil_div(table.columns, kScanColumns), dim3(kScanColumns, kScanSlices),
           TableLayout{rows}, table.columns, VideoStarts(offsets), table.as<Real>());
  });
}

void prefix_sums(const Tensor& features, const Tensor& offsets, const Tensor& table) {
  const TableLayout layout{features.rows};
  const int64_t width = table.columns;
  with_feature_type(features, [&](auto type) {
    using T = decltype(type);
    with_pack_size<Sum<T>>(width, {features.data, table.data}, [&](auto size) {
      constexpr int kSize = decltype(size)::value, kSmallBlock = 128;  // small, to spread one video widely
      launch(sum_within_blocks<T, kSize>, ceil_div(layout.blocks() * (width / kSize), kSmallBlock),
             kSmallBlock, features.as<T>(), layout, width, VideoStarts(offsets), table.as<Sum<T>>());
    });
  });
  finish_table(layout.rows, offsets, table);
}

}  // namespace cbr::cuda
