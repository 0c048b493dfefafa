// Soft-NMS with a block for each group. Each warp owns a share of the group's timeline, and keeps a
// tournament over it. In a round every warp offers its best segment, and all the offers that no better one
// can affect are picked together. Each score still meets its decays in the order of the serial algorithm, so
// it rounds alike.
#include "cuda/grouping.cuh"

namespace cbr::cuda {
namespace {

constexpr int kMostForOneWarp = 512;  // segments in a group

template <class Real>
struct alignas(16) Entry {
  Real start, end, score;
  int index;
};

// A lane holds kDepth entries of a tile, and has all their loads in flight together.
template <class Real>
constexpr int kDepth = 16 / sizeof(Real);
template <class Real>
constexpr int kTile = kWarp * kDepth<Real>;

// More would spill registers.
template <class Real>
constexpr int kMostWarps = sizeof(Real) == 8 ? 16 : 24;

// The best open segment of some set.
template <class Real>
struct Best {
  Leader<KeyOf<Real>, int> leader{
      0, INT32_MAX};  // of the scores' keys, which a warp compares in one instruction
  int position = 0;

  __device__ __forceinline__ bool exists() const {
    return leader.score > ascending_key(Suppression<Real>::gone());
  }

  __device__ __forceinline__ void meet(const Best& other) {
    if (other.leader.beats(leader)) *this = other;
  }

  __device__ __forceinline__ Best of_warp() const {
    const KeyOf<Real> top = warp_max(leader.score);
    const int index = int(~warp_max(~unsigned(leader.index) * (leader.score == top)));
    return {{top, index}, int(warp_max(unsigned(position) * (leader.index == index)))};
  }
};

// A stretch of time that holds some segments.
template <class Real>
struct Extent {
  Real start = INFINITY, end = -INFINITY;

  __device__ __forceinline__ void include(const Extent& other) {
    start = lesser(start, other.start), end = greater(end, other.end);
  }

  __device__ __forceinline__ Extent of_warp() const { return {-warp_max(-start), warp_max(end)}; }

  __device__ __forceinline__ bool touches(const Extent& other, Real margin) const {
    return (start - other.end <= margin) & (other.start - end <= margin);
  }
};

// A node of a tournament, which stands for a tile or a rack.
template <class Real>
struct Node {
  Best<Real> best;
  Extent<Real> extent;
};

// The parts of `scratch`.
template <class Real>
struct Layout {
  Entry<Real>* entries;        // by group, then start
  Node<Real>* nodes;           // one for each tile of the largest groups
  int *firsts, *large_firsts;  // the positions at which groups begin
  int* ends;                   // by group number

  Layout(const Tensor& scratch, int64_t count)
      : entries(reinterpret_cast<Entry<Real>*>(scratch.as<Real>())),
        nodes(reinterpret_cast<Node<Real>*>(entries + count)),
        firsts(reinterpret_cast<int*>(nodes + 2 * (count / kTile<Real>))),
        large_firsts(firsts + count),
        ends(large_firsts + count) {}
};

// A warp's tiles. They form up to 32 racks, and lane r holds the node of rack r. Racks of several tiles keep
// their tiles' nodes in memory. Every entry and node belongs to one lane, so no barrier guards them.
template <class Real, Decay kDecay>
struct Share {
  const Layout<Real>& layout;
  int begin, size, first_tile, end_tile, rack_tiles;
  Node<Real> rack;

  __device__ __forceinline__ Share(const Layout<Real>& layout, int begin, int end)
      : layout(layout), begin(begin), size(end - begin) {
    const int tiles = (size + kTile<Real> - 1) / kTile<Real>, each = (tiles + blockDim.y - 1) / blockDim.y;
    first_tile = threadIdx.y * each;
    end_tile = lesser(first_tile + each, tiles);
    rack_tiles = (each + kWarp - 1) / kWarp;
  }

  __device__ __forceinline__ Entry<Real>& entry_at(int position) const {
    return layout.entries[begin + position];
  }
  __device__ __forceinline__ Node<Real>& node_of(int tile) const {
    return layout.nodes[2 * (begin / kTile<Real>)+tile];
  }

  // Calls visit(entry, position) for this lane's entries of a tile, and returns the tile's best after that.
  template <class Visit>
  __device__ __forceinline__ Best<Real> go_over(int tile, Visit visit) const {
    const int first = tile * kTile<Real> + threadIdx.x;
    Entry<Real> own[kDepth<Real>] = {};
    CBR_UNROLL
    for (int k = 0; k < kDepth<Real>; ++k) {
      if (first + k * kWarp < size) own[k] = entry_at(first + k * kWarp);
    }
    Best<Real> best;
    CBR_UNROLL
    for (int k = 0; k < kDepth<Real>; ++k) {
      const int position = first + k * kWarp;
      if (position >= size) break;
      visit(own[k], position);
      best.meet({{ascending_key(own[k].score), own[k].index}, position});
    }
    return best.of_warp();
  }

