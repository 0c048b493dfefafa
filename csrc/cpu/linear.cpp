#include "cpu/kernels.h"
#include "cpu/product.h"

namespace cbr::cpu {

void linear(const Tensor& inputs, const Tensor& weight, const Tensor& bias, const Tensor& outputs) {
  with_real_type(inputs, [&](auto type) {
    using Real = decltype(type);
    const int64_t rows = inputs.rows, depth = inputs.columns, columns = weight.rows;
    const Real *in = inputs.as<Real>(), *weights = weight.as<Real>(), *biases = bias.as<Real>();
    Real* out = outputs.as<Real>();

    // A thread packs as many columns as the second-level cache holds, and takes its rows past them.
    constexpr int64_t kCachedBytes = 256 << 10, kPair = 2 * Panels<Real>::kWidth;
    const int64_t fitting = kCachedBytes / (greater<int64_t>(depth, 1) * sizeof(Real) * kPair);
    const int64_t strip = lesser(greater<int64_t>(fitting, 1) * kPair, greater<int64_t>(columns, 1));
    const int64_t tiles = ceil_div(rows, kTileRows);
    parallel_for(ceil_div(columns, strip) * tiles, depth * strip / 4, [&](int64_t begin, int64_t end, auto bytes) {
      Panels<Real> right(depth, strip);
      for (int64_t item = begin; item < end; item += tiles - item % tiles) {
        const int64_t first = item / tiles * strip, count = lesser(strip, columns - first);
        right.fill(0, depth, count, [&](int64_t k, int64_t c) { return weights[(first + c) * depth + k]; });
        const int64_t top = item % tiles * kTileRows, bottom = lesser(top + (end - item) * kTileRows, rows);
        multiply<bytes>(
            top, bottom, 1, depth, [&](int64_t row, int) { return in + row * depth; }, right, count,
            [&](int64_t row, int64_t c, Real sum) {
              out[row * columns + first + c] = biases ? sum + biases[first + c] : sum;
            });
      }
    });
  });
}

}  // namespace cbr::cpu
