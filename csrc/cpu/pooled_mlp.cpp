#include <vector>

#include "cpu/kernels.h"
#include "cpu/product.h"
#include "cpu/terms.h"

namespace cbr::cpu {
namespace {

template <class Real>
void hidden_layer(const Real* table, TableLayout layout, const Segment& window, const Regions& regions,
                  const Perceptron<Real>& mlp, Real* hidden) {
  TermList<Real, kMaxRegions> terms;
  for (int r = 0; r < regions.count; ++r) {
    terms.add_region(window, regions.items[r], layout, regions.count * mlp.hidden, r * mlp.hidden);
  }
  const Real log_length = mlp.length_weight ? mlp.log_length(window) : 0;
  for_each_tile(mlp.hidden, [&](int64_t column, auto count) {
    Real sums[kTile];
#pragma omp simd
    for (int c = 0; c < int(count); ++c) sums[c] = mlp.bias[column + c];
    if (mlp.length_weight) {
#pragma omp simd
      for (int c = 0; c < int(count); ++c) sums[c] += log_length * mlp.length_weight[column + c];
    }
    terms.accumulate(table + column, count, sums);
#pragma omp simd
    for (int c = 0; c < int(count); ++c) hidden[column + c] = mlp.relu(sums[c]);
  });
}

}  // namespace

void pooled_mlp(const Tensor& table, int64_t rows, const Tensor& windows, const Regions& regions,
                const Tensor& videos, const Tensor& offsets, const Tensor& bias, const Tensor& length_weight,
                const Tensor& head_weight, const Tensor& head_bias, const Tensor& output) {
  const PackedSegments packed(windows, videos, offsets, rows);
  with_real_type(table, [&](auto type) {
    using Real = decltype(type);
    const Perceptron<Real> mlp(bias, length_weight, head_weight, head_bias);
    const Real* sums = table.as<Real>();
    Real* out = output.as<Real>();
    Panels<Real> head(mlp.hidden, mlp.outputs);
    head.fill(0, mlp.hidden, mlp.outputs, [&](int64_t k, int64_t o) { return mlp.head_weight[o * mlp.hidden + k]; });
    parallel_for(packed.size(), table.columns, [&](int64_t begin, int64_t end, auto bytes) {
      std::vector<Real> hidden(kTileRows * mlp.hidden);
      for (int64_t first = begin; first < end; first += kTileRows) {
        const int64_t count = lesser<int64_t>(kTileRows, end - first);
        Real* layers = mlp.head_weight ? hidden.data() : out + first * mlp.hidden;
        for (int64_t i = 0; i < count; ++i) {
          hidden_layer(sums, {rows}, packed[first + i], regions, mlp, layers + i * mlp.hidden);
        }
        multiply<bytes>(
            0, count, 1, mlp.hidden, [&](int64_t i, int) { return layers + i * mlp.hidden; }, head, mlp.outputs,
            [&](int64_t i, int64_t o, Real sum) { out[(first + i) * mlp.outputs + o] = sum + mlp.head_bias[o]; });
      }
    });
  });
}

}  // namespace cbr::cpu
