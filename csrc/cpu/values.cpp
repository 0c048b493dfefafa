// The rule of check_values() in cbr_fast/ops/suppression.py, at a cost that small inputs do not notice.
#include <atomic>
#include <limits>

#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {
namespace {

template <class IsBad>
bool none_is(int64_t count, IsBad is_bad) {
  std::atomic<bool> found{false};
  parallel_for(count, 1, [&](int64_t begin, int64_t end) {
    int bad = 0;
    for (int64_t i = begin; i < end; ++i) bad |= is_bad(i);
    if (bad) found = true;
  });
  return !found;
}

}  // namespace

bool values_are_good(const Tensor& segments, const Tensor& scores, bool allow_reversed,
                     bool allow_infinite_scores) {
  const bool good_segments = with_real_type(segments, [&](auto type) {
    using Real = decltype(type);
    constexpr Real kLimit = std::numeric_limits<Real>::max() / 8;
    const Real shortest = allow_reversed ? -INFINITY : 0;
    return none_is(segments.rows, [=, bounds = segments.as<Real>()](int64_t i) {
      const Real start = bounds[2 * i], end = bounds[2 * i + 1];
      return !(fabs(start) <= kLimit) | !(fabs(end) <= kLimit) | (end - start < shortest);
    });
  });
  return good_segments && with_real_type(scores, [&](auto type) {
           using Real = decltype(type);
           const Real limit = allow_infinite_scores ? INFINITY : std::numeric_limits<Real>::max();
           return none_is(scores.rows,
                          [=, values = scores.as<Real>()](int64_t i) { return !(fabs(values[i]) <= limit); });
         });
}

}  // namespace cbr::cpu
