// One warp's share of a group in soft-NMS, with a tournament over it that names its best open segment.
#pragma once

#include "cuda/grouping.cuh"

namespace cbr::cuda {

template <class Real>
struct alignas(16) Entry {
  Real start, end, score;
  int index;
};

// A lane holds kDepth entries of a tile, and has all their loads in flight together.
constexpr int kDepth = 2, kTile = kWarp * kDepth;

// Of the scores' keys, which a warp compares in one instruction.
template <class Real>
struct Rank : Leader<KeyOf<Real>, int> {
  __device__ __forceinline__ Rank(KeyOf<Real> key = 0, int index = INT32_MAX)
      : Leader<KeyOf<Real>, int>{key, index} {}

  __device__ __forceinline__ bool exists() const {
    return this->score > ascending_key(Suppression<Real>::gone());
  }

  __device__ __forceinline__ Rank of_warp() const {
    const KeyOf<Real> top = warp_max(this->score);
    return {top, int(~warp_max(~unsigned(this->index) * (this->score == top)))};
  }
};

// The best open segment of some set.
template <class Real>
struct Best {
  Rank<Real> rank;
  int position = 0;

  __device__ __forceinline__ void meet(const Best& other) {
    if (other.rank.beats(rank)) *this = other;
  }

  __device__ __forceinline__ Best of_warp() const {
    const Rank<Real> top = rank.of_warp();
    return {top, int(warp_max(unsigned(position) * (rank.index == top.index)))};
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

  __device__ __forceinline__ Extent of_lane(int lane) const {
    return {__shfl_sync(kAllLanes, start, lane), __shfl_sync(kAllLanes, end, lane)};
  }

  __device__ __forceinline__ bool touches(const Extent& other, Real margin) const {
    return (start - other.end <= margin) & (other.start - end <= margin);
  }
};

// The best open segment of a share.
template <class Real>
struct alignas(16) Offer {
  Extent<Real> bounds;
  Rank<Real> rank;
};

// A node of a tournament, which stands for a tile or a rack.
template <class Real>
struct Node {
  Best<Real> best;
  Extent<Real> extent;
};

// All segments, by group and then by start.
template <class Real>
struct Tiles {
  Entry<Real>* entries;
  Node<Real>* nodes;  // one for each tile of the largest groups

  Tiles(int64_t count, Scratch& scratch)
      : entries(scratch.take<Entry<Real>>(count)), nodes(scratch.take<Node<Real>>(2 * (count / kTile))) {}
};

// A group's positions, cut into shares of whole tiles.
struct Division {
  int begin, size, shares;

  __device__ __forceinline__ int tiles() const { return (size + kTile - 1) / kTile; }
  __device__ __forceinline__ int first_tile(int share) const {
    return int(int64_t{share} * tiles() / shares);
  }
};

// The share's tiles form up to 32 racks, and lane r holds the node of rack r. Racks of several tiles keep
// their tiles' nodes in memory. Every score and node belongs to one lane, so no barrier guards them.
template <class Real, Decay kDecay>
struct Share {
  Entry<Real>* entries;
  Node<Real>* nodes;
  int size, first_tile, end_tile, rack_tiles;
  Node<Real> rack;

  __device__ __forceinline__ Share(const Tiles<Real>& all, const Division& group, int share)
      : entries(all.entries + group.begin),
        nodes(all.nodes + 2 * (group.begin / kTile)),
        size(group.size),
        first_tile(group.first_tile(share)),
        end_tile(group.first_tile(share + 1)),
        rack_tiles((end_tile - first_tile + kWarp - 1) / kWarp) {
    for (int tile = first_tile; tile < end_tile; ++tile) {
      Node<Real> node;
      node.best = go_over(tile, [&](const Entry<Real>& entry) {
        if (entry.index != INT32_MAX) node.extent.include({entry.start, entry.end});
        return entry.score;
      });
      node.extent = node.extent.of_warp();
      const unsigned place = tile - first_tile;
      if (rack_tiles > 1 && place % rack_tiles % kWarp == threadIdx.x) nodes[tile] = node;
      if (place / rack_tiles == threadIdx.x) rack.best.meet(node.best), rack.extent.include(node.extent);
    }
  }

  // Gives this lane's entries of a tile their new_score(entry), and returns the tile's best after that.
  template <class NewScore>
  __device__ __forceinline__ Best<Real> go_over(int tile, NewScore new_score) const {
    const int first = tile * kTile + threadIdx.x;
    Entry<Real> own[kDepth];
    CBR_UNROLL
    for (int k = 0; k < kDepth; ++k) {
      own[k] = {0, 0, Suppression<Real>::gone(), INT32_MAX};  // past the group's end
      if (first + k * kWarp < size) own[k] = entries[first + k * kWarp];
    }
    Best<Real> best;
    CBR_UNROLL
    for (int k = 0; k < kDepth; ++k) {
      const Real score = new_score(own[k]);
      if (score != own[k].score) entries[first + k * kWarp].score = score;
      best.meet({{ascending_key(score), own[k].index}, first + k * kWarp});
    }
    return best.of_warp();
  }

  // Nothing, unless its score's key is at least `least`.
  __device__ __forceinline__ Offer<Real> offer(KeyOf<Real> least) const {
    const Best<Real> best = rack.best.of_warp();
    if (!best.rank.exists() | (best.rank.score < least)) return {};
    return {{entries[best.position].start, entries[best.position].end}, best.rank};
  }

  // The pick may be of another share.
  __device__ __forceinline__ void decay_around(const Offer<Real>& pick, const Suppression<Real>& rule) {
    const Real start = pick.bounds.start, end = pick.bounds.end;
    const bool everywhere = kDecay == Decay::kHard && rule.reaches_disjoint();
    const auto lanes_near = [&](const Node<Real>& node) {
      const bool holds_it = node.best.rank.index == pick.rank.index;
      return __ballot_sync(
          kAllLanes, (everywhere | node.extent.touches(pick.bounds, 0) | holds_it) & node.best.rank.exists());
    };
    const auto decay = [&](const Entry<Real>& entry) {
      const Real overlap = tiou(start, end, entry.start, entry.end, rule.padding);
      // Dividing 0 takes a GPU's slow path.
      const Real weight = rule.template weight<kDecay>(overlap != 0 ? overlap : 1);
      const Real score = rule.decayed(entry.score, (overlap != 0) | (kDecay == Decay::kHard) ? weight : 1,
                                      overlap, end - start);
      return entry.index == pick.rank.index ? rule.gone() : score;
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
          Node<Real> node = own < last ? nodes[own] : Node<Real>{};
          for (unsigned tiles = lanes_near(node); tiles != 0; tiles &= tiles - 1) {
            const Best<Real> found = go_over(base + lowest_bit(tiles), decay);
            if (base + lowest_bit(tiles) == own) nodes[own].best = node.best = found;
          }
          best.meet(node.best);
        }
        best = best.of_warp();
      }
      if (lowest_bit(racks) == int(threadIdx.x)) rack.best = best;
    }
  }
};

}  // namespace cbr::cuda
