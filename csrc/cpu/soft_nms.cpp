// Soft-NMS in near-linear time. A pick decays only the blocks of the timeline that overlap it, and a
// tournament over the blocks' leaders finds the next pick.
#include "cpu/grouping.h"

namespace cbr::cpu {
namespace {

template <class Real, Decay kDecay>
class SoftSuppressor {
 public:
  SoftSuppressor(const Real* segments, const Real* scores, const Grouping& grouping, Suppression<Real> rule,
                 bool keep_first)
      : segments_(segments),
        given_scores_(scores),
        grouping_(grouping),
        rule_(rule),
        keep_first_(keep_first) {}

  // Calls keep(index, score) for up to `limit` segments, best first. The groups share one tournament, so
  // that a limit on all of them together stops the work early.
  template <class Keep>
  void run(Span groups, int64_t limit, Keep keep) {
    lay_out(groups);
    for (; limit > 0 && tree_[1].leader.score > rule_.gone(); --limit) {
      const Node winner = tree_[1];
      keep(winner.leader.index, winner.leader.score);
      decay_around(winner.position);
    }
  }

 private:
  static constexpr int kLanes = Timeline<Real>::kLanes;

  struct Node {
    Leader<Real> leader;
    int64_t position;
  };

  void lay_out(Span groups) {
    const int64_t base = grouping_.group_starts[groups.begin],
                  count = grouping_.group_starts[groups.end] - base;
    const int64_t* list = &grouping_.list[base];
    timeline_.reset(count);
    const int64_t blocks = timeline_.blocks();
    for (Buffer<Real>* buffer : {&scores_, &overlaps_, &weights_}) buffer->reserve(blocks * kLanes);
    changed_.reserve(blocks);
    indices_.reserve(blocks * kLanes);
    groups_.reserve(count);
    for (int64_t p = count; p < blocks * kLanes; ++p) scores_[p] = rule_.gone(), indices_[p] = 0;
    for (int64_t g = groups.begin; g < groups.end; ++g) {
      const Span group{grouping_.group_starts[g] - base, grouping_.group_starts[g + 1] - base};
      timeline_.place(group, list, segments_);
      load_scores(group, list);
    }
    timeline_.link_blocks();

    tree_.reserve(2 * blocks);
    for (int64_t block = 0; block < blocks; ++block) tree_[blocks + block] = lead_of(block);
    for (int64_t node = blocks - 1; node > 0; --node) play(node);
  }

  void load_scores(Span group, const int64_t* list) {
    const auto by_score = [&](int64_t a, int64_t b) { return given_scores_[a] < given_scores_[b]; };
    const int64_t spared =
        keep_first_ ? *std::max_element(list + group.begin, list + group.end, by_score) : -1;
    for (int64_t p = group.begin; p < group.end; ++p) {
      const int64_t index = list[timeline_.members[p]];
      const Real score = given_scores_[index];
      indices_[p] = index;
      scores_[p] = score >= rule_.min_score || index == spared ? score : rule_.gone();
      groups_[p] = group;
    }
  }

  Node lead_of(int64_t block) const {
    const Real* scores = &scores_[block * kLanes];
    const int64_t* indices = &indices_[block * kLanes];
    Real halves[kLanes];
    std::copy_n(scores, kLanes, halves);
    const Real best = fold<kLanes>(halves, [](Real a, Real b) { return greater(a, b); });
    int64_t tagged[kLanes];  // each index with that score, and its lane in the low bits
#pragma omp simd
    for (int lane = 0; lane < kLanes; ++lane) {
      const int64_t own = indices[lane] * kLanes + lane;
      tagged[lane] = scores[lane] == best ? own : INT64_MAX;
    }
    const int64_t first = fold<kLanes>(tagged, [](int64_t a, int64_t b) { return lesser(a, b); });
    return {{best, int64_t(uint64_t(first) / kLanes)}, block * kLanes + (first & (kLanes - 1))};
  }

  void play(int64_t node) {
    tree_[node] = tree_[2 * node + tree_[2 * node + 1].leader.beats(tree_[2 * node].leader)];
  }

  // In three passes, since the processor overlaps the blocks of a short loop and not those of a long one.
  void decay_around(int64_t position) {
    const Suppression<Real> rule = rule_;
    const Span group = groups_[position];
    const Real *starts = timeline_.starts.data(), *ends = timeline_.ends.data();
    const Real start = starts[position], end = ends[position];
    Real *scores = scores_.data(), *overlaps = overlaps_.data(), *weights = weights_.data();
    int64_t* leaves = changed_.data();
    const int64_t blocks = timeline_.blocks();
    int64_t count = 0;
    scores[position] = rule.gone();
    timeline_.for_each_neighbour_block(position, group, rule.reaches_disjoint(), [&](int64_t block) {
      if (tree_[blocks + block].leader.score == rule.gone()) return;
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) {
        const int64_t p = block * kLanes + lane;
        overlaps[count * kLanes + lane] = tiou(start, end, starts[p], ends[p], rule.padding);
      }
      leaves[count++] = blocks + block;
    });
#pragma omp simd
    for (int64_t i = 0; i < count * kLanes; ++i) weights[i] = rule.template weight<kDecay>(overlaps[i]);
    for (int64_t k = 0; k < count; ++k) {
      const int64_t base = (leaves[k] - blocks) * kLanes;
      const int first = int(greater<int64_t>(group.begin - base, 0));
      const int last = int(lesser<int64_t>(group.end - base, kLanes));
#pragma omp simd
      for (int lane = 0; lane < kLanes; ++lane) {
        const Real score = scores[base + lane];
        const Real decayed =
            rule.decayed(score, weights[k * kLanes + lane], overlaps[k * kLanes + lane], end - start);
        scores[base + lane] = (lane >= first) & (lane < last) ? decayed : score;
      }
    }
    replay(count);
  }

