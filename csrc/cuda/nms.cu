// Greedy NMS with no N x N mask. A segment is suppressed if a better one that conflicts with it is kept, and
// kept once all of those are suppressed. Blocks first apply that rule to overlapping stretches of the
// timeline, which settles nearly all of sparse input. The rest goes in order of rank, 32 at a time.
#include "cuda/grouping.cuh"

namespace cbr::cuda {
namespace {

constexpr int kBlock = kWarp * kWarp;

template <class Real>
struct alignas(2 * sizeof(Real)) Bounds {
  Real start, end;
};

struct Mark {
  int position;    // of the segment with this index
  int suppressed;  // whether the segment at this position is, by settle_in_order
};

// The places, both included, between which all the segments that conflict with some segment lie.
struct Band {
  int64_t first, last;

  __device__ __forceinline__ bool holds(int64_t place) const { return (first <= place) & (place <= last); }
};

// All segments, by group and then by start. A position counts in that order.
template <class Real>
struct Timeline {
  const Real* segments;  // by index
  const int64_t* places;
  Bounds<Real>* bounds;
  Mark* marks;
  int count;
  Suppression<Real> rule;
  Real least;  // no conflict has a lower tIoU, however it was rounded
  Ranks ranks;
  int64_t* demerits;
  Status* status;

  Timeline(const Tensor& segments, const Survey& survey, const Suppression<double>& rule, Ranks ranks,
           Scratch& scratch)
      : segments(segments.as<Real>()),
        places(survey.places.keys),
        bounds(scratch.take<Bounds<Real>>(segments.rows)),
        marks(scratch.take<Mark>(segments.rows)),
        count(int(segments.rows)),
        rule(rule.cast<Real>()),
        least(rule.threshold > 1e-6 && rule.padding >= 0 ? Real(lesser(rule.threshold, 1.0)) / kSlack : 0),
        ranks(ranks),
        demerits(survey.demerits),
        status(survey.status) {}

  // For a tIoU of t, the other start is at most (1 - t) / t lengths before this one, or 1 - t after it.
  __device__ __forceinline__ Band band_of(int group, Bounds<Real> own) const {
    if (rule.reaches_disjoint()) return {key_in_group(group, 0), key_in_group(group, ~0u)};
    const Real length = greater(own.end - own.start, Real(0));
    Real before = bit_cast<Real>(KeyOf<Real>(status->longest)) * kSlack;
    if (least > 0) before = lesser(before, length * ((1 - least) / least * kSlack));
    const Real after = length * ((1 - least) * kSlack);
    return {key_in_group(group, start_key(own.start - before, segments)),
            key_in_group(group, start_key(own.start + after, segments))};
  }

  // True for every conflict and little else, at a fraction of the cost.
  __device__ __forceinline__ bool may_conflict(Bounds<Real> a, Bounds<Real> b) const {
    return fmin(a.end, b.end) - fmax(a.start, b.start) >= least * fmax(a.end - a.start, b.end - b.start);
  }

  __device__ __forceinline__ bool conflict(Bounds<Real> a, Bounds<Real> b) const {
    return rule.suppresses(a.start, a.end, b.start, b.end);
  }

