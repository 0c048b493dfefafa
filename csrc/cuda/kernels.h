// Plain C++, so that the bindings compile without the CUDA headers.
#pragma once

#include <utility>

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

// These four are as cpu/kernels.h describes them, but for their scratch, of which Python allocates this many
// bytes. The sizes suit float64, and leave room for each part to be aligned.

inline int64_t spreading_scratch_bytes(int64_t regions, int64_t rows, int64_t row_bytes) {
  return 48 * kChangesPerRegion * regions + 8 * rows + 2 * (TableLayout{rows}.zero_row() + 1) * row_bytes +
         256;
}

inline int64_t suppression_scratch_bytes(int64_t segments) { return 120 * segments + 1024; }

void region_pool_backward(const Tensor& gradient, const Tensor& windows, const Regions& regions,
                          const Tensor& videos, const Tensor& offsets, const Tensor& feature_gradient,
                          const Tensor& scratch);

int64_t nms(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
            const ValueRule& allowed, const Suppression<double>& rule, const KeepLimits& limits,
            const Tensor& kept, const Tensor& scratch);

int64_t soft_nms(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
                 const ValueRule& allowed, const Suppression<double>& rule, const KeepLimits& limits,
                 bool keep_first, const Tensor& kept, const Tensor& kept_scores, const Tensor& scratch);

// Takes the scratch of no segments.
std::pair<int64_t, int64_t> segment_vote(const Tensor& kept, const Tensor& segments, const Tensor& scores,
                                         const ValueRule& allowed, double threshold, bool weigh_by_tiou,
                                         const Tensor& voted, const Tensor& scratch);

}  // namespace cbr::cuda
