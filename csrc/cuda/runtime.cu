#include <string>

#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

thread_local cudaStream_t active_stream = nullptr;
thread_local int multiprocessor_count = 1;

}  // namespace

void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(status));
}

// Python holds torch's device guard meanwhile, which puts the caller's device back.
void use_stream(int device, uintptr_t stream) {
  check(cudaSetDevice(device));
  check(cudaDeviceGetAttribute(&multiprocessor_count, cudaDevAttrMultiProcessorCount, device));
  active_stream = reinterpret_cast<cudaStream_t>(stream);
}

cudaStream_t current_stream() { return active_stream; }

int multiprocessors() { return multiprocessor_count; }

}  // namespace cbr::cuda
