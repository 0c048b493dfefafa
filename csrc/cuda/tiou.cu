#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

// A thread writes one pack of the flat matrix, which fills the device whatever the matrix's shape.
template <class Real, int kSize>
__global__ void fill_overlaps(const Real* __restrict__ a, const Real* __restrict__ b, int64_t height,
                              int64_t width, Real* __restrict__ overlaps) {
  const int64_t packs = width / kSize;
  for (int64_t item = first_element(); item < height * packs; item += element_stride()) {
    const int64_t i = item / packs, j = item % packs * kSize;
    Pack<Real, kSize> values;
    CBR_UNROLL
    for (int k = 0; k < kSize; ++k) {
      values.at[k] = tiou_or_nan(a[2 * i], a[2 * i + 1], b[2 * (j + k)], b[2 * (j + k) + 1]);
    }
    store(overlaps + item * kSize, values);
  }
}

}  // namespace

void pairwise_tiou(const Tensor& a, const Tensor& b, const Tensor& overlaps) {
  with_real_type(a, [&](auto type) {
    using Real = decltype(type);
    with_pack_size<Real>(b.rows, {overlaps.data}, [&](auto size) {
      constexpr int kSize = decltype(size)::value;
      launch(fill_overlaps<Real, kSize>, ceil_div(a.rows * (b.rows / kSize), kThreads), kThreads,
             a.as<Real>(), b.as<Real>(), a.rows, b.rows, overlaps.as<Real>());
    });
  });
}

}  // namespace cbr::cuda
