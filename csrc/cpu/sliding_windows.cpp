#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {

void sliding_windows(const Tensor& runs, int64_t scales, double reach, const Tensor& windows,
                     const Tensor& videos, const Tensor& limits) {
  const SlidingWindows job(runs, scales, reach, windows, videos, limits);
  parallel_for(job.count, 8 * scales, [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) job.write(item);
  });
}

}  // namespace cbr::cpu
