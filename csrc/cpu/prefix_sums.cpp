#include <algorithm>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {
namespace {

// `features` may be the table itself.
template <class T>
void sum_within_blocks(const T* features, TableLayout layout, int64_t width, VideoStarts videos,
                       Sum<T>* table) {
  const Sum<T>* zeros = table + layout.zero_row() * width;
  parallel_for(layout.blocks(), kBlockRows * width, [&](int64_t begin, int64_t end) {
    VideoStarts cursor = videos.from_block(begin);
    for (int64_t block = begin; block < end; ++block) {
      const uint32_t restarts = cursor.take(block) | 1;
      for (int i = 0; i < layout.rows_in(block); ++i) {
        const int64_t row = (block * kBlockRows + i) * width;
        const Sum<T>* before = (restarts >> i) & 1 ? zeros : table + row - width;
#pragma omp simd
        for (int64_t c = 0; c < width; ++c) table[row + c] = before[c] + Sum<T>(features[row + c]);
      }
    }
  });
}

template <class Real>
void sum_across_blocks(TableLayout layout, int64_t width, VideoStarts videos, Real* table) {
  parallel_columns(width, 3 * layout.blocks(), [&](int64_t begin, int64_t end) {
    std::vector<double> past(end - begin);
    VideoStarts cursor = videos;
    for (int64_t block = 0; block < layout.blocks(); ++block) {
      const bool restarts = cursor.take(block) != 0;
      Real* high = table + layout.high_row(block) * width + begin;
      const Real* last = table + layout.last_row(block) * width + begin;
#pragma omp simd
      for (int64_t c = 0; c < end - begin; ++c) {
        store_split(past[c], high + c, width);
        past[c] = (restarts ? 0 : past[c]) + last[c];
      }
    }
  });
}

}  // namespace

void prefix_sums(const Tensor& features, const Tensor& offsets, const Tensor& table) {
  const TableLayout layout{features.rows};
  const int64_t width = table.columns;
  with_feature_type(features, [&](auto type) {
    using T = decltype(type);
    Sum<T>* sums = table.as<Sum<T>>();
    std::fill_n(sums + layout.zero_row() * width, width, 0);
    sum_within_blocks(features.as<T>(), layout, width, VideoStarts(offsets), sums);
    sum_across_blocks(layout, width, VideoStarts(offsets), sums);
  });
}

}  // namespace cbr::cpu
