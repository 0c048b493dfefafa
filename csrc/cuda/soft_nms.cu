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

template <class Real>
struct Best {
  Leader<Real, int> leader{Suppression<Real>::gone(), INT32_MAX};
  int position = 0;

  __device__ __forceinline__ void meet(const Best& other) {
    if (other.leader.beats(leader)) *this = other;
  }

  __device__ __forceinline__ Best of_warp() const {
    const KeyOf<Real> key = ascending_key(leader.score), top = warp_max(key);
    const int index = int(~warp_max(key == top ? ~unsigned(leader.index) : 0u));
    const int lane = lowest_bit(__ballot_sync(kAllLanes, (key == top) & (leader.index == index)));
    return {{__shfl_sync(kAllLanes, leader.score, lane), index}, __shfl_sync(kAllLanes, position, lane)};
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

// A node of a tournament: the best open segment of some set, and the set's extent. An offer is a set of one.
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
      best.meet({{own[k].score, own[k].index}, position});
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

  __device__ __forceinline__ void decay_around(const Node<Real>& pick, const Suppression<Real>& rule) {
    const Real start = pick.extent.start, end = pick.extent.end;
    const auto lanes_near = [&](const Node<Real>& node) {
      const bool near = rule.reaches_disjoint() | node.extent.touches(pick.extent, 0) |
                        (node.best.position == pick.best.position);
      return __ballot_sync(kAllLanes, near & (node.best.leader.score > rule.gone()));
    };
    const auto decay = [&](Entry<Real>& entry, int position) {
      const Real overlap = tiou(start, end, entry.start, entry.end, rule.padding);
      const Real score =
          rule.decayed(entry.score, rule.template weight<kDecay>(overlap), overlap, end - start);
      entry_at(position).score = entry.score = position == pick.best.position ? rule.gone() : score;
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

  __device__ __forceinline__ Node<Real> offer() const {
    const Best<Real> best = rack.best.of_warp();
    return {best, {entry_at(best.position).start, entry_at(best.position).end}};
  }
};

template <class Real>
struct Goal {
  Suppression<Real> rule;
  int limit;
  bool keep_first;
  Real* merits;
};

// What the warps of a block tell each other. Shared memory cannot have constructors, hence the union.
template <class Real>
union Board {
  struct {
    Node<Real> offers[kWarp];
    Extent<Real> extents[kWarp];
    Real longest[kWarp];
    bool picked[kWarp];
  } posts;

  __device__ Board() {}
};

// Returns how many were picked. threadIdx.y is the warp, and lane w also reads what warp w has posted.
template <class Real, Decay kDecay>
__device__ __forceinline__ int pick_all(Share<Real, kDecay> share, const Goal<Real>& goal) {
  __shared__ Board<Real> board;
  auto& [offers, extents, longest, picked] = board.posts;
  const int lane = threadIdx.x, warp = threadIdx.y;
  const bool has_warp = lane < int(blockDim.y);
  const int other = has_warp ? lane : warp;

  const Real own_longest = share.build();
  const Extent<Real> own_extent = share.rack.extent.of_warp();
  if (lane == 0) extents[warp] = own_extent, longest[warp] = own_longest;
  __syncthreads();
  // Two picks must keep their order if one segment can overlap both. Hard decay does not round.
  const Real reach = goal.rule.reaches_disjoint() ? INFINITY : 0;
  const Real margin = kDecay == Decay::kHard ? reach : warp_max(longest[other]) * kSlack;

  // Once `limit` are picked, nothing under the worst of those can be among the best `limit`.
  Real worst_pick = INFINITY;
  bool changed = true;
  for (int count = 0;;) {
    if (changed) {
      const Node<Real> offer = share.offer();
      if (lane == 0) offers[warp] = offer;
    }
    __syncthreads();
    const Node<Real> own = offers[warp], theirs = offers[other];
    const bool must_wait =
        theirs.best.leader.beats(own.best.leader) & extents[other].touches(own.extent, margin);
    const Real least = count < goal.limit ? goal.rule.min_score : greater(worst_pick, goal.rule.min_score);
    const Leader<Real, int> leader = own.best.leader;
    const bool picks = !__any_sync(kAllLanes, must_wait) && leader.score >= least;
    if (lane == 0) {
      picked[warp] = picks;
      if (picks) goal.merits[leader.index] = leader.score;
    }
    __syncthreads();

    const bool they_picked = has_warp & picked[other];
    const unsigned pickers = __ballot_sync(kAllLanes, they_picked);
    if (pickers == 0) {
      if (count > 0 || !goal.keep_first) return count;
      const Leader<Real, int> first = theirs.best.of_warp().leader;
      if (lane == 0 && warp == 0) goal.merits[first.index] = first.score;
      return 1;
    }
    if (count < goal.limit && goal.limit < share.size) {
      worst_pick = lesser(worst_pick, -warp_max(they_picked ? -theirs.best.leader.score : -Real(INFINITY)));
    }
    count += __popc(pickers);
    const bool concerns_us = (lane == warp) | extents[warp].touches(theirs.extent, reach);
    unsigned near = __ballot_sync(kAllLanes, they_picked & concerns_us);
    for (changed = near != 0; near != 0; near &= near - 1) {
      const auto from_picker = [&](auto value) { return __shfl_sync(kAllLanes, value, lowest_bit(near)); };
      const Extent<Real> bounds{from_picker(theirs.extent.start), from_picker(theirs.extent.end)};
      share.decay_around({{{}, from_picker(theirs.best.position)}, bounds}, goal.rule);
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
