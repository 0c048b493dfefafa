// Plain C++, so that the bindings compile without the CUDA headers.
#pragma once

#include "common/move_windows.h"
#include "common/regions.h"
#include "common/roi_align.h"
#include "common/sliding_windows.h"
#include "common/standardise.h"
#include "common/suppression.h"

namespace cbr::cuda {

// Sets where this thread's next kernels run.
void use_stream(int device, uintptr_t stream);

#include "common/kernels.inc"

// NMS takes its segments sorted by group, then by start; `group_offsets` (G + 1) bounds the groups.

// `ranks` orders the segments from best to worst, `by_rank` lists each group's positions in that order, and
// `longest` holds the greatest length. `verdicts` (2, N) starts as zeros; its first row ends as 1 where kept.
void nms(const Tensor& segments, const Tensor& ranks, const Tensor& by_rank, const Tensor& groups,
         const Tensor& group_offsets, const Tensor& longest, const Suppression<double>& rule,
         const Tensor& verdicts);

// `scores` is used up. `tile_reals` and `tile_indices` are scratch, each (N / 32 + G, 2).
// `kept_scores` gets the score of each pick, at the pick's index in the input.
void soft_nms(const Tensor& segments, const Tensor& scores, const Tensor& indices,
              const Tensor& group_offsets, const Suppression<double>& rule, int64_t limit, bool keep_first,
              const Tensor& tile_reals, const Tensor& tile_indices, const Tensor& kept_scores);

}  // namespace cbr::cuda
