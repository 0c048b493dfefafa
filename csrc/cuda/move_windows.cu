#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

template <class Real>
__global__ void move_each(WindowMover<Real> mover) {
  for (int64_t i = first_element(); i < mover.count; i += element_stride()) mover.move(i);
}

}  // namespace

void move_windows(const Tensor& windows, const Tensor& limits, const Tensor& outputs, const MoveRule& rule,
                  const Tensor& moved) {
  with_real_type(outputs, [&](auto type) {
    using Real = decltype(type);
    launch(move_each<Real>, ceil_div(windows.rows, kThreads), kThreads,
           WindowMover<Real>(windows, limits, outputs, rule, moved));
  });
}

}  // namespace cbr::cuda
