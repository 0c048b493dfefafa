#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

constexpr int kRowsEach = 4;  // for which a thread loads its part of `b` once

// A thread writes one pack in each of a few rows, which fills the device whatever the matrix's shape.
template <class Real, int kSize>
__global__ void fill_overlaps(const Real* __restrict__ a, const Real* __restrict__ b, int64_t height,
                              int64_t width, Real* __restrict__ overlaps) {
  const int64_t packs = width / kSize, items = ceil_div(height, kRowsEach) * packs;
  for (int64_t item = first_element(); item < items; item += element_stride()) {
    const int64_t first_row = item / packs * kRowsEach, j = item % packs * kSize;
    Real rows[2 * kRowsEach], columns[2 * kSize];
    CBR_UNROLL
    for (int k = 0; k < 2 * kRowsEach; ++k) rows[k] = a[2 * lesser(first_row + k / 2, height - 1) + k % 2];
    CBR_UNROLL
    for (int k = 0; k < 2 * kSize; ++k) columns[k] = b[2 * j + k];
    CBR_UNROLL
    for (int r = 0; r < kRowsEach; ++r) {
      Pack<Real, kSize> values;
      CBR_UNROLL
      for (int k = 0; k < kSize; ++k)
        values.at[k] = tiou_or_nan(rows[2 * r], rows[2 * r + 1], columns[2 * k], columns[2 * k + 1]);
      if (first_row + r < height) store(overlaps + (first_row + r) * width + j, values);
    }
  }
}

}  // namespace

void pairwise_tiou(const Tensor& a, const Tensor& b, const Tensor& overlaps) {
  with_real_type(a, [&](auto type) {
    using Real = decltype(type);
    with_pack_size<Real>(b.rows, {overlaps.data}, [&](auto size) {
      constexpr int kSize = decltype(size)::value;
      launch(fill_overlaps<Real, kSize>, ceil_div(ceil_div(a.rows, kRowsEach) * (b.rows / kSize), kThreads),
             kThreads, a.as<Real>(), b.as<Real>(), a.rows, b.rows, overlaps.as<Real>());
    });
  });
}

}  // namespace cbr::cuda
