#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

// An item is one unit. Its threads stride over the columns, so that loads and stores are coalesced.
template <class T>
__global__ void merge_scaled_rows(const T* __restrict__ rows, int64_t width, Merging merging,
                                  Scaling<Sum<T>> scaling, int64_t count, Sum<T>* __restrict__ units) {
  for (int64_t unit = first_item(); unit < count; unit += item_stride()) {
    const RowRange range = merging.rows_of(unit);
    const Sum<T> weight = Sum<T>(1) / Sum<T>(range.end - range.begin);
    for (int64_t c = threadIdx.x; c < width; c += blockDim.x) {
      Sum<T> sum = 0;
      for (int64_t row = range.begin; row < range.end; ++row) sum += scaling(rows[row * width + c], c);
      units[unit * width + c] = sum * weight;
    }
  }
}

}  // namespace

void standardise(const Tensor& rows, const Tensor& row_offsets, const Tensor& unit_offsets,
                 int64_t rows_a_unit, const Tensor& mean, const Tensor& scale, double limit,
                 const Tensor& units) {
  with_feature_type(rows, [&](auto type) {
    using T = decltype(type);
    using Real = Sum<T>;
    launch_rows(merge_scaled_rows<T>, units.rows, rows.columns, rows.as<T>(), rows.columns,
                Merging(row_offsets, unit_offsets, rows_a_unit, rows.rows),
                Scaling<Real>{mean.as<Real>(), scale.as<Real>(), Real(limit)}, units.rows, units.as<Real>());
  });
}

}  // namespace cbr::cuda
