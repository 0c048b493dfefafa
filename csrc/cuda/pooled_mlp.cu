#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

constexpr int kWarpsPerBlock = 4;
constexpr int kBlocksPerMultiprocessor = 6;  // asking for more would spill registers

// Lane r works out the terms of region r, and the warp packs them into one list. Returns its length.
template <class Real>
__device__ __forceinline__ int list_terms(const Segment& window, const Regions& regions, TableLayout layout,
                                          int64_t hidden, Term<Real>* list) {
  const int lane = threadIdx.x;
  Term<Real> terms[kTermsPerRegion] = {};
  if (lane < regions.count) {
    const Region region = regions.items[lane];
    for_each_term<Real>(window, region, layout, regions.count * hidden, lane * hidden,
                        [&](int slot, const Term<Real>& term) { terms[slot] = term; });
  }
  int size = 0;
  CBR_UNROLL
  for (int slot = 0; slot < kTermsPerRegion; ++slot) {
    const bool used = terms[slot].weight != 0;
    const unsigned users = __ballot_sync(kAllLanes, used);
    if (used) list[size + __popc(users & ((1u << lane) - 1))] = terms[slot];
    size += __popc(users);
  }
  __syncwarp();
  return size;
}

template <class Real, int kSize>
__device__ __forceinline__ Pack<Real, kSize> hidden_pack(const Real* table, const Term<Real>* terms, int size,
                                                         const Perceptron<Real>& mlp, Real log_length,
                                                         int64_t column) {
  auto sums = load<kSize>(mlp.bias + column);
  if (mlp.length_weight) {
    const auto weights = load<kSize>(mlp.length_weight + column);
    CBR_UNROLL
    for (int k = 0; k < kSize; ++k) sums.at[k] += log_length * weights.at[k];
  }
#pragma unroll 4
  for (int t = 0; t < size; ++t) add_term(table + column, terms[t], sums);
  CBR_UNROLL
  for (int k = 0; k < kSize; ++k) sums.at[k] = mlp.relu(sums.at[k]);
  return sums;
}

// A warp takes a window and strides over the hidden layer. With a head, that layer stays in registers, and
// lane o accumulates output o.
template <class Real, int kSize>
__global__ void __launch_bounds__(kWarp* kWarpsPerBlock, kBlocksPerMultiprocessor)
    run_mlp(const Real* __restrict__ table, TableLayout layout, PackedSegments windows, Regions regions,
            Perceptron<Real> mlp, Real* __restrict__ output) {
  __shared__ Term<Real> lists[kWarpsPerBlock][kMaxRegions * kTermsPerRegion];
  const int lane = threadIdx.x;
  for (int64_t i = first_item(); i < windows.size(); i += item_stride()) {
    const Segment window = windows[i];
    const int size = list_terms(window, regions, layout, mlp.hidden, lists[threadIdx.y]);
    const Real log_length = mlp.log_length(window);
    Real result = lane < mlp.outputs ? mlp.head_bias[lane] : 0;
    for (int64_t first = 0; first < mlp.hidden; first += kWarp * kSize) {
      const int64_t column = first + lane * kSize;
      const bool inside = column < mlp.hidden;
      Pack<Real, kSize> hidden{};
      if (inside) hidden = hidden_pack<Real, kSize>(table, lists[threadIdx.y], size, mlp, log_length, column);
      if (inside && !mlp.head_weight) store(output + i * mlp.hidden + column, hidden);
      for (int o = 0; o < mlp.outputs; ++o) {
        Real part = 0;
        if (inside) {
          const auto weights = load<kSize>(mlp.head_weight + o * mlp.hidden + column);
          CBR_UNROLL
          for (int k = 0; k < kSize; ++k) part += weights.at[k] * hidden.at[k];
        }
        part = warp_sum(part);
        if (lane == o) result += part;
      }
    }
    if (lane < mlp.outputs) output[i * mlp.outputs + lane] = result;
    __syncwarp();  // the list is about to be overwritten
  }
}

}  // namespace

void pooled_mlp(const Tensor& table, int64_t rows, const Tensor& windows, const Regions& regions,
                const Tensor& videos, const Tensor& offsets, const Tensor& bias, const Tensor& length_weight,
                const Tensor& head_weight, const Tensor& head_bias, const Tensor& output) {
  with_real_type(table, [&](auto type) {
    using Real = decltype(type);
    const Perceptron<Real> mlp(bias, length_weight, head_weight, head_bias);
    const auto run = [&](auto size) {
      launch(run_mlp<Real, decltype(size)::value>, ceil_div(windows.rows, kWarpsPerBlock),
             dim3(kWarp, kWarpsPerBlock), table.as<Real>(), TableLayout{rows},
             PackedSegments(windows, videos, offsets, rows), regions, mlp, output.as<Real>());
    };
    with_pack_size<Real>(mlp.hidden,
                         {table.data, bias.data, length_weight.data, head_weight.data, output.data}, run);
  });
}

}  // namespace cbr::cuda
