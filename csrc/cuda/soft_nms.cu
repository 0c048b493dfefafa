// Soft-NMS. A small group is one warp's. A large one is cut into shares for warps all over the device, which
// work in rounds: each offers its best segment, and all the offers that no better one can affect are picked
// together. Each score still meets its decays in the order of the serial algorithm, so it rounds alike.
#include "cuda/together.cuh"
#include "cuda/tournament.cuh"

namespace cbr::cuda {
namespace {

constexpr int kMostForOneWarp = 512;  // segments in a group

// In a block that works in rounds. The fewest is one for each scheduler, and more than the most would spill.
constexpr int kFewestWarps = 4;
template <class Real>
constexpr int kMostWarps = sizeof(Real) == 8 ? 12 : 16;

// A warp sees this many shares around its own. It must see the offers that can touch its share, and the
// shares that can affect those, so no share may affect one that is more than kReach away.
template <class Real>
constexpr int kSeen = 16 / sizeof(Real);  // by each lane
template <class Real>
constexpr int kWindow = kWarp * kSeen<Real>;
template <class Real>
constexpr int kReach = kWindow<Real> / 4 - 1;

// A share of a large group.
template <class Real>
struct Seat {
  Division group;
  int first;  // the seat of the group's first share
  Extent<Real> extent;
  Counter picks, worst_pick;  // of the whole group, in its first seat; the second is the complement of a key
};

template <class Real>
struct Layout {
  Tiles<Real> tiles;
  int *firsts, *ends;  // the positions at which groups begin; and by group number, where they end
  int least_tiles;     // in a share, so that all groups' shares find a warp
  int seat_count;
  Seat<Real>* seats;
  Offer<Real>* offers;  // one for each seat, twice: rounds alternate, which spares each a second barrier

  Layout(int64_t count, Scratch& scratch)
      : tiles(count, scratch), firsts(scratch.take<int>(count)), ends(scratch.take<int>(count)) {
    const int64_t large_groups = count / (kMostForOneWarp + 1);
    const int64_t most_tiles = large_groups > 0 ? count / kTile + large_groups : 0;
    least_tiles = int(greater<int64_t>(ceil_div(most_tiles, kMostWarps<Real> * multiprocessors()), 1));
    seat_count = int(most_tiles / least_tiles);
    seats = scratch.take<Seat<Real>>(seat_count);
    offers = scratch.take<Offer<Real>>(2 * seat_count);
  }
};

template <class Real>
struct Goal {
  Suppression<Real> rule;
  int limit;  // a large group may keep more
  bool keep_first;
  int64_t* demerits;
  Status* status;

  __device__ __forceinline__ KeyOf<Real> least() const { return ascending_key(rule.min_score); }
  __device__ __forceinline__ Real longest() const { return bit_cast<Real>(KeyOf<Real>(status->longest)); }
  __device__ __forceinline__ void keep(const Rank<Real>& rank) const {
    demerits[rank.index] = ~signed_key(rank.score);
  }
};

template <class Real>
__global__ void lay_out(const Real* __restrict__ segments, const Real* __restrict__ scores, Sorted places,
                        int64_t count, Layout<Real> layout, Status* status) {
  for (int64_t p = first_element(); p < count; p += element_stride()) {
    const int64_t i = places.order[p];
    const int group = group_of(places.keys[p]);
    layout.tiles.entries[p] = {segments[2 * i], segments[2 * i + 1], scores[i], int(i)};
    if (p == 0 || group_of(places.keys[p - 1]) != group)
      layout.firsts[atomicAdd(&status->groups, Counter{1})] = int(p);
    if (p + 1 == count || group_of(places.keys[p + 1]) != group) layout.ends[group] = int(p + 1);
  }
}

// Whether shares that are more than kReach apart are also more than two of the longest segments apart.
template <class Real>
__device__ __forceinline__ bool reach_suffices(const Division& group, const Entry<Real>* entries,
                                               const Real* segments, Real longest) {
  const auto start_of = [&](int share) {
    return narrow_start(entries[group.begin + group.first_tile(share) * kTile].start, segments);
  };
  bool is_close = false;
  for (int share = 1 + threadIdx.x; share + kReach<Real> < group.shares; share += kWarp) {
    const float from = start_of(share), to = start_of(share + kReach<Real>);
    const float rounding = (fabs(from) + fabs(to)) * (4 * FLT_EPSILON) + FLT_MIN;  // of the order by start
    is_close |= !(to - from > 2 * longest * (kSlack * kSlack) + rounding);
  }
  return !__any_sync(kAllLanes, is_close);
}

template <class Real>
__device__ __forceinline__ bool any_passes(const Entry<Real>* entries, int size, Real min_score) {
  for (int first = 0; first < size; first += kWarp) {
    if (__any_sync(kAllLanes, entries[lesser<int>(first + threadIdx.x, size - 1)].score >= min_score))
      return true;
  }
  return false;
}

// Gives a group seats for the rounds, unless one warp should take all of it.
template <class Real>
__device__ __forceinline__ bool seat(Division group, const Layout<Real>& layout, const Goal<Real>& goal,
                                     const Real* segments) {
  const Entry<Real>* entries = layout.tiles.entries;
  group.shares = group.tiles() / layout.least_tiles;
  if (group.size <= kMostForOneWarp || group.shares < 2 || goal.limit == 0) return false;
  if (goal.keep_first && !any_passes(entries + group.begin, group.size, goal.rule.min_score)) return false;
  const Real longest = goal.rule.reaches_disjoint() ? Real(INFINITY) : goal.longest();
  while (group.shares > kWindow<Real> && !reach_suffices(group, entries, segments, longest))
    group.shares = greater(group.shares / 2, int{kWindow<Real>});
  int first = threadIdx.x == 0 ? int(atomicAdd(&goal.status->shares, Counter(group.shares))) : 0;
  first = __shfl_sync(kAllLanes, first, 0);
  for (int share = threadIdx.x; share < group.shares; share += kWarp)
    layout.seats[first + share] = {group, first, {}, 0, 0};
  return true;
}

// The host does not know the groups' sizes, so a warp looks at each.
template <class Real, Decay kDecay>
__global__ void __launch_bounds__(kWarp) pick_alone(Layout<Real> layout, const int64_t* __restrict__ places,
                                                    const Real* segments, Goal<Real> goal) {
  if (goal.status->refused) return;
  for (int g = blockIdx.x; g < int(goal.status->groups); g += gridDim.x) {
    const int begin = layout.firsts[g];
    const Division group{begin, layout.ends[group_of(places[begin])] - begin, 1};
    if (seat(group, layout, goal, segments)) continue;
    Share<Real, kDecay> share(layout.tiles, group, 0);
    int count = 0;
    for (; count < goal.limit; ++count) {
      const Offer<Real> pick = share.offer(goal.keep_first && count == 0 ? 0 : goal.least());
      if (!pick.rank.exists()) break;
      if (threadIdx.x == 0) goal.keep(pick.rank);
      share.decay_around(pick, goal.rule);
    }
    if (threadIdx.x == 0) atomicAdd(&goal.status->kept, Counter(count));
  }
}

// The shares that a warp sees, kSeen in each lane. Past the group's end, its last share is repeated.
template <class Real>
struct Window {
  int seats[kSeen<Real>];
  Extent<Real> extents[kSeen<Real>];
  Offer<Real> offers[kSeen<Real>];

