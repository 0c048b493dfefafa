#include "cuda/grouping.cuh"

namespace cbr::cuda {
namespace {

// Numbers each pair of a video and a group by one of its segments, the first to claim a slot of a hash table.
// No thread waits for another, and no result depends on which segment that is.
struct GroupNumbers {
  const int64_t *groups, *videos;
  Counter* slots;  // 0, or a segment's index plus 1
  uint64_t slot_count;

  static __device__ __forceinline__ uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
    return (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
  }

  static __device__ __forceinline__ int64_t id(const int64_t* ids, int64_t i) { return ids ? ids[i] : 0; }

  __device__ __forceinline__ int of(int64_t i) const {
    if (!groups && !videos) return 0;
    const int64_t group = id(groups, i), video = id(videos, i);
    uint64_t slot = (mix(mix(video) + group) >> 32) * slot_count >> 32;
    for (;; slot = slot + 1 < slot_count ? slot + 1 : 0) {
      Counter claim = __ldcg(slots + slot);
      if (claim == 0) claim = atomicCAS(slots + slot, Counter{0}, Counter(i + 1));
      const int64_t owner = claim == 0 ? i : int64_t(claim) - 1;
      if (id(groups, owner) == group && id(videos, owner) == video) return int(owner);
    }
  }
};

// A score as 32 bits that sort as it does: a float64 has too many, and gives its place among all scores.
template <class Score>
__device__ __forceinline__ uint32_t score_key(Score score, const int64_t* sorted, int64_t count) {
  if constexpr (sizeof(Score) == 4) {
    return ascending_key(score);
  } else {
    return uint32_t(count_at_most(sorted, count, sort_key(score)));
  }
}

template <class Real, class Score>
__global__ void survey_segments(const Real* __restrict__ segments, const Score* __restrict__ scores,
                                int64_t count, ValueRule allowed, GroupNumbers numbers,
                                const int64_t* sorted_scores, Status* status, int64_t* places,
                                int64_t* demerits, Ranks ranks) {
  int64_t first_refused = count;
  Real longest = 0;
  for (int64_t i = first_element(); i < count; i += element_stride()) {
    const Real start = segments[2 * i], end = segments[2 * i + 1];
    const Score score = scores ? scores[i] : 0;
    if (allowed.refuses_segment(start, end) | allowed.refuses_score(score))
      first_refused = lesser(first_refused, i);
    if (!places) continue;
    const int group = numbers.of(i);
    places[i] = key_in_group(group, start_key(start, segments));
    longest = greater(longest, end - start);
    demerits[i] = kLast;
    if (ranks.all)
      ranks.all[i] = ranks.open[i] = key_in_group(group, ~score_key(score, sorted_scores, count));
  }
  if (first_refused < count) atomicMax(&status->refused, Counter(count - first_refused));
  const KeyOf<Real> bits = warp_max(bit_cast<KeyOf<Real>>(longest));
  if (threadIdx.x % kWarp == 0 && bits > __ldcg(&status->longest)) atomicMax(&status->longest, Counter{bits});
}

// A segment has `limit` better ones in its video if the one that many places before it is in the same video.
__global__ void drop_past_limit(const int64_t* videos, const int64_t* order, const int64_t* best_first,
                                int64_t count, int64_t limit, Status* status, int64_t* demerits) {
  unsigned dropped = 0;
  for (int64_t p = limit + first_element(); p < count; p += element_stride()) {
    if (videos[p - limit] != videos[p] || Counter(order[p]) >= status->kept) continue;
    demerits[best_first[order[p]]] = kLast;
    ++dropped;
  }
  dropped = warp_sum(dropped);
  if (threadIdx.x % kWarp == 0 && dropped > 0) atomicAdd(&status->dropped, Counter{dropped});
}

template <class... Rest>
void launch_survey(const Tensor& segments, const Tensor& scores, const ValueRule& allowed, Rest... rest) {
  with_real_type(segments, [&](auto coordinate) {
    with_real_type(scores, [&](auto score) {
      using Real = decltype(coordinate);
      using Score = decltype(score);
      launch(survey_segments<Real, Score>, ceil_div(segments.rows, kThreads), kThreads, segments.as<Real>(),
             scores.as<Score>(), segments.rows, allowed, rest...);
    });
  });
}

}  // namespace

void check_values(const Tensor& segments, const Tensor& scores, const ValueRule& allowed, Status* status) {
  launch_survey(segments, scores, allowed, GroupNumbers{}, nullptr, status, nullptr, nullptr, Ranks{});
}

Survey::Survey(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& video_ids,
               const ValueRule& allowed, Scratch& scratch, Ranks ranks)
    : count(segments.rows), videos(video_ids.as<int64_t>()), demerits(scratch.take<int64_t>(count)) {
  const uint64_t slot_count = groups.data || videos ? 2 * count : 0;
  status =
      reinterpret_cast<Status*>(scratch.take_zeros<Counter>(sizeof(Status) / sizeof(Counter) + slot_count));
  const GroupNumbers numbers{groups.as<int64_t>(), videos, reinterpret_cast<Counter*>(status + 1),
                             slot_count};
  int64_t* keys = scratch.take<int64_t>(count);
  Scratch borrowed = scratch;
  const bool has_wide_ranks = ranks.all && scores.dtype == DType::kFloat64;
  const int64_t* sorted_scores =
      has_wide_ranks ? sort({nullptr, nullptr, scores.as<double>()}, count, borrowed).keys : nullptr;
  launch_survey(segments, scores, allowed, numbers, sorted_scores, status, keys, demerits, ranks);
  places = sort({keys}, count, scratch);
}

const int64_t* Survey::list_kept(const KeepLimits& limits, Scratch scratch, const Tensor& kept) const {
  if (videos && limits.per_video < count) {
    Scratch borrowed = scratch;
    const int64_t* best_first = sort({demerits}, count, borrowed, kept.as<int64_t>()).order;
    const Sorted by_video = sort({videos, best_first}, count, borrowed);
    launch(drop_past_limit, ceil_div(count, kThreads), kThreads, by_video.keys, by_video.order, best_first,
           count, limits.per_video, status, demerits);
  }
  return sort({demerits}, count, scratch, kept.as<int64_t>()).keys;
}

int64_t Survey::outcome(const KeepLimits& limits) const {
  const Status found = download(status);
  if (found.refused) return ~(count - int64_t(found.refused));
  return lesser(int64_t(found.kept - found.dropped), videos ? limits.total : limits.of_a_group());
}

}  // namespace cbr::cuda
