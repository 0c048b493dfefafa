// What hard and soft NMS share: splitting segments into groups, and merging what was kept.
#pragma once

#include <algorithm>

#include "cpu/kernels.h"
#include "cpu/timeline.h"

namespace cbr::cpu {

class Grouping {
 public:
  Buffer<int64_t> list;               // the segments' indices, by video, then group, then index
  std::vector<int64_t> group_starts;  // into `list`, with its size last
  std::vector<int64_t> video_starts;  // into `group_starts`, with the number of groups last

  Grouping(int64_t count, const int64_t* groups, const int64_t* videos);

  int64_t group_count() const { return int64_t(group_starts.size()) - 1; }
  Span group(int64_t g) const { return {group_starts[g], group_starts[g + 1]}; }

  // The best `limits` of the segments with a score in `kept_scores`, which holds NaN for the others.
  template <class Score>
  int64_t merge(const Score* kept_scores, KeepLimits limits, int64_t* kept) const {
    int64_t size = 0;
    for (int64_t i = 0; i < count_; ++i) {
      kept[size] = i;
      size += !is_nan(kept_scores[i]);
    }
    Sorter<KeyOf<Score>> sorter;
    const auto* sorted = sorter.sort(size, [&](int64_t k) {
      return typename Sorter<KeyOf<Score>>::Entry{~ascending_key(kept_scores[kept[k]]), kept[k]};
    });
    for (int64_t k = 0; k < size; ++k) kept[k] = sorted[k].value;
    if (limits.per_video < size) size = cap_each_video(kept, size, limits.per_video);
    return lesser(size, limits.total);
  }

 private:
  int64_t cap_each_video(int64_t* kept, int64_t size, int64_t limit) const;

  int64_t count_;
};

// Calls body(jobs) on each thread, with the jobs whose segments start in that thread's share of the list.
// `job_starts` ends with the size of the list.
template <class Body>
void parallel_jobs(const std::vector<int64_t>& job_starts, Body body) {
  const auto job_at = [&](int64_t place) {
    return int64_t(std::lower_bound(job_starts.begin(), job_starts.end(), place) - job_starts.begin());
  };
  const bool single = job_starts.size() == 2;  // then its sorts may use the threads instead
  parallel_for(single ? 1 : job_starts.back(), 16,
               [&](int64_t begin, int64_t end) { body(Span{job_at(begin), job_at(end)}); });
}

}  // namespace cbr::cpu
