#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {

void pairwise_tiou(const Tensor& a, const Tensor& b, const Tensor& overlaps) {
  with_real_type(a, [&](auto type) {
    using Real = decltype(type);
    const Real *first = a.as<Real>(), *second = b.as<Real>();
    Real* out = overlaps.as<Real>();
    const int64_t width = b.rows;
    parallel_for(a.rows, width, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const Real start = first[2 * i], stop = first[2 * i + 1];
#pragma omp simd
        for (int64_t j = 0; j < width; ++j) {
          out[i * width + j] = tiou_or_nan(start, stop, second[2 * j], second[2 * j + 1]);
        }
      }
    });
  });
}

}  // namespace cbr::cpu