  // Returns the greatest length.
  __device__ __forceinline__ Real build() {
    Real longest = 0;
    for (int tile = first_tile; tile < end_tile; ++tile) {
      Node<Real> node;
      node.best = go_over(tile, [&](const Entry<Real>& entry, int) {
        node.extent.include({entry.start, entry.end});
        longest = greater(longest, entry.end - entry.start);
      });
      node.extent = node.extent.of_warp();
      const unsigned place = tile - first_tile;
      if (rack_tiles > 1 && place % rack_tiles % kWarp == threadIdx.x) node_of(tile) = node;
      if (place / rack_tiles == threadIdx.x) rack.best.meet(node.best), rack.extent.include(node.extent);
    }
    return warp_max(longest);
  }

  __device__ __forceinline__ void decay_around(Extent<Real> pick, int pick_position,
                                               const Suppression<Real>& rule) {
    const Real start = pick.start, end = pick.end;
    const bool everywhere = kDecay == Decay::kHard && rule.reaches_disjoint();
    const auto lanes_near = [&](const Node<Real>& node) {
      const bool near = everywhere | node.extent.touches(pick, 0) | (node.best.position == pick_position);
      return __ballot_sync(kAllLanes, near & node.best.exists());
    };
    const auto decay = [&](Entry<Real>& entry, int position) {
      const Real overlap = tiou(start, end, entry.start, entry.end, rule.padding);
      const Real score =
          rule.decayed(entry.score, rule.template weight<kDecay>(overlap), overlap, end - start);
      entry_at(position).score = entry.score = position == pick_position ? rule.gone() : score;
    };
    for (unsigned racks = lanes_near(rack); racks != 0; racks &= racks - 1) {
      const int first = first_tile + lowest_bit(racks) * rack_tiles,
                last = lesser(first + rack_tiles, end_tile);
      Best<Real> best;
      if (rack_tiles == 1) {
        best = go_over(first, decay);
      } else {
        for (int base = first; base < last; base += kWarp) {
          const int own = base + threadIdx.x;
          Node<Real> node = own < last ? node_of(own) : Node<Real>{};
          for (unsigned tiles = lanes_near(node); tiles != 0; tiles &= tiles - 1) {
            const Best<Real> found = go_over(base + lowest_bit(tiles), decay);
            if (base + lowest_bit(tiles) == own) node_of(own).best = node.best = found;
          }
          best.meet(node.best);
        }
        best = best.of_warp();
      }
      if (lowest_bit(racks) == int(threadIdx.x)) rack.best = best;
    }
  }
};

template <class Real>
struct Goal {
  Suppression<Real> rule;
  int limit;
  bool keep_first;
  Real* merits;
};

// What a warp tells the others about its share.
template <class Real>
struct Post {
  Entry<Real> offer;  // its best open segment
  int position;
  Real start, end, longest;
  bool picks;
};

// Returns how many were picked. threadIdx.y is the warp, and lane w reads the post of warp w.
template <class Real, Decay kDecay>
__device__ __forceinline__ int pick_all(Share<Real, kDecay> share, const Goal<Real>& goal) {
  __shared__ Post<Real> posts[kMostWarps<Real>];
  const int lane = threadIdx.x, warp = threadIdx.y;
  const bool has_warp = lane < int(blockDim.y), may_stop_early = goal.limit < share.size;
  Post<Real>& own = posts[warp];
  const Post<Real>& other = posts[has_warp ? lane : warp];
  const Suppression<Real>& rule = goal.rule;

  const Real longest = share.build();
  const Extent<Real> extent = share.rack.extent.of_warp();
  if (lane == 0) own.start = extent.start, own.end = extent.end, own.longest = longest;
  __syncthreads();
  // Two picks must keep their order if one segment can overlap both. Hard decay does not round.
  const Real reach = kDecay == Decay::kHard && rule.reaches_disjoint() ? INFINITY : 0;
  const Real margin = kDecay == Decay::kHard ? reach : warp_max(other.longest) * kSlack;

  Real worst_pick = INFINITY, least = goal.limit > 0 ? rule.min_score : INFINITY;
  bool changed = true;
  for (int count = 0;;) {
    if (changed) {
      const Best<Real> best = share.rack.best.of_warp();
      if (lane == best.position % kWarp) {
        own.offer = best.exists() ? share.entry_at(best.position) : Entry<Real>{0, 0, rule.gone(), INT32_MAX};
        own.position = best.position;
      }
    }
    __syncthreads();
    const Entry<Real> ours = own.offer, theirs = other.offer;
    const Extent<Real> their_bounds{theirs.start, theirs.end};
    const int their_position = other.position;
    const bool is_beaten = Leader<Real, int>{theirs.score, theirs.index}.beats({ours.score, ours.index});
    const bool is_near = Extent<Real>{other.start, other.end}.touches({ours.start, ours.end}, margin);
    const bool concerns_us = (lane == warp) | their_bounds.touches({own.start, own.end}, reach);
    const bool picks = !__any_sync(kAllLanes, is_beaten & is_near) & (ours.score >= least);
    if (lane == 0) {
      own.picks = picks;
      if (picks) goal.merits[ours.index] = ours.score;
    }
    __syncthreads();

    const bool they_pick = has_warp & other.picks;
    const int picked = __popc(__ballot_sync(kAllLanes, they_pick));
    if (picked == 0) {
      if (count > 0 || !goal.keep_first) return count;
      const int first = Best<Real>{{ascending_key(theirs.score), theirs.index}}.of_warp().leader.index;
      if (warp == 0 && has_warp && theirs.index == first) goal.merits[first] = theirs.score;
      return 1;
    }
    // Once `limit` are picked, nothing under the worst of those can be among the best `limit`.
    if (may_stop_early & (count < goal.limit)) {
      worst_pick = lesser(worst_pick, -warp_max(they_pick ? -theirs.score : -Real(INFINITY)));
      if (count + picked >= goal.limit) least = worst_pick;
    }
    count += picked;
    unsigned near = __ballot_sync(kAllLanes, they_pick & concerns_us);
    for (changed = near != 0; near != 0; near &= near - 1) {
      const auto from_picker = [&](auto value) { return __shfl_sync(kAllLanes, value, lowest_bit(near)); };
      const Extent<Real> bounds{from_picker(their_bounds.start), from_picker(their_bounds.end)};
      share.decay_around(bounds, from_picker(their_position), rule);
    }
  }
}

template <class Real>
__global__ void lay_out(const Real* __restrict__ segments, const Real* __restrict__ scores,
                        const int64_t* __restrict__ places, const int64_t* __restrict__ order, int64_t count,
                        Layout<Real> layout, Status* status, Real* merits) {
  for (int64_t p = first_element(); p < count; p += element_stride()) {
    const int64_t i = order[p];
    const int group = group_of(places[p]);
    // The addition turns -0 into 0, so that no sort tells them apart.
    layout.entries[p] = {segments[2 * i], segments[2 * i + 1], scores[i] + Real(0), int(i)};
    merits[p] = no_merit<Real>();
    if (p == 0 || group_of(places[p - 1]) != group)
      layout.firsts[atomicAdd(&status->groups, Counter{1})] = int(p);
    if (p + 1 == count || group_of(places[p + 1]) != group) layout.ends[group] = int(p + 1);
  }
}

// The host does not know the groups' sizes. So a launch with a warp for each group lists those that are too
// large for it, and a second launch gives each of them a whole block.
template <class Real, Decay kDecay>
__global__ void __launch_bounds__(kWarp* kMostWarps<Real>)
    pick_in_groups(Layout<Real> layout, const int64_t* __restrict__ places, Goal<Real> goal, Status* status) {
  if (status->refused) return;
  const bool large = blockDim.y > 1, leads = threadIdx.x == 0 && threadIdx.y == 0;
  const int groups = int(large ? status->large_groups : status->groups);
  for (int g = blockIdx.x; g < groups; g += gridDim.x) {
    const int begin = (large ? layout.large_firsts : layout.firsts)[g],
              end = layout.ends[group_of(places[begin])];
    if (!large && end - begin > kMostForOneWarp) {
      if (leads) layout.large_firsts[atomicAdd(&status->large_groups, Counter{1})] = begin;
      continue;
    }
    const int count = pick_all(Share<Real, kDecay>(layout, begin, end), goal);
    if (leads) atomicAdd(&status->kept, Counter(count));
  }
}

}  // namespace

void soft_nms(const Tensor& segments, const Tensor& scores, const Tensor& places, const Tensor& order,
              const Suppression<double>& rule, int64_t limit, bool keep_first, const Tensor& status,
              const Tensor& scratch, const Tensor& merits) {
  const int64_t count = segments.rows;
  Status* counters = status_in(status);
  with_real_type(segments, [&](auto type) {
    using Real = decltype(type);
    const Layout<Real> layout(scratch, count);
    const Goal<Real> goal{rule.cast<Real>(), int(lesser(limit, count)), keep_first, merits.as<Real>()};
    launch(lay_out<Real>, ceil_div(count, kThreads), kThreads, segments.as<Real>(), scores.as<Real>(),
           places.as<int64_t>(), order.as<int64_t>(), count, layout, counters, goal.merits);
    with_decay(rule.decay, [&](auto decay) {
      const auto kernel = pick_in_groups<Real, decltype(decay)::value>;
      const auto warps = unsigned(lesser<int64_t>(kMostWarps<Real>, ceil_div(count, kTile<Real>)));
      launch(kernel, count, dim3(kWarp, 1), layout, places.as<int64_t>(), goal, counters);
      launch(kernel, count / (kMostForOneWarp + 1), dim3(kWarp, warps), layout, places.as<int64_t>(), goal,
             counters);
    });
  });
}

}  // namespace cbr::cuda
