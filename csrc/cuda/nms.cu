// Greedy NMS with no N x N mask. A segment is suppressed if a better one that conflicts with it is kept, and
// kept once all of those are suppressed. A few rounds of that rule, a thread a segment, settle nearly all
// segments of ordinary input; a block for each group then finishes the rest in order of rank.
#include "cuda/runtime.cuh"

namespace cbr::cuda {
namespace {

enum Verdict : uint8_t { kOpen, kKept, kSuppressed };

constexpr int kRoundPairs = 4;

template <class Real>
struct Conflicts {
  const Real* segments;
  const int64_t *ranks, *groups, *group_offsets;
  const Real* longest;
  Suppression<Real> rule;

  __device__ __forceinline__ Verdict judge(int64_t position, const uint8_t* verdicts) const {
    const int64_t first = group_offsets[groups[position]], last = group_offsets[groups[position] + 1];
    const Real start = segments[2 * position], end = segments[2 * position + 1];
    const int64_t rank = ranks[position];
    // To conflict, an earlier segment has to reach this one and be under 1 / threshold times as long.
    // The slack covers rounding.
    Real reach = *longest;
    if (rule.threshold > 0) reach = lesser(reach, (end - start) / rule.threshold);
    reach = rule.reaches_disjoint() ? INFINITY : greater(reach, Real(0)) * Real(1.001);
    const Real stop = rule.reaches_disjoint() ? INFINITY : end;

    Verdict verdict = kKept;
    const auto meet = [&](int64_t other) {
      if (ranks[other] >= rank || verdicts[other] == kSuppressed) return;
      if (!rule.suppresses(segments[2 * other], segments[2 * other + 1], start, end)) return;
      verdict = verdicts[other] == kKept ? kSuppressed : kOpen;
    };
    for (int64_t p = position - 1; verdict != kSuppressed && p >= first && start - segments[2 * p] <= reach;
         --p) {
      meet(p);
    }
    for (int64_t p = position + 1; verdict != kSuppressed && p < last && segments[2 * p] < stop; ++p) meet(p);
    return verdict;
  }
};

template <class Real>
__global__ void judge_all(Conflicts<Real> conflicts, int64_t count, const uint8_t* __restrict__ before,
                          uint8_t* __restrict__ after) {
  for (int64_t p = first_element(); p < count; p += element_stride()) {
    after[p] = before[p] == kOpen ? uint8_t{conflicts.judge(p, before)} : before[p];
  }
}

// Everything better than the current batch is settled, so each round settles at least its best open segment.
template <class Real>
__global__ void __launch_bounds__(1024)
    finish_groups(Conflicts<Real> conflicts, int64_t group_count, const int64_t* by_rank, uint8_t* verdicts) {
  for (int64_t group = blockIdx.x; group < group_count; group += gridDim.x) {
    const int64_t end = conflicts.group_offsets[group + 1];
    for (int64_t batch = conflicts.group_offsets[group]; batch < end; batch += blockDim.x) {
      const int64_t position = batch + threadIdx.x < end ? by_rank[batch + threadIdx.x] : -1;
      bool open = position >= 0 && verdicts[position] == kOpen;
      while (__syncthreads_or(open)) {
        const Verdict verdict = open ? conflicts.judge(position, verdicts) : kOpen;
        __syncthreads();
        if (verdict != kOpen) verdicts[position] = verdict, open = false;
      }
    }
  }
}

}  // namespace

void nms(const Tensor& segments, const Tensor& ranks, const Tensor& by_rank, const Tensor& groups,
         const Tensor& group_offsets, const Tensor& longest, const Suppression<double>& rule,
         const Tensor& verdicts) {
  const int64_t count = segments.rows, group_count = group_offsets.rows - 1;
  uint8_t *settled = verdicts.as<uint8_t>(), *spare = settled + count;
  with_real_type(segments, [&](auto type) {
    using Real = decltype(type);
    const Conflicts<Real> conflicts{segments.as<Real>(),         ranks.as<int64_t>(), groups.as<int64_t>(),
                                    group_offsets.as<int64_t>(), longest.as<Real>(),  rule.cast<Real>()};
    constexpr int kSmallBlock = 64;  // so that 12,000 segments reach every multiprocessor
    for (int pair = 0; pair < kRoundPairs; ++pair) {
      launch(judge_all<Real>, ceil_div(count, kSmallBlock), kSmallBlock, conflicts, count, settled, spare);
      launch(judge_all<Real>, ceil_div(count, kSmallBlock), kSmallBlock, conflicts, count, spare, settled);
    }
    const unsigned threads = count > 1024 * group_count ? 1024 : 128;
    launch(finish_groups<Real>, group_count, threads, conflicts, group_count, by_rank.as<int64_t>(), settled);
  });
}

}  // namespace cbr::cuda
