// Launching, and the small pieces that the CUDA kernels share. Every kernel loops over its work in strides
// of the grid, so no size meets a grid limit. Only in together.cuh's launches may a block depend on another.
#pragma once

#include <cuda_runtime.h>

#include <initializer_list>

#include "cuda/kernels.h"

namespace cbr::cuda {

constexpr int kWarp = 32;
constexpr int kThreads = 256;
constexpr unsigned kAllLanes = 0xffffffff;

void check(cudaError_t status);
cudaStream_t current_stream();
int multiprocessors();

inline cudaLaunchConfig_t configuration(int64_t blocks, dim3 threads) {
  cudaLaunchConfig_t config{};
  config.gridDim = unsigned(blocks);
  config.blockDim = threads;
  config.stream = current_stream();
  return config;
}

// Starts `blocks`, or as many as fill the device several times over if that is fewer.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), int64_t blocks, dim3 threads, Arguments... arguments) {
  if (blocks == 0) return;
  const auto config = configuration(lesser<int64_t>(blocks, 64 * multiprocessors()), threads);
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

// Hands out the parts of a tensor of bytes. What is taken from a copy is free again once that copy is gone.
class Scratch {
 public:
  explicit Scratch(const Tensor& bytes) : next_(bytes.as<uint8_t>()), left_(bytes.rows) {}

  template <class T>
  T* take(int64_t count) {
    const int64_t bytes = ceil_div(count * sizeof(T), 16) * 16;
    if (bytes > left_) throw std::logic_error("a kernel was given too little scratch");
    left_ -= bytes, next_ += bytes;
    return reinterpret_cast<T*>(next_ - bytes);
  }

  template <class T>
  T* take_zeros(int64_t count) {
    T* values = take<T>(count);
    check(cudaMemsetAsync(values, 0, count * sizeof(T), current_stream()));
    return values;
  }

 private:
  uint8_t* next_;
  int64_t left_;
};

// Waits for the stream.
template <class T>
T download(const T* address) {
  T value;
  check(cudaMemcpyAsync(&value, address, sizeof value, cudaMemcpyDeviceToHost, current_stream()));
  check(cudaStreamSynchronize(current_stream()));
  return value;
}

// A block in which threadIdx.y picks an item and threadIdx.x strides over its `width` elements.
// Narrow rows get few threads each, so that a warp still has work for all its lanes.
inline dim3 block_for_rows(int64_t width) {
  unsigned lanes = 1;
  while (lanes < kThreads && (lanes < kWarp ? lanes : 4 * lanes) < width) lanes *= 2;
  return dim3(lanes, kThreads / lanes);
}

template <class... Parameters, class... Arguments>
void launch_rows(void (*kernel)(Parameters...), int64_t items, int64_t width, Arguments... arguments) {
  const dim3 block = block_for_rows(width);
  launch(kernel, ceil_div(items, block.y), block, arguments...);
}

__device__ __forceinline__ int64_t first_item() { return int64_t{blockIdx.x} * blockDim.y + threadIdx.y; }
__device__ __forceinline__ int64_t item_stride() { return int64_t{gridDim.x} * blockDim.y; }
__device__ __forceinline__ int64_t first_element() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ __forceinline__ int64_t element_stride() { return int64_t{gridDim.x} * blockDim.x; }

// Neighbouring columns, moved by one instruction.
template <class T, int kSize>
struct alignas(sizeof(T) * kSize < 16 ? sizeof(T) * kSize : 16) Pack {
  T at[kSize];
};

template <int kSize, class T>
__device__ __forceinline__ Pack<T, kSize> load(const T* address) {
  return *reinterpret_cast<const Pack<T, kSize>*>(address);
}

template <int kSize, class T>
__device__ __forceinline__ void store(T* address, const Pack<T, kSize>& values) {
  *reinterpret_cast<Pack<T, kSize>*>(address) = values;
}

// Calls body with the size of a pack: 16 bytes' worth of Real if the width and addresses allow, else one.
template <class Real, class Body>
void with_pack_size(int64_t width, std::initializer_list<const void*> addresses, Body body) {
  constexpr int kWide = 16 / sizeof(Real);
  bool aligned = width % kWide == 0;
  for (const void* address : addresses) aligned &= reinterpret_cast<uintptr_t>(address) % 16 == 0;
  if (aligned) return body(std::integral_constant<int, kWide>{});
  body(std::integral_constant<int, 1>{});
}

// For output that the kernel does not read again, which should not push its input out of the cache.
template <int kSize, class T>
__device__ __forceinline__ void store_streaming(T* address, const Pack<T, kSize>& values) {
  constexpr int kBytes = sizeof values;
  using Narrow = std::conditional_t<kBytes == 2, unsigned short, unsigned>;
  using Bits = std::conditional_t<kBytes == 16, uint4, std::conditional_t<kBytes == 8, uint2, Narrow>>;
  __stcs(reinterpret_cast<Bits*>(address), bit_cast<Bits>(values));
}

template <class To, class From, int kSize>
__device__ __forceinline__ Pack<To, kSize> convert(const Pack<From, kSize>& values) {
  Pack<To, kSize> converted;
  CBR_UNROLL
  for (int k = 0; k < kSize; ++k) converted.at[k] = To(values.at[k]);
  return converted;
}

template <class Real, int kSize>
__device__ __forceinline__ void add_term(const Real* table, const Term<Real>& term, Pack<Real, kSize>& sums) {
  const auto plus = load<kSize>(table + term.plus), minus = load<kSize>(table + term.minus);
  CBR_UNROLL
  for (int k = 0; k < kSize; ++k) sums.at[k] += term.weight * (plus.at[k] - minus.at[k]);
}

// Fills the rest of a prefix table whose first `rows` rows hold the sums within blocks.
void finish_table(int64_t rows, const Tensor& offsets, const Tensor& table);

// Every lane gets the result, here and in the next two.
template <class T, class Combine>
__device__ __forceinline__ T warp_fold(T value, Combine combine) {
  CBR_UNROLL
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  return value;
}

template <class T>
__device__ __forceinline__ T warp_sum(T value) {
  return warp_fold(value, [](T a, T b) { return a + b; });
}

template <class T>
__device__ __forceinline__ T warp_max(T value) {
  return warp_fold(value, [](T a, T b) { return greater(a, b); });
}

// Since Ampere, these take one instruction.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
__device__ __forceinline__ unsigned warp_sum(unsigned value) { return __reduce_add_sync(kAllLanes, value); }
__device__ __forceinline__ unsigned warp_max(unsigned value) { return __reduce_max_sync(kAllLanes, value); }
#endif

// How many of the rising keys are at most `key`.
template <class Count>
__device__ __forceinline__ Count count_at_most(const int64_t* keys, Count count, int64_t key) {
  Count low = 0;
  for (Count high = count; low < high;) {
    const Count middle = (low + high) / 2;
    const bool within = keys[middle] <= key;
    low = within ? middle + 1 : low;
    high = within ? high : middle;
  }
  return low;
}

__device__ __forceinline__ int count_below(unsigned bits, int lane) {
  return __popc(bits & ((1u << lane) - 1));
}
__device__ __forceinline__ int lowest_bit(unsigned bits) { return __ffs(int(bits)) - 1; }

}  // namespace cbr::cuda
