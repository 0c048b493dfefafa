#include <algorithm>
#include <numeric>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/runtime.h"
#include "cpu/terms.h"

namespace cbr::cpu {
namespace {

// The ends of all runs, sorted by row, so that one sweep down the rows needs no table of sums.
struct ChangesByRow {
  struct Change {
    int64_t item;  // a region of a window
    double weight;
  };

  std::vector<int64_t> starts;  // row r has list[starts[r]] up to list[starts[r + 1]]
  std::vector<Change> list;

  ChangesByRow(const PackedSegments& windows, const Regions& regions, int64_t rows) : starts(rows + 2) {
    std::vector<std::pair<int64_t, Change>> unsorted;
    for (int64_t item = 0; item < windows.size() * regions.count; ++item) {
      for_each_change(windows[item / regions.count], regions.items[item % regions.count],
                      [&](int, int64_t row, double weight) { unsorted.push_back({row, {item, weight}}); });
    }
    for (const auto& [row, change] : unsorted) ++starts[row + 2];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    list.resize(unsorted.size());
    for (const auto& [row, change] : unsorted) list[starts[row + 1]++] = change;
  }
};

}  // namespace

void region_pool(const Tensor& table, int64_t rows, const Tensor& windows, const Regions& regions,
                 const Tensor& videos, const Tensor& offsets, const Tensor& pooled) {
  const PackedSegments packed(windows, videos, offsets, rows);
  const int64_t width = table.columns;
  with_feature_type(pooled, [&](auto type) {
    using T = decltype(type);
    const Sum<T>* sums = table.as<Sum<T>>();
    T* out = pooled.as<T>();
    parallel_for(packed.size(), regions.count * (width + 32), [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Segment window = packed[i];
        for (int r = 0; r < regions.count; ++r) {
          TermList<Sum<T>, 1> terms;
          terms.add_region(window, regions.items[r], {rows}, width, 0);
          T* row = out + (i * regions.count + r) * width;
          for_each_tile(width, [&](int64_t column, auto count) {
            Sum<T> means[kTile];
#pragma omp simd
            for (int c = 0; c < kTile; ++c) means[c] = 0;
            terms.accumulate(sums + column, count, means);
#pragma omp simd
            for (int c = 0; c < int(count); ++c) row[column + c] = T(means[c]);
          });
        }
      }
    });
  });
}

void region_pool_backward(const Tensor& gradient, const Tensor& windows, const Regions& regions,
                          const Tensor& videos, const Tensor& offsets, const Tensor& feature_gradient,
                          const Tensor& /*scratch*/) {
  const int64_t rows = feature_gradient.rows, width = feature_gradient.columns;
  const ChangesByRow changes(PackedSegments(windows, videos, offsets, rows), regions, rows);
  with_feature_type(gradient, [&](auto type) {
    using T = decltype(type);
    const T* given = gradient.as<T>();
    T* out = feature_gradient.as<T>();
    parallel_columns(width, rows + changes.starts.back(), [&](int64_t begin, int64_t end) {
      std::vector<double> sums(end - begin);
      VideoStarts cursor(offsets);
      uint32_t restarts = 0;
      for (int64_t row = 0; row < rows; ++row) {
        if (row % kBlockRows == 0) restarts = cursor.take(row / kBlockRows);
        if ((restarts >> row % kBlockRows) & 1) std::fill(sums.begin(), sums.end(), 0);
        for (int64_t k = changes.starts[row]; k < changes.starts[row + 1]; ++k) {
          const T* values = given + changes.list[k].item * width + begin;
          const auto weight = Sum<T>(changes.list[k].weight);
          // The processor cannot guess the next row, which is somewhere else in a large gradient.
          const T* next = given + changes.list[lesser(k + 2, changes.starts.back() - 1)].item * width + begin;
          for_each_tile(end - begin, [&](int64_t column, auto count) {
            for (int c = 0; c < int(count); c += 64 / sizeof(T)) __builtin_prefetch(next + column + c);
#pragma omp simd
            for (int c = 0; c < int(count); ++c) sums[column + c] += weight * Sum<T>(values[column + c]);
          });
        }
#pragma omp simd
        for (int64_t c = 0; c < end - begin; ++c) out[row * width + begin + c] = T(Sum<T>(sums[c]));
      }
    });
  });
}

}  // namespace cbr::cpu
