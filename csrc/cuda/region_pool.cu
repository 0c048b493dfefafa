// An item is one region of one window.
#include "cuda/sort.cuh"

namespace cbr::cuda {
namespace {

// With the number of terms a constant, no branch stands between the loads, and all are in flight together.
template <int kTerms, int kSize, class T>
__device__ __forceinline__ void pool_row(const Sum<T>* table, const Term<Sum<T>>* listed, int64_t width,
                                         T* row) {
  constexpr int kPacks = kTerms <= 2 ? 4 / kTerms : 1;
  Term<Sum<T>> terms[kTerms];
  CBR_UNROLL
  for (int t = 0; t < kTerms; ++t) terms[t] = listed[t];
  const int stride = blockDim.x * kSize;
#pragma unroll 1
  for (int64_t first = threadIdx.x * kSize; first < width; first += kPacks * stride) {
    Pack<Sum<T>, kSize> means[kPacks] = {};
    CBR_UNROLL
    for (int p = 0; p < kPacks; ++p) {
      const int64_t column = lesser(first + p * stride, width - kSize);
      CBR_UNROLL
      for (int t = 0; t < kTerms; ++t) add_term(table + column, terms[t], means[p]);
    }
    CBR_UNROLL
    for (int p = 0; p < kPacks; ++p) {
      if (first + p * stride < width) store_streaming(row + first + p * stride, convert<T>(means[p]));
    }
  }
}

// A block takes `batch` items at a time. One thread works out the terms of each; then threadIdx.y picks an
// item, and threadIdx.x strides over its columns.
template <class T, int kSize>
__global__ void __launch_bounds__(kThreads, 3)  // a fourth block would spill registers
    pool_regions(const Sum<T>* __restrict__ table, TableLayout layout, int64_t width, PackedSegments windows,
                 Regions regions, int batch, T* __restrict__ pooled) {
  __shared__ Term<Sum<T>> terms[kThreads][kTermsPerRegion];
  __shared__ int sizes[kThreads];
  const int64_t items = windows.size() * regions.count;
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  for (int64_t first = int64_t{blockIdx.x} * batch; first < items; first += int64_t{gridDim.x} * batch) {
    const int count = int(lesser<int64_t>(batch, items - first));
    if (thread < count) {
      const Region region = regions.items[(first + thread) % regions.count];
      int size = 0;
      for_each_term<Sum<T>>(windows[(first + thread) / regions.count], region, layout, width, 0,
                            [&](int, const Term<Sum<T>>& term) { terms[thread][size++] = term; });
      sizes[thread] = size;
    }
    __syncthreads();
    for (int k = threadIdx.y; k < count; k += blockDim.y) {
      T* row = pooled + (first + k) * width;
      static_assert(kTermsPerRegion == 5);
      switch (sizes[k]) {
        case 1:
          pool_row<1, kSize>(table, terms[k], width, row);
          break;
        case 2:
          pool_row<2, kSize>(table, terms[k], width, row);
          break;
        case 3:
          pool_row<3, kSize>(table, terms[k], width, row);
          break;
        case 4:
          pool_row<4, kSize>(table, terms[k], width, row);
          break;
        case 5:
          pool_row<5, kSize>(table, terms[k], width, row);
          break;
        default:
          for (int64_t c = threadIdx.x * kSize; c < width; c += blockDim.x * kSize)
            store_streaming(row + c, Pack<T, kSize>{});
      }
    }
    __syncthreads();
  }
}

// Changes that are not used get the row `rows`.
template <class Real>
__global__ void write_changes(PackedSegments windows, Regions regions, int64_t rows, int64_t* changed_rows,
                              Real* weights) {
  for (int64_t item = first_element(); item < windows.size() * regions.count; item += element_stride()) {
    const int64_t first = item * kChangesPerRegion;
    CBR_UNROLL
    for (int slot = 0; slot < kChangesPerRegion; ++slot) changed_rows[first + slot] = rows;
    const Region region = regions.items[item % regions.count];
    for_each_change(windows[item / regions.count], region, [&](int slot, int64_t row, double weight) {
      changed_rows[first + slot] = row;
      weights[first + slot] = Real(weight);
    });
  }
}

__global__ void find_row_starts(const int64_t* __restrict__ changed_rows, int64_t count, int64_t rows,
                                int64_t* __restrict__ starts) {
  for (int64_t row = first_element(); row <= rows; row += element_stride()) {
    starts[row] = count_at_most(changed_rows, count, row - 1);
  }
}

// A sum with twice the digits of Real, so that what a run adds at its start cancels at its end.
template <class Real>
struct WideSum {
  Real high, low;

