#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

__global__ void write_windows(SlidingWindows job) {
  for (int64_t item = first_element(); item < job.count; item += element_stride()) job.write(item);
}

}  // namespace

void sliding_windows(const Tensor& runs, int64_t scales, double reach, const Tensor& windows,
                     const Tensor& videos, const Tensor& limits) {
  launch(write_windows, ceil_div(windows.rows, kThreads), kThreads,
         SlidingWindows(runs, scales, reach, windows, videos, limits));
}

}  // namespace cbr::cuda
