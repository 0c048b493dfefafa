#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {

void move_windows(const Tensor& windows, const Tensor& limits, const Tensor& outputs, const MoveRule& rule,
                  const Tensor& moved) {
  with_real_type(outputs, [&](auto type) {
    const WindowMover<decltype(type)> mover(windows, limits, outputs, rule, moved);
    parallel_for(mover.count, 8 + rule.pairs, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) mover.move(i);
    });
  });
}

}  // namespace cbr::cpu
