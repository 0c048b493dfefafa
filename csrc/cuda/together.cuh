// Launches whose blocks all run at once, and so may wait for each other.
#pragma once

#include <cooperative_groups.h>

#include "cuda/runtime.cuh"

namespace cbr::cuda {

// At most one block for each multiprocessor, which always has room for it.
template <class... Parameters, class... Arguments>
void launch_together(void (*kernel)(Parameters...), int64_t blocks, dim3 threads, Arguments... arguments) {
  if (blocks == 0) return;
  cudaLaunchAttribute cooperative{};
  cooperative.id = cudaLaunchAttributeCooperative;
  cooperative.val.cooperative = 1;
  cudaLaunchConfig_t config = configuration(lesser<int64_t>(blocks, multiprocessors()), threads);
  config.attrs = &cooperative;
  config.numAttrs = 1;
  check(cudaLaunchKernelEx(&config, kernel, arguments...));
}

// Shared memory must hold nothing across this, since the tests' stand-in has one copy of it for all blocks.
__device__ __forceinline__ void sync_grid() { cooperative_groups::this_grid().sync(); }

}  // namespace cbr::cuda
