// Greedy NMS in near-linear time: a kept segment looks only at the blocks of the timeline that overlap it.
#include "cpu/grouping.h"

namespace cbr::cpu {
namespace {

template <class Real, class Score>
class GroupSuppressor {
 public:
  GroupSuppressor(const Real* segments, const Score* scores, Suppression<Real> rule)
      : segments_(segments), scores_(scores), rule_(rule) {}

  // Calls keep(index) for up to `limit` of the `count` listed segments, best first.
  template <class Keep>
  void run(const int64_t* list, int64_t count, int64_t limit, Keep keep) {
    timeline_.reset(count);
    timeline_.place({0, count}, list, segments_);
    timeline_.link_blocks();
    positions_.reserve(count);
    for (int64_t p = 0; p < count; ++p) positions_[timeline_.members[p]] = p;
    suppressed_.reserve(timeline_.blocks() * kLanes);
    std::fill_n(suppressed_.data(), timeline_.blocks() * kLanes, 0);

    const auto* by_score = sorter_.sort(count, [&](int64_t m) {
      return typename Sorter<KeyOf<Score>>::Entry{~ascending_key(scores_[list[m]]), positions_[m]};
    });
    for (int64_t rank = 0; rank < count && limit > 0; ++rank) {
      const int64_t position = by_score[rank].value;
      if (suppressed_[position]) continue;
      keep(list[timeline_.members[position]]);
      --limit;
      suppress_around(position, count);
    }
  }

 private:
  static constexpr int kLanes = Timeline<Real>::kLanes;

  void suppress_around(int64_t position, int64_t count) {
    const Suppression<Real> rule = rule_;
    const Real *starts = timeline_.starts.data(), *ends = timeline_.ends.data();
    const Real start = starts[position], end = ends[position];
    KeyOf<Real>* suppressed = suppressed_.data();
    timeline_.for_each_neighbour_block(position, {0, count}, rule.reaches_disjoint(), [&](int64_t block) {
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) {
        const int64_t p = block * kLanes + lane;
        suppressed[p] |= rule.suppresses(start, end, starts[p], ends[p]);
      }
    });
  }

  const Real* segments_;
  const Score* scores_;
  Suppression<Real> rule_;
  Timeline<Real> timeline_;
  Buffer<int64_t> positions_;
  Buffer<KeyOf<Real>> suppressed_;  // as wide as a coordinate, so that SIMD lanes line up
  Sorter<KeyOf<Score>> sorter_;
};

template <class Real, class Score>
int64_t suppress(const Real* segments, const Score* scores, int64_t count, const Grouping& grouping,
                 Suppression<Real> rule, KeepLimits limits, int64_t* kept) {
  const bool single = grouping.group_count() == 1;
  Buffer<Score> kept_scores;
  if (!single) {
    kept_scores.reserve(count);
    std::fill_n(kept_scores.data(), count, NAN);
  }
  int64_t size = 0;
  parallel_jobs(grouping.group_starts, [&](Span groups) {
    GroupSuppressor<Real, Score> suppressor(segments, scores, rule);
    for (int64_t g = groups.begin; g < groups.end; ++g) {
      const Span group = grouping.group(g);
      suppressor.run(&grouping.list[group.begin], group.size(), limits.of_a_group(), [&](int64_t index) {
        if (single) {
          kept[size++] = index;
        } else {
          kept_scores[index] = scores[index];
        }
      });
    }
  });
  return single ? size : grouping.merge(kept_scores.data(), limits, kept);
}

}  // namespace

int64_t nms(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
            const ValueRule& allowed, const Suppression<double>& rule, const KeepLimits& limits,
            const Tensor& kept, const Tensor& /*scratch*/) {
  const int64_t count = segments.rows;
  if (count == 0) return 0;
  if (const int64_t row = first_bad_row(segments, scores, allowed); row < count) return ~row;
  return with_real_type(segments, [&](auto coordinate) {
    return with_real_type(scores, [&](auto score) {
      using Real = decltype(coordinate);
      using Score = decltype(score);
      const Grouping grouping(count, groups.as<int64_t>(), videos.as<int64_t>());
      return suppress(segments.as<Real>(), scores.as<Score>(), count, grouping, rule.cast<Real>(), limits,
                      kept.as<int64_t>());
    });
  });
}

}  // namespace cbr::cpu
