#include <vector>

#include "cpu/kernels.h"
#include "cpu/runtime.h"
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

template <class Real>
Real dot(const Real* a, const Real* b, int64_t length) {
  constexpr int kLanes = 32;
  Real sums[kLanes] = {};
  int64_t done = 0;
  for (; done + kLanes <= length; done += kLanes) {
#pragma omp simd
    for (int c = 0; c < kLanes; ++c) sums[c] += a[done + c] * b[done + c];
  }
  Real total = 0;
  for (; done < length; ++done) total += a[done] * b[done];
  return total + fold<kLanes>(sums, std::plus{});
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
    parallel_for(packed.size(), table.columns, [&](int64_t begin, int64_t end) {
      std::vector<Real> scratch(mlp.hidden);
      for (int64_t i = begin; i < end; ++i) {
        Real* hidden = mlp.head_weight ? scratch.data() : out + i * mlp.hidden;
        hidden_layer(sums, {rows}, packed[i], regions, mlp, hidden);
        for (int64_t o = 0; o < mlp.outputs; ++o) {
          out[i * mlp.outputs + o] =
              mlp.head_bias[o] + dot(mlp.head_weight + o * mlp.hidden, hidden, mlp.hidden);
        }
      }
    });
  });
}

}  // namespace cbr::cpu