  // Knuth's two-sum.
  __device__ __forceinline__ void add(Real value) {
    const Real sum = high + value, taken = sum - high;
    low += (high - (sum - taken)) + (value - taken);
    high = sum;
  }
};

// The compiler may not fuse these with the addition that follows, whose error would then go unrecorded.
__device__ __forceinline__ float rounded_product(float a, float b) { return __fmul_rn(a, b); }
__device__ __forceinline__ double rounded_product(double a, double b) { return __dmul_rn(a, b); }

template <class T>
struct SortedChanges {
  const T* gradient;
  const int64_t *order, *row_starts;
  const Sum<T>* weights;
  int64_t width;

  template <int kSize>
  __device__ __forceinline__ void add_row(int64_t row, int64_t column, WideSum<Sum<T>> (&sums)[kSize]) const {
    constexpr int kAhead = 4;
    const int64_t end = row_starts[row + 1];
#pragma unroll 1
    for (int64_t first = row_starts[row]; first < end; first += kAhead) {
      Sum<T> factors[kAhead];
      Pack<T, kSize> values[kAhead];
      CBR_UNROLL
      for (int a = 0; a < kAhead; ++a) {
        const uint64_t change = order[lesser(first + a, end - 1)];
        factors[a] = weights[change];
        values[a] = load<kSize>(gradient + change / kChangesPerRegion * width + column);
      }
      CBR_UNROLL
      for (int a = 0; a < kAhead; ++a) {
        CBR_UNROLL
        for (int k = 0; k < kSize; ++k) {
          sums[k].add(first + a < end ? rounded_product(factors[a], Sum<T>(values[a].at[k])) : 0);
        }
      }
    }
  }
};

constexpr int kStripPacks = kThreads / kBlockRows;

// A block takes a strip of columns in one block of rows. Each thread gathers the changes of one row, in their
// sorted order, and then a thread for each column sums down the rows. A row of the table holds all the high
// parts, and then all the low ones.
template <class T, int kSize>
__global__ void __launch_bounds__(kThreads) sum_changes(SortedChanges<T> changes, TableLayout layout,
                                                        VideoStarts videos, Sum<T>* __restrict__ table) {
  constexpr int kStrip = kStripPacks * kSize;
  __shared__ WideSum<Sum<T>> totals[kBlockRows][kStrip];
  const int64_t width = changes.width, strips = ceil_div(width, kStrip);
  const int thread = threadIdx.y * kStripPacks + threadIdx.x;
  for (int64_t item = blockIdx.x; item < layout.blocks() * strips; item += gridDim.x) {
    const int64_t block = item / strips, first_row = block * kBlockRows,
                  first_column = item % strips * kStrip;
    const int rows = layout.rows_in(block), column = threadIdx.x * kSize;
    WideSum<Sum<T>> sums[kSize] = {};
    if (int(threadIdx.y) < rows && first_column + column < width) {
      changes.add_row(first_row + threadIdx.y, first_column + column, sums);
    }
    CBR_UNROLL
    for (int k = 0; k < kSize; ++k) totals[threadIdx.y][column + k] = sums[k];
    __syncthreads();
    if (thread < kStrip && first_column + thread < width) {
      const uint32_t restarts = videos.from_block(block).take(block);
      WideSum<Sum<T>> running{};
      for (int r = 0; r < rows; ++r) {
        if (restarts >> r & 1) running = {};
        running.add(totals[r][thread].high);
        running.low += totals[r][thread].low;
        Sum<T>* high = table + (first_row + r) * 2 * width + first_column + thread;
        high[0] = running.high, high[width] = running.low;
      }
    }
    __syncthreads();
  }
}

// The two largest parts are added first: where they cancel, they do so exactly.
template <class T>
__global__ void read_running_sums(const Sum<T>* __restrict__ table, TableLayout layout, int64_t width,
                                  VideoStarts videos, T* __restrict__ sums) {
  for (int64_t row = first_item(); row < layout.rows; row += item_stride()) {
    const int64_t block = row / kBlockRows;
    const bool has_past = videos.from_block(block).take(block) << (kBlockRows - 1 - row % kBlockRows) == 0;
    const Sum<T>* own = table + row * 2 * width;
    const Sum<T>* high = table + (has_past ? layout.high_row(block) : layout.zero_row()) * 2 * width;
    const Sum<T>* low = has_past ? high + 2 * width : high;
    for (int64_t c = threadIdx.x; c < width; c += blockDim.x) {
      sums[row * width + c] = T((high[c] + own[c]) + ((high[width + c] + own[width + c]) + low[c]));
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
      constexpr int kSize = decltype(size)::value, kItemsEach = 4;  // for each threadIdx.y
      const dim3 block = block_for_rows(width / kSize);
      const int batch = lesser<int>(kItemsEach * block.y, kThreads);
      launch(pool_regions<T, kSize>, ceil_div(windows.rows * regions.count, batch), block, table.as<Sum<T>>(),
             TableLayout{rows}, width, PackedSegments(windows, videos, offsets, rows), regions, batch,
             pooled.as<T>());
    });
  });
}

