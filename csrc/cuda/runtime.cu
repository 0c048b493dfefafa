#include <string>

#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

thread_local cudaStream_t active_stream = nullptr;
thread_local int multiprocessors = 1;

}  // namespace

void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}

// Python holds torch's device guard meanwhile, which puts the caller's device back.
void use_stream(int device, uintptr_t stream) {
  check(cudaSetDevice(device));
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device));
  active_stream = reinterpret_cast<cudaStream_t>(stream);
}

cudaStream_t current_stream() { return active_stream; }

unsigned grid_size(int64_t wanted) { return unsigned(lesser<int64_t>(wanted, 64 * multiprocessors)); }

}  // namespace cbr::cuda
