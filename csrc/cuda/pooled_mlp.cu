#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

constexpr int kWarpsPerBlock = 4;
constexpr int kFewOutputs = 8;  // a head this narrow leaves registers for more warps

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
    if (used) list[size + count_below(users, lane)] = terms[slot];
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

// Adds a pack of the hidden layer to each output. Outputs go four at a time, so that their loads go together.
template <class Real, int kSize, int kOutputs>
__device__ __forceinline__ void add_to_outputs(const Perceptron<Real>& mlp, const Pack<Real, kSize>& hidden,
                                               int64_t column, Real (&sums)[kOutputs]) {
  const int outputs = int(mlp.outputs);
  const Real* row = mlp.head_weight + column;
  CBR_UNROLL
  for (int first = 0; first < kOutputs; first += 4) {
    if (first >= outputs) break;
    CBR_UNROLL
    for (int o = first; o < first + 4; ++o) {
      const auto weights = load<kSize>(row);
      if (o + 1 < outputs) row += mlp.hidden;
      CBR_UNROLL
      for (int k = 0; k < kSize; ++k) sums[o] += weights.at[k] * hidden.at[k];
    }
  }
}

// Gives lane o the sum over all lanes of sums[o % kCount]. Partners swap halves, so this takes about one
// shuffle a sum where separate reductions would take five.
template <int kCount, class Real, int kOutputs>
__device__ __forceinline__ Real sum_across_lanes(Real (&sums)[kOutputs]) {
  if constexpr (kCount == 1) {
    CBR_UNROLL
    for (int distance = kOutputs; distance < kWarp; distance *= 2)
      sums[0] += __shfl_xor_sync(kAllLanes, sums[0], distance);
    return sums[0];
  } else {
    constexpr int kHalf = kCount / 2;
    const bool upper = threadIdx.x & kHalf;
    CBR_UNROLL
    for (int o = 0; o < kHalf; ++o) {
      const Real low = sums[o], high = sums[o + kHalf];
      sums[o] = (upper ? high : low) + __shfl_xor_sync(kAllLanes, upper ? low : high, kHalf);
    }
    return sum_across_lanes<kHalf>(sums);
  }
}

// A warp takes a window and strides over the hidden layer. With a head, that layer stays in registers, and
// each lane keeps its own part of every output until the end.
template <class Real, int kSize, int kOutputs>
__global__ void __launch_bounds__(kWarp* kWarpsPerBlock, 1)
    run_mlp(const Real* __restrict__ table, TableLayout layout, PackedSegments windows, Regions regions,
            Perceptron<Real> mlp, Real* __restrict__ output) {
  __shared__ Term<Real> lists[kWarpsPerBlock][kMaxRegions * kTermsPerRegion];
  const int lane = threadIdx.x;
  for (int64_t i = first_item(); i < windows.size(); i += item_stride()) {
    const Segment window = windows[i];
    const int size = list_terms(window, regions, layout, mlp.hidden, lists[threadIdx.y]);
    const Real log_length = mlp.log_length(window);
    Real sums[kOutputs] = {};
    for (int64_t column = lane * kSize; column < mlp.hidden; column += kWarp * kSize) {
      const auto hidden = hidden_pack<Real, kSize>(table, lists[threadIdx.y], size, mlp, log_length, column);
      if (mlp.head_weight) {
        add_to_outputs(mlp, hidden, column, sums);
      } else {
        store(output + i * mlp.hidden + column, hidden);
      }
    }
    if (mlp.head_weight) {
      const Real sum = sum_across_lanes<kOutputs>(sums);
      if (lane < mlp.outputs) output[i * mlp.outputs + lane] = mlp.head_bias[lane] + sum;
    }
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
      constexpr int kSize = decltype(size)::value;
      const auto kernel = mlp.outputs <= kFewOutputs ? run_mlp<Real, kSize, kFewOutputs>
                                                     : run_mlp<Real, kSize, kMaxFusedOutputs>;
      launch(kernel, ceil_div(windows.rows, kWarpsPerBlock), dim3(kWarp, kWarpsPerBlock), table.as<Real>(),
             TableLayout{rows}, PackedSegments(windows, videos, offsets, rows), regions, mlp,
             output.as<Real>());
    };
    with_pack_size<Real>(mlp.hidden,
                         {table.data, bias.data, length_weight.data, head_weight.data, output.data}, run);
  });
}

}  // namespace cbr::cuda
