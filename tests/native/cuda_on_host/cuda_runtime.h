// A test-only stand-in for CUDA's header: as much of it as the kernels use, run on the CPU by scheduler.h.
// It proves logic, never speed.
#pragma once

#include <cstring>

#include "scheduler.h"

#define __global__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __shared__ static  // sound because one block runs at a time

#define threadIdx cuda_on_host::thread_index()
inline const auto& blockIdx = cuda_on_host::block_index;
inline const auto& blockDim = cuda_on_host::block_size;
inline const auto& gridDim = cuda_on_host::grid_size;

using dim3 = cuda_on_host::Dimensions;
using cudaStream_t = void*;
enum cudaError_t { cudaSuccess, cudaErrorInvalidConfiguration };
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };
enum cudaMemcpyKind { cudaMemcpyDeviceToHost };
enum cudaLaunchAttributeID { cudaLaunchAttributeCooperative };

struct cudaLaunchAttribute {
  cudaLaunchAttributeID id;
  struct {
    int cooperative;
  } val;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
  cudaLaunchAttribute* attrs;
  unsigned numAttrs;
};

inline const char* cudaGetErrorString(cudaError_t) { return "invalid configuration argument"; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  *value = int(cuda_on_host::counts.multiprocessors);
  return cudaSuccess;
}

inline cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, cudaStream_t) {
  std::memset(target, value, bytes);
  ++cuda_on_host::counts.launches;
  return cudaSuccess;
}

inline cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, cudaMemcpyKind,
                                   cudaStream_t) {
  std::memcpy(target, source, bytes);
  return cudaSuccess;
}

inline cudaError_t cudaStreamSynchronize(cudaStream_t) {
  ++cuda_on_host::counts.waits;
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  const bool together = config->numAttrs > 0 && config->attrs->val.cooperative;
  const bool ran =
      cuda_on_host::run_grid(config->gridDim, config->blockDim, together, [&] { kernel(arguments...); });
  return ran ? cudaSuccess : cudaErrorInvalidConfiguration;
}

inline int __syncthreads_or(int predicate) { return cuda_on_host::meet_block(predicate != 0); }
inline void __syncthreads() { cuda_on_host::meet_block(false); }
inline void __syncwarp() { cuda_on_host::meet_warp(); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(int(bits)); }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = cuda_on_host::shuffle(mask, bits, lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, cuda_on_host::lane() ^ distance);
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  return cuda_on_host::vote(mask, predicate != 0).ballot;
}

inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }

inline unsigned __reduce_add_sync(unsigned mask, unsigned value) {
  return unsigned(cuda_on_host::vote(mask, value).sum);
}

inline unsigned __reduce_max_sync(unsigned mask, unsigned value) {
  return unsigned(cuda_on_host::vote(mask, value).greatest);
}

inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dmul_rn(double a, double b) { return a * b; }

struct alignas(8) uint2 {
  unsigned x, y;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

template <class T>
void __stcs(T* address, T value) {
  *address = value;
}

// The kernels use these two only where other threads may store the same value meanwhile.
template <class T>
void __stcg(T* address, T value) {
  __atomic_store_n(address, value, __ATOMIC_RELAXED);
}

template <class T>
T __ldcg(const T* address) {
  return __atomic_load_n(address, __ATOMIC_RELAXED);
}

template <class T>
T atomicCAS(T* address, T expected, T value) {
  __atomic_compare_exchange_n(address, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

template <class T>
T atomicMax(T* address, T value) {
  T old = __ldcg(address);
  while (old < value && atomicCAS(address, old, value) != old) old = __ldcg(address);
  return old;
}

template <class T>
T atomicAdd(T* address, T value) {
  T old, sum;
  __atomic_load(address, &old, __ATOMIC_RELAXED);
  do {
    sum = old + value;
  } while (!__atomic_compare_exchange(address, &old, &sum, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return old;
}