  // Brings the tournament up to date. Neighbouring leaves share their ancestors, which are played once.
  void replay(int64_t decayed) {
    int64_t size = 0;  // scores only fall, so a block whose leader was spared keeps it
    for (int64_t i = 0; i < decayed; ++i) {
      const Node& leaf = tree_[changed_[size] = changed_[i]];
      size += scores_[leaf.position] != leaf.leader.score;
    }
    for (int64_t i = 0; i < size; ++i) tree_[changed_[i]] = lead_of(changed_[i] - timeline_.blocks());
    while (size > 0) {
      int64_t parents = 0;
      for (int64_t i = 0; i < size; ++i) {
        const int64_t parent = changed_[i] >> 1;
        if (parent == 0 || (parents > 0 && changed_[parents - 1] == parent)) continue;
        play(parent);
        changed_[parents++] = parent;
      }
      size = parents;
    }
  }

  const Real *segments_, *given_scores_;
  const Grouping& grouping_;
  Suppression<Real> rule_;
  bool keep_first_;
  Timeline<Real> timeline_;
  Buffer<Real> scores_;
  Buffer<int64_t> indices_;
  Buffer<Span> groups_;
  Buffer<Node> tree_;  // node n has children 2n and 2n + 1; the leaves are the blocks
  Buffer<int64_t> changed_;
  Buffer<Real> overlaps_, weights_;  // of the changed blocks
};

// A job is a whole video where the limit saves much of the work, and else one group, to spread over threads.
std::vector<int64_t> first_group_of_jobs(const Grouping& grouping, int64_t limit) {
  std::vector<int64_t> firsts;
  for (size_t video = 0; video + 1 < grouping.video_starts.size(); ++video) {
    const int64_t begin = grouping.video_starts[video], end = grouping.video_starts[video + 1];
    const bool stops_early = limit < (grouping.group_starts[end] - grouping.group_starts[begin]) / 2;
    for (int64_t g = begin; g < (stops_early ? begin + 1 : end); ++g) firsts.push_back(g);
  }
  firsts.push_back(grouping.group_count());
  return firsts;
}

template <class Real, Decay kDecay>
int64_t suppress(const Real* segments, const Real* scores, int64_t count, const Grouping& grouping,
                 Suppression<Real> rule, KeepLimits limits, bool keep_first, int64_t* kept,
                 Real* kept_scores) {
  const int64_t limit = limits.of_a_group();
  const std::vector<int64_t> firsts = first_group_of_jobs(grouping, limit);
  std::vector<int64_t> job_starts;
  for (const int64_t group : firsts) job_starts.push_back(grouping.group_starts[group]);

  const bool single = firsts.size() == 2;
  std::vector<Real> by_index(single ? 0 : count, NAN);
  int64_t size = 0;
  parallel_jobs(job_starts, [&](Span jobs) {
    SoftSuppressor<Real, kDecay> suppressor(segments, scores, grouping, rule, keep_first);
    for (int64_t job = jobs.begin; job < jobs.end; ++job) {
      suppressor.run({firsts[job], firsts[job + 1]}, limit, [&](int64_t index, Real score) {
        if (single) {
          kept[size] = index;
          kept_scores[size++] = score;
        } else {
          by_index[index] = score;
        }
      });
    }
  });
  if (single) return size;
  size = grouping.merge(by_index.data(), limits, kept);
  for (int64_t k = 0; k < size; ++k) kept_scores[k] = by_index[kept[k]];
  return size;
}

}  // namespace

int64_t soft_nms(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
                 const ValueRule& allowed, const Suppression<double>& rule, const KeepLimits& limits,
                 bool keep_first, const Tensor& kept, const Tensor& kept_scores, const Tensor& /*scratch*/) {
  const int64_t count = segments.rows;
  if (count == 0) return 0;
  if (const int64_t row = first_bad_row(segments, scores, allowed); row < count) return ~row;
  return with_real_type(segments, [&](auto type) {
    using Real = decltype(type);
    const Real *bounds = segments.as<Real>(), *given = scores.as<Real>();
    const Grouping grouping(count, groups.as<int64_t>(), videos.as<int64_t>());
    return with_decay(rule.decay, [&](auto decay) {
      return suppress<Real, decltype(decay)::value>(bounds, given, count, grouping, rule.cast<Real>(), limits,
                                                    keep_first, kept.as<int64_t>(), kept_scores.as<Real>());
    });
  });
}

}  // namespace cbr::cpu