  __device__ __forceinline__ Window(const Seat<Real>* all, int own_seat, int first_seat, int shares) {
    const int end = first_seat + shares;
    const int first = greater(lesser(own_seat - kWindow<Real> / 2, end - kWindow<Real>), first_seat);
    CBR_UNROLL
    for (int k = 0; k < kSeen<Real>; ++k) {
      seats[k] = lesser<int>(first + k * kWarp + threadIdx.x, end - 1);
      extents[k] = all[seats[k]].extent;
    }
  }

  // Calls visit(offer) for the offers that are picked in this round and that concern the share in `own_seat`.
  // An offer is picked unless a share within `margin` of it has a better one.
  template <class Visit>
  __device__ __forceinline__ void for_each_pick(int own_seat, Extent<Real> own, Real reach, Real margin,
                                                Visit visit) const {
    unsigned undecided = 0;
    CBR_UNROLL
    for (int k = 0; k < kSeen<Real>; ++k) {
      const bool concerns_us = (seats[k] == own_seat) | offers[k].bounds.touches(own, reach);
      undecided |= unsigned(concerns_us & offers[k].rank.exists()) << k;
    }
    while (__any_sync(kAllLanes, undecided)) {
      Offer<Real> offer;
      Extent<Real> its_share;
      CBR_UNROLL
      for (int k = 0; k < kSeen<Real>; ++k) {
        if ((undecided >> k & 1) & offers[k].rank.beats(offer.rank))
          offer = offers[k], its_share = extents[k];
      }
      const Rank<Real> best = offer.rank.of_warp();
      const int lane = lowest_bit(__ballot_sync(kAllLanes, offer.rank.index == best.index));
      offer = {offer.bounds.of_lane(lane), best}, its_share = its_share.of_lane(lane);

      bool is_beaten = false;
      CBR_UNROLL
      for (int k = 0; k < kSeen<Real>; ++k) {
        is_beaten |= offers[k].rank.beats(best) & extents[k].touches(offer.bounds, margin);
        const bool is_decided =
            (offers[k].rank.index == best.index) | its_share.touches(offers[k].bounds, margin);
        undecided &= ~(unsigned(is_decided) << k);
      }
      if (!__any_sync(kAllLanes, is_beaten)) visit(offer);
    }
  }
};

// Starts a round, after which `open_until` tells whether any warp has an offer.
__device__ __forceinline__ void announce(bool has_offer, Counter round, Status* status) {
  if (__syncthreads_or(has_offer) && threadIdx.x == 0 && threadIdx.y == 0) __stcg(&status->open_until, round);
  sync_grid();
}

// threadIdx.y is the warp.
template <class Real, Decay kDecay>
__global__ void __launch_bounds__(kWarp* kMostWarps<Real>)
    pick_in_rounds(Layout<Real> layout, Goal<Real> goal) {
  Status* status = goal.status;
  if (status->shares == 0) return;
  const int own_seat = threadIdx.y * gridDim.x + blockIdx.x;
  const bool is_seated = own_seat < int(status->shares), leads = is_seated && threadIdx.x == 0;
  const Division group = is_seated ? layout.seats[own_seat].group : Division{0, 0, 1};
  const int first_seat = is_seated ? layout.seats[own_seat].first : 0;
  Share<Real, kDecay> share(layout.tiles, group, own_seat - first_seat);
  const Extent<Real> own = share.rack.extent.of_warp();
  if (leads) layout.seats[own_seat].extent = own;
  sync_grid();

  Window<Real> window(layout.seats, own_seat, first_seat, group.shares);
  // Two picks must keep their order if one segment can overlap both. Hard decay does not round.
  const Real reach = kDecay == Decay::kHard && goal.rule.reaches_disjoint() ? INFINITY : 0;
  const Real margin = kDecay == Decay::kHard ? reach : goal.longest() * kSlack;

  Seat<Real>* tally = layout.seats + first_seat;
  const bool may_stop_early = goal.limit < group.size;
  bool has_enough = false;
  int count = 0;
  KeyOf<Real> least = goal.least();
  Offer<Real> offer = share.offer(least);
  for (Counter round = 1;; ++round) {
    Offer<Real>* offers = layout.offers + round % 2 * layout.seat_count;
    if (leads) offers[own_seat] = offer;
    announce(offer.rank.exists(), round, status);
    const bool is_over = __ldcg(&status->open_until) < round;
    if (!offer.rank.exists()) {
      if (is_over) break;
      continue;
    }
    CBR_UNROLL
    for (int k = 0; k < kSeen<Real>; ++k) window.offers[k] = offers[window.seats[k]];

    // Once `limit` are picked, nothing under the worst of those can be among the best `limit`. That worst is
    // known a round after their number is.
    if (may_stop_early) {
      const KeyOf<Real> worst = ~KeyOf<Real>(__ldcg(&tally->worst_pick));
      if (has_enough) least = greater(least, warp_max(worst));
      has_enough = __any_sync(kAllLanes, __ldcg(&tally->picks) >= Counter(goal.limit));
    }
    bool is_stale = offer.rank.score < least;
    window.for_each_pick(own_seat, own, reach, margin, [&](const Offer<Real>& pick) {
      if (leads && pick.rank.index == offer.rank.index) {
        goal.keep(pick.rank);
        ++count;
        if (may_stop_early && !has_enough)
          atomicMax(&tally->worst_pick, Counter{~pick.rank.score}), atomicAdd(&tally->picks, Counter{1});
      }
      share.decay_around(pick, goal.rule);
      is_stale = true;
    });
    if (is_stale) offer = share.offer(least);
  }
  if (leads) atomicAdd(&status->kept, Counter(count));
}

template <class Real>
__global__ void write_scores(const int64_t* __restrict__ demerits, const Status* status,
                             Real* __restrict__ scores) {
  for (int64_t p = first_element(); p < int64_t(status->kept); p += element_stride()) {
    scores[p] = value_of_signed_key<Real>(~demerits[p]);
  }
}

}  // namespace

int64_t soft_nms(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
                 const ValueRule& allowed, const Suppression<double>& rule, const KeepLimits& limits,
                 bool keep_first, const Tensor& kept, const Tensor& kept_scores,
                 const Tensor& scratch_bytes) {
  const int64_t count = segments.rows;
  Scratch scratch(scratch_bytes);
  const Survey survey(segments, scores, groups, videos, allowed, scratch);
  with_real_type(segments, [&](auto type) {
    using Real = decltype(type);
    Scratch borrowed = scratch;
    const Layout<Real> layout(count, borrowed);
    const int limit = int(lesser(limits.of_a_group(), count));
    const Goal<Real> goal{rule.cast<Real>(), limit, keep_first, survey.demerits, survey.status};
    launch(lay_out<Real>, ceil_div(count, kThreads), kThreads, segments.as<Real>(), scores.as<Real>(),
           survey.places, count, layout, survey.status);
    with_decay(rule.decay, [&](auto decay) {
      constexpr Decay kDecay = decltype(decay)::value;
      launch(pick_alone<Real, kDecay>, groups.data || videos.data ? count : lesser<int64_t>(count, 1), kWarp,
             layout, survey.places.keys, segments.as<Real>(), goal);
      const auto warps =
          unsigned(greater<int64_t>(ceil_div(layout.seat_count, multiprocessors()), kFewestWarps));
      launch_together(pick_in_rounds<Real, kDecay>, ceil_div(layout.seat_count, warps), dim3(kWarp, warps),
                      layout, goal);
    });
    launch(write_scores<Real>, ceil_div(count, kThreads), kThreads, survey.list_kept(limits, scratch, kept),
           survey.status, kept_scores.as<Real>());
  });
  return survey.outcome(limits);
}

}  // namespace cbr::cuda