// Sorted by row, the gradient's changes are gathered in a fixed order, with no atomics.
void region_pool_backward(const Tensor& gradient, const Tensor& windows, const Regions& regions,
                          const Tensor& videos, const Tensor& offsets, const Tensor& feature_gradient,
                          const Tensor& scratch_bytes) {
  const TableLayout layout{feature_gradient.rows};
  const int64_t width = feature_gradient.columns, items = windows.rows * regions.count;
  const int64_t count = items * kChangesPerRegion, table_rows = layout.zero_row() + 1;
  with_feature_type(gradient, [&](auto type) {
    using T = decltype(type);
    Scratch scratch(scratch_bytes);
    const Tensor table{scratch.take<Sum<T>>(table_rows * 2 * width), dtype_of<Sum<T>>(), table_rows,
                       2 * width};
    int64_t *changed_rows = scratch.take<int64_t>(count),
            *row_starts = scratch.take<int64_t>(layout.rows + 1);
    Sum<T>* weights = scratch.take<Sum<T>>(count);
    launch(write_changes<Sum<T>>, ceil_div(items, kThreads), kThreads,
           PackedSegments(windows, videos, offsets, layout.rows), regions, layout.rows, changed_rows,
           weights);
    const Sorted by_row = sort({changed_rows}, count, scratch);
    launch(find_row_starts, ceil_div(layout.rows + 1, kThreads), kThreads, by_row.keys, count, layout.rows,
           row_starts);
    const SortedChanges<T> changes{gradient.as<T>(), by_row.order, row_starts, weights, width};
    with_pack_size<Sum<T>>(width, {gradient.data}, [&](auto size) {
      constexpr int kSize = decltype(size)::value;
      launch(sum_changes<T, kSize>, layout.blocks() * ceil_div(width, kStripPacks * kSize),
             dim3(kStripPacks, kBlockRows), changes, layout, VideoStarts(offsets), table.as<Sum<T>>());
    });
    finish_table(layout.rows, offsets, table);
    launch_rows(read_running_sums<T>, layout.rows, width, table.as<Sum<T>>(), layout, width,
                VideoStarts(offsets), feature_gradient.as<T>());
  });
}

}  // namespace cbr::cuda