  __device__ __forceinline__ void keep(int64_t index) const { demerits[index] = uint32_t(ranks.all[index]); }
};

// A block answers for kOwn positions, and also looks at kMargin on either side. A thread takes one position,
// and records its better rivals in the words of its own warp and of kSideWords warps on either side.
constexpr int kMargin = 256, kOwn = kBlock - 2 * kMargin;
constexpr int kSideWords = 6, kMaskWords = 2 * kSideWords + 1;

enum Verdict { kOpen, kKept, kSuppressed };

// Applies the rule until nothing changes. Only a thread that knows all its rivals may keep its segment.
__device__ __forceinline__ Verdict judge(const unsigned (&rivals)[kMaskWords], bool knows_all,
                                         Verdict verdict) {
  struct Word {
    unsigned open, kept;
  };
  __shared__ Word buffers[2][kWarp];  // rounds alternate, which spares each a second barrier
  const int warp = threadIdx.x / kWarp;
  for (int round = 0, changed = true;; ++round) {
    Word* words = buffers[round % 2];
    const Word own{__ballot_sync(kAllLanes, verdict == kOpen), __ballot_sync(kAllLanes, verdict == kKept)};
    if (threadIdx.x % kWarp == 0) words[warp] = own;
    if (!__syncthreads_or(changed)) return verdict;
    changed = false;
    if (verdict != kOpen) continue;
    Word met{};
    CBR_UNROLL
    for (int k = 0; k < kMaskWords; ++k) {
      const Word word = words[(warp + k - kSideWords) & (kWarp - 1)];  // there are no rivals where this wraps
      met.open |= word.open & rivals[k];
      met.kept |= word.kept & rivals[k];
    }
    verdict = met.kept ? kSuppressed : knows_all && !met.open ? kKept : kOpen;
    changed = verdict != kOpen;
  }
}

// Every verdict is final, so blocks that reach one on the same segment agree. A block that keeps a segment
// sees all that it suppresses, and so no open segment conflicts with a kept one.
template <class Real>
__global__ void __launch_bounds__(kBlock)
    settle_locally(Timeline<Real> timeline, const int64_t* __restrict__ order) {
  __shared__ int64_t places[kBlock];
  __shared__ uint64_t ranks[kBlock];  // the lower the better, with the index to break ties
  __shared__ Bounds<Real> bounds[kBlock];
  if (timeline.status->refused) return;
  const bool everywhere = timeline.rule.reaches_disjoint();
  const int t = threadIdx.x, first_word = t / kWarp - kSideWords;
  for (int first = blockIdx.x * kOwn; first < timeline.count; first += gridDim.x * kOwn) {
    const int position = first - kMargin + t;
    const bool exists = position >= 0 && position < timeline.count;
    const int64_t index = exists ? order[position] : 0;
    const Bounds<Real> own{timeline.segments[2 * index], timeline.segments[2 * index + 1]};
    const uint64_t rank = uint64_t(timeline.ranks.all[index]) << 32 | index;
    places[t] = exists ? timeline.places[position] : position < 0 ? INT64_MIN : INT64_MAX;
    ranks[t] = rank;
    bounds[t] = own;
    __syncthreads();

    const Band band = exists ? timeline.band_of(group_of(places[t]), own) : Band{};
    const int begin = exists ? count_at_most(places, kBlock, band.first - 1) : 0;
    const int end = exists ? count_at_most(places, kBlock, band.last) : 0;
    unsigned rivals[kMaskWords];
    CBR_UNROLL
    for (int k = 0; k < kMaskWords; ++k) {
      const int base = (first_word + k) * kWarp, stop = lesser(end, base + kWarp);
      unsigned likely = 0;
      for (int other = greater(begin, base); other < stop; ++other) {
        const bool near = everywhere | timeline.may_conflict(bounds[other], own);
        likely |= unsigned((ranks[other] < rank) & near) << (other - base);
      }
      for (rivals[k] = 0; likely != 0; likely &= likely - 1) {
        rivals[k] |= unsigned(timeline.conflict(bounds[base + lowest_bit(likely)], own))
                     << lowest_bit(likely);
      }
    }
    const bool knows_all = begin >= greater(1, first_word * kWarp) &&
                           end <= lesser(kBlock - 1, (first_word + kMaskWords) * kWarp);
    const Verdict verdict = judge(rivals, knows_all, exists ? kOpen : kSuppressed);

    const bool answers = exists && t >= kMargin && t < kMargin + kOwn, keeps = answers && verdict == kKept;
    if (answers) {
      timeline.bounds[position] = own;
      timeline.marks[index].position = position;
      timeline.marks[position].suppressed = false;
    }
    if (keeps) timeline.keep(index);
    if (keeps || (exists && verdict == kSuppressed)) __stcg(timeline.ranks.open + index, kLast);
    const int kept = __popc(__ballot_sync(kAllLanes, keeps));
    if (t % kWarp == 0 && kept > 0) atomicAdd(&timeline.status->kept, Counter(kept));
  }
}

struct Identity {
  int index, position, group;
};

template <class Real>
struct Candidate : Identity {
  Bounds<Real> bounds;
};

// Marks what a kept segment suppresses. `parts` warps share its band, and take turns outwards from it.
template <class Real>
__device__ __forceinline__ void suppress_around(const Timeline<Real>& timeline, const Candidate<Real>& kept,
                                                int part, int parts) {
  constexpr int kAhead = 8 / sizeof(Real);  // loads in flight on each side
  const Band band = timeline.band_of(kept.group, kept.bounds);
  for (int distance = 1 + part * kWarp * kAhead + threadIdx.x % kWarp;; distance += parts * kWarp * kAhead) {
    int positions[2 * kAhead];
    int64_t places[2 * kAhead];
    Bounds<Real> others[2 * kAhead];
    CBR_UNROLL
    for (int k = 0; k < 2 * kAhead; ++k) {
      positions[k] = kept.position + (k % 2 * 2 - 1) * (distance + k / 2 * kWarp);
      const int inside = clamp(positions[k], 0, timeline.count - 1);
      places[k] = timeline.places[inside];
      others[k] = timeline.bounds[inside];
    }
    bool any_in_band = false;
    CBR_UNROLL
    for (int k = 0; k < 2 * kAhead; ++k) {
      const bool in_band = (unsigned(positions[k]) < unsigned(timeline.count)) & band.holds(places[k]);
      if (in_band && timeline.conflict(kept.bounds, others[k]))
        __stcg(&timeline.marks[positions[k]].suppressed, 1);
      any_in_band |= in_band;
    }
    if (!any_in_band) return;
  }
}

// Each thread brings one open segment, in order of rank. Returns how many are kept.
template <class Real>
__device__ __forceinline__ int settle_candidates(const Timeline<Real>& timeline, Identity own, bool open) {
  __shared__ int open_counts[kWarp];
  __shared__ Candidate<Real> batch[kWarp];
  __shared__ unsigned conflicts[kWarp];
  const int lane = threadIdx.x % kWarp, warp = threadIdx.x / kWarp;
  for (int total = 0;;) {
    const Bounds<Real> bounds = timeline.bounds[own.position];
    open = open && !timeline.marks[own.position].suppressed;
    const unsigned open_lanes = __ballot_sync(kAllLanes, open);
    if (lane == 0) open_counts[warp] = __popc(open_lanes);
    if (!__syncthreads_or(open)) return total;

    // The best 32 form a batch. One sum counts the open segments of all warps in its low half, and those of
    // earlier warps in its high half.
    const int counts = int(warp_sum(open_counts[lane] * (lane < warp ? 0x10001u : 1u)));
    const int size = lesser(counts & 0xffff, int{kWarp});
    const int slot = (counts >> 16) + count_below(open_lanes, lane);
    if (open && slot < kWarp) batch[slot] = {own, bounds}, open = false;
    __syncthreads();

    // Warp w finds what the batch's segment w conflicts with, and then every warp goes through the batch.
    const bool pair = warp < lane && lane < size && batch[warp].group == batch[lane].group;
    const unsigned row =
        __ballot_sync(kAllLanes, pair && timeline.conflict(batch[warp].bounds, batch[lane].bounds));
    if (lane == 0) conflicts[warp] = row;
    __syncthreads();
    unsigned kept = 0;
    for (unsigned left = kAllLanes >> (kWarp - size); left != 0;
         left &= (left - 1) & ~conflicts[lowest_bit(left)]) {
      kept |= 1u << lowest_bit(left);
    }

    const int count = __popc(kept), parts = kWarp / count;
    const bool is_mine = (kept >> lane & 1) && count_below(kept, lane) == warp % count;
    const Candidate<Real> mine = batch[lowest_bit(__ballot_sync(kAllLanes, is_mine))];
    if (warp < count && lane == 0) timeline.keep(mine.index);
    if (warp / count < parts) suppress_around(timeline, mine, warp / count, parts);
    total += count;
    __syncthreads();
  }
}

// A block takes the groups that begin within its slice of the open segments.
template <class Real>
__global__ void __launch_bounds__(kBlock)
    settle_in_order(Timeline<Real> timeline, const int64_t* __restrict__ ranks,
                    const int64_t* __restrict__ by_rank) {
  if (timeline.status->refused) return;
  const auto next_group_from = [&](int slot) {
    if (slot == 0) return 0;
    const int64_t end_of_group = ranks[lesser(slot, timeline.count) - 1] | 0xffffffff;
    return count_at_most(ranks, timeline.count, lesser<int64_t>(end_of_group, kLast - 1));
  };
  for (int slice = blockIdx.x * kBlock; slice < timeline.count && ranks[slice] != kLast;
       slice += gridDim.x * kBlock) {
    const int end = next_group_from(slice + kBlock);
    for (int first = next_group_from(slice); first < end; first += kBlock) {
      const int slot = lesser<int>(first + threadIdx.x, end - 1), index = int(by_rank[slot]);
      const Identity own{index, timeline.marks[index].position, group_of(ranks[slot])};
      const int kept = settle_candidates(timeline, own, first + int(threadIdx.x) < end);
      if (threadIdx.x == 0 && kept > 0) atomicAdd(&timeline.status->kept, Counter(kept));
    }
  }
}

}  // namespace

int64_t nms(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
            const ValueRule& allowed, const Suppression<double>& rule, const KeepLimits& limits,
            const Tensor& kept, const Tensor& scratch_bytes) {
  const int64_t count = segments.rows;
  Scratch scratch(scratch_bytes);
  const Ranks ranks{scratch.take<int64_t>(count), scratch.take<int64_t>(count)};
  const Survey survey(segments, scores, groups, videos, allowed, scratch, ranks);
  with_real_type(segments, [&](auto type) {
    using Real = decltype(type);
    Scratch borrowed = scratch;
    const Timeline<Real> timeline(segments, survey, rule, ranks, borrowed);
    launch(settle_locally<Real>, ceil_div(count, kOwn), kBlock, timeline, survey.places.order);
    const Sorted open = sort({ranks.open}, count, borrowed);
    launch(settle_in_order<Real>, ceil_div(count, kBlock), kBlock, timeline, open.keys, open.order);
  });
  survey.list_kept(limits, scratch, kept);
  return survey.outcome(limits);
}

}  // namespace cbr::cuda
