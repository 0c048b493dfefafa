// Soft-NMS with a block for each group. The group is cut into tiles of one segment a lane, and each tile
// records its leader and its latest end, so that a pick reads the records and decays only nearby tiles.
#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

constexpr int kMaxWarps = 8;

template <class Real>
struct TiledGroup {
  const Real* segments;
  Real* scores;
  const int64_t* indices;
  Real* tile_reals;       // for each tile: its leader's score, and its latest end
  int64_t* tile_indices;  // for each tile: its leader's index, and that leader's position
  int64_t size;

  // Narrows the view of all segments to one group.
  __device__ __forceinline__ TiledGroup part(int64_t group, int64_t begin, int64_t end) const {
    const int64_t first_tile = begin / kWarp + group;
    return {segments + 2 * begin,          scores + begin, indices + begin, tile_reals + 2 * first_tile,
            tile_indices + 2 * first_tile, end - begin};
  }

  __device__ __forceinline__ int64_t tiles() const { return ceil_div(size, kWarp); }

  // Replaces each score of a tile by rescore(position), and records the new leader. Takes a whole warp.
  template <class Rescore>
  __device__ __forceinline__ void update(int64_t tile, Rescore rescore) const {
    const int64_t position = tile * kWarp + threadIdx.x;
    Leader<Real> own{Suppression<Real>::gone(), INT64_MAX};
    if (position < size) own = {scores[position] = rescore(position), indices[position]};
    if (warp_leader(own).index != own.index) return;
    tile_reals[2 * tile] = own.score;
    tile_indices[2 * tile] = own.index;
    tile_indices[2 * tile + 1] = position;
  }

  // Every warp finds the best segment for itself, which is cheaper than sharing it.
  __device__ __forceinline__ Leader<Real> best(int64_t& position) const {
    Leader<Real> own{Suppression<Real>::gone(), INT64_MAX};
    for (int64_t tile = threadIdx.x; tile < tiles(); tile += kWarp) {
      const Leader<Real> leader{tile_reals[2 * tile], tile_indices[2 * tile]};
      if (leader.beats(own)) own = leader, position = tile_indices[2 * tile + 1];
    }
    const Leader<Real> winner = warp_leader(own);
    position =
        __shfl_sync(kAllLanes, position, __ffs(__ballot_sync(kAllLanes, winner.index == own.index)) - 1);
    return winner;
  }
};

template <class Real>
__device__ __forceinline__ void record_tiles(const TiledGroup<Real>& group) {
  for (int64_t tile = threadIdx.y; tile < group.tiles(); tile += blockDim.y) {
    const int64_t position = lesser(tile * kWarp + threadIdx.x, group.size - 1);
    const Real latest_end = warp_leader(Leader<Real>{group.segments[2 * position + 1], 0}).score;
    if (threadIdx.x == 0) group.tile_reals[2 * tile + 1] = latest_end;
    group.update(tile, [&](int64_t p) { return group.scores[p]; });
  }
}

// Neighbouring tiles go to different warps. The lanes first test a tile each, then take the hits together.
template <class Real, Decay kDecay>
__device__ __forceinline__ void decay_around(const TiledGroup<Real>& group, int64_t pick,
                                             const Suppression<Real>& rule) {
  const Real start = group.segments[2 * pick], end = group.segments[2 * pick + 1];
  for (int64_t first = threadIdx.y; first < group.tiles(); first += kWarp * blockDim.y) {
    const int64_t tile = first + threadIdx.x * blockDim.y;
    const bool near = tile < group.tiles() &&
                      (rule.reaches_disjoint() || tile == pick / kWarp ||
                       (group.segments[2 * tile * kWarp] < end && group.tile_reals[2 * tile + 1] > start));
    for (unsigned hits = __ballot_sync(kAllLanes, near); hits != 0; hits &= hits - 1) {
      group.update(first + (__ffs(hits) - 1) * blockDim.y, [&](int64_t p) {
        if (p == pick) return rule.gone();
        const Real overlap = tiou(start, end, group.segments[2 * p], group.segments[2 * p + 1], rule.padding);
        return rule.decayed(group.scores[p], rule.template weight<kDecay>(overlap), overlap, end - start);
      });
    }
  }
}

template <class Real, Decay kDecay>
__global__ void __launch_bounds__(kWarp* kMaxWarps)
    pick_in_groups(TiledGroup<Real> all, const int64_t* group_offsets, int64_t group_count,
                   Suppression<Real> rule, int64_t limit, bool keep_first, Real* kept_scores) {
  for (int64_t g = blockIdx.x; g < group_count; g += gridDim.x) {
    const TiledGroup<Real> group = all.part(g, group_offsets[g], group_offsets[g + 1]);
    record_tiles(group);
    for (int64_t picks = 0; picks < limit; ++picks) {
      __syncthreads();
      int64_t position = 0;
      const Leader<Real> pick = group.best(position);
      if (pick.score == rule.gone() || (pick.score < rule.min_score && !(keep_first && picks == 0))) break;
      if (threadIdx.x == 0 && threadIdx.y == 0) kept_scores[pick.index] = pick.score;
      __syncthreads();
      decay_around<Real, kDecay>(group, position, rule);
    }
  }
}

}  // namespace

void soft_nms(const Tensor& segments, const Tensor& scores, const Tensor& indices,
              const Tensor& group_offsets, const Suppression<double>& rule, int64_t limit, bool keep_first,
              const Tensor& tile_reals, const Tensor& tile_indices, const Tensor& kept_scores) {
  const int64_t group_count = group_offsets.rows - 1;
  // Many groups fill the device with a warp each; a few get more warps, to shorten each pick.
  const unsigned warps = segments.rows > 256 * group_count ? kMaxWarps : group_count < 1024 ? 4 : 1;
  with_real_type(segments, [&](auto type) {
    using Real = decltype(type);
    const TiledGroup<Real> all{segments.as<Real>(),   scores.as<Real>(),          indices.as<int64_t>(),
                               tile_reals.as<Real>(), tile_indices.as<int64_t>(), segments.rows};
    with_decay(rule.decay, [&](auto decay) {
      launch(pick_in_groups<Real, decltype(decay)::value>, group_count, dim3(kWarp, warps), all,
             group_offsets.as<int64_t>(), group_count, rule.cast<Real>(), limit, keep_first,
             kept_scores.as<Real>());
    });
  });
}

}  // namespace cbr::cuda
