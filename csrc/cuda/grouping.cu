// The first and the last step of both kinds of NMS.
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
__device__ __forceinline__ uint32_t score_key(Score score, const Score* sorted, int64_t count) {
  if constexpr (sizeof(Score) == 4) {
    return ascending_key(score);
  } else {
    return uint32_t(last_at_most(count, score, [&](int64_t k) { return sorted[k]; }));
  }
}

template <class Real, class Score>
__global__ void survey_segments(const Real* __restrict__ segments, const Score* __restrict__ scores,
                                int64_t count, ValueRule allowed, GroupNumbers numbers,
                                const Score* sorted_scores, Status* status, int64_t* places, Ranks ranks) {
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
    if (!ranks.all) continue;
    longest = greater(longest, end - start);
    ranks.all[i] = ranks.open[i] = key_in_group(group, ~score_key(score, sorted_scores, count));
    ranks.merits[i] = no_merit<int64_t>();
  }
  if (first_refused < count) atomicMax(&status->refused, Counter(count - first_refused));
  const KeyOf<Real> bits = warp_max(bit_cast<KeyOf<Real>>(longest));
  if (threadIdx.x % kWarp == 0 && bits > __ldcg(&status->longest)) atomicMax(&status->longest, Counter{bits});
}

// A segment has `limit` better ones in its video if the one that many places before it is in the same video.
template <class Merit>
__global__ void drop_past_limit(const int64_t* videos, const int64_t* order, const int64_t* best_first,
                                int64_t count, int64_t limit, Status* status, Merit* merits) {
  unsigned dropped = 0;
  for (int64_t p = limit + first_element(); p < count; p += element_stride()) {
    if (videos[p - limit] != videos[p] || Counter(order[p]) >= status->kept) continue;
    merits[best_first[order[p]]] = no_merit<Merit>();
    ++dropped;
  }
  dropped = warp_sum(dropped);
  if (threadIdx.x % kWarp == 0 && dropped > 0) atomicAdd(&status->dropped, Counter{dropped});
}

}  // namespace

void survey(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
            const ValueRule& allowed, const Tensor& status, const Tensor& places, const Tensor& sorted_scores,
            const Tensor& ranks) {
  const int64_t count = segments.rows;
  Status* counters = status_in(status);
  const GroupNumbers numbers{groups.as<int64_t>(), videos.as<int64_t>(),
                             reinterpret_cast<Counter*>(counters + 1), uint64_t(2 * count)};
  with_real_type(segments, [&](auto coordinate) {
    with_real_type(scores, [&](auto score) {
      using Real = decltype(coordinate);
      using Score = decltype(score);
      launch(survey_segments<Real, Score>, ceil_div(count, kThreads), kThreads, segments.as<Real>(),
             scores.as<Score>(), count, allowed, numbers, sorted_scores.as<Score>(), counters,
             places.as<int64_t>(), Ranks(ranks));
    });
  });
}

void cap_each_video(const Tensor& videos, const Tensor& order, const Tensor& best_first, int64_t limit,
                    const Tensor& status, const Tensor& merits) {
  const auto run = [&](auto type) {
    using Merit = decltype(type);
    launch(drop_past_limit<Merit>, ceil_div(videos.rows, kThreads), kThreads, videos.as<int64_t>(),
           order.as<int64_t>(), best_first.as<int64_t>(), videos.rows, lesser(limit, videos.rows),
           status_in(status), merits.as<Merit>());
  };
  if (merits.dtype == DType::kInt64) return run(int64_t{});
  with_real_type(merits, run);
}

}  // namespace cbr::cuda
