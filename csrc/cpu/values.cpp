// The check of values before NMS and voting.
#include <atomic>

#include "cpu/kernels.h"
#include "cpu/runtime.h"

namespace cbr::cpu {
namespace {

// `count` if there is none. Only bad input pays for the search, which does not vectorise.
template <class IsBad>
int64_t first_where(int64_t count, IsBad is_bad) {
  std::atomic<bool> found{false};
  parallel_for(count, 1, [&](int64_t begin, int64_t end) {
    int bad = 0;
    for (int64_t i = begin; i < end; ++i) bad |= is_bad(i);
    if (bad) found = true;
  });
  int64_t row = found ? 0 : count;
  while (row < count && !is_bad(row)) ++row;
  return row;
}

}  // namespace

int64_t first_bad_row(const Tensor& segments, const Tensor& scores, const ValueRule& allowed) {
  int64_t row = with_real_type(segments, [&](auto type) {
    const auto* bounds = segments.as<decltype(type)>();
    return first_where(segments.rows,
                       [=](int64_t i) { return allowed.refuses_segment(bounds[2 * i], bounds[2 * i + 1]); });
  });
  if (scores.data) {
    row = with_real_type(scores, [&](auto type) {
      const auto* values = scores.as<decltype(type)>();
      return first_where(row, [=](int64_t i) { return allowed.refuses_score(values[i]); });
    });
  }
  return row;
}

}  // namespace cbr::cpu
