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

// The kernels below are steps between torch's sorts. Python's side is in cbr_fast/ops.

// Writes the row and the weight of each region's kChangesPerRegion changes. Unused ones get row `rows`.
void list_changes(const Tensor& windows, const Regions& regions, const Tensor& videos, const Tensor& offsets,
                  int64_t rows, const Tensor& changed_rows, const Tensor& weights);

// `changed_rows` is now sorted, by `order`. `row_starts` (T + 1) and `table`, a prefix table twice as wide as
// the features, are scratch.
void spread_changes(const Tensor& gradient, const Tensor& changed_rows, const Tensor& order,
                    const Tensor& weights, const Tensor& offsets, const Tensor& row_starts,
                    const Tensor& table, const Tensor& feature_gradient);

// NMS takes fewer than 2^30 segments. `status` is a Status, and then, if there are groups or videos, two
// slots a segment; it starts as zeros. Kept segments end with a `merit` that sorts them best first, and
// above all others.

// Checks the values. With `places`, also writes keys that sort the segments by group, then start. With
// `ranks` (3, N), also prepares hard NMS, which needs `sorted_scores` if the scores are float64.
void survey(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
            const ValueRule& allowed, const Tensor& status, const Tensor& places, const Tensor& sorted_scores,
            const Tensor& ranks);

// `places` is now sorted, by `order`. The rows of `ranks` are keys that sort by group, then score; the same
// for the segments that stay open, with all others last; and the merits. `bounds` (N, 2) and `marks` (N) are
// scratch that the next step reads.
void nms_locally(const Tensor& segments, const Tensor& places, const Tensor& order,
                 const Suppression<double>& rule, const Tensor& status, const Tensor& ranks,
                 const Tensor& bounds, const Tensor& marks);

// `open_ranks` is the second row of `ranks`, sorted by `by_rank`.
void nms_in_order(const Tensor& segments, const Tensor& places, const Tensor& open_ranks,
                  const Tensor& by_rank, const Suppression<double>& rule, const Tensor& status,
                  const Tensor& ranks, const Tensor& bounds, const Tensor& marks);

// The merits are the decayed scores. A group may keep more than `limit`. `scratch` is (N, 8), of the
// segments' type.
void soft_nms(const Tensor& segments, const Tensor& scores, const Tensor& places, const Tensor& order,
              const Suppression<double>& rule, int64_t limit, bool keep_first, const Tensor& status,
              const Tensor& scratch, const Tensor& merits);

// Drops all but the best `limit` of each video. `best_first` lists the segments by merit, and `videos` holds
// their videos, sorted stably by `order`.
void cap_each_video(const Tensor& videos, const Tensor& order, const Tensor& best_first, int64_t limit,
                    const Tensor& status, const Tensor& merits);

}  // namespace cbr::cuda
