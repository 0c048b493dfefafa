// A test-only stand-in for CUDA's header: as much of it as the kernels use, run on the CPU by scheduler.h.
// It proves logic, never speed.
#pragma once

#include <cstring>

#include "scheduler.h"

#define __global__
#define __device__
#define __forceinline__ inline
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

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

inline const char* cudaGetErrorString(cudaError_t) { return "invalid configuration argument"; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }

// One multiprocessor makes grids small, so that small tests go round the kernels' grid-stride loops.
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  *value = 1;
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  const bool ran = cuda_on_host::run_grid(config->gridDim, config->blockDim, [&] { kernel(arguments...); });
  return ran ? cudaSuccess : cudaErrorInvalidConfiguration;
}

inline int __syncthreads_or(int predicate) { return cuda_on_host::meet_block(predicate != 0); }
inline void __syncthreads() { cuda_on_host::meet_block(false); }
inline void __syncwarp() { cuda_on_host::meet_warp(~0u, 0, true); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(int(bits)); }

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = cuda_on_host::meet_warp(mask, bits, false)[lane & 31];
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, cuda_on_host::lane() ^ distance);
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
  const auto votes = cuda_on_host::meet_warp(mask, predicate != 0, false);
  unsigned ballot = 0;
  for (int lane = 0; lane < 32; ++lane) ballot |= unsigned(votes[lane]) << lane;
  return ballot;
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
