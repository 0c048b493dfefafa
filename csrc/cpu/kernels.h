#pragma once

#include <utility>

#include "common/move_windows.h"
#include "common/regions.h"
#include "common/roi_align.h"
#include "common/sliding_windows.h"
#include "common/standardise.h"
#include "common/suppression.h"

namespace cbr::cpu {

#include "common/kernels.inc"

// On a GPU, cuBLAS does the work of these three.

void linear(const Tensor& inputs, const Tensor& weight, const Tensor& bias, const Tensor& outputs);

// `offsets` must be sound. `gains` and `slopes` are both absent, or both present for training.
void convolve(const Tensor& units, const Tensor& offsets, int64_t dilation, const Tensor& weight,
              const Tensor& bias, const Tensor& gains, const Tensor& outputs, const Tensor& slopes);

// `gated` is the gradient times the slopes. The weight's gradient is added to what is there.
void convolve_backward(const Tensor& gradient, const Tensor& gated, const Tensor& units,
                       const Tensor& offsets, int64_t dilation, const Tensor& weight,
                       const Tensor& unit_gradient, const Tensor& transposed_weight_gradient);

// The first row that `allowed` refuses, or the number of rows. `scores` may be absent.
int64_t first_bad_row(const Tensor& segments, const Tensor& scores, const ValueRule& allowed);

// Evaluation, which cbr_fast/metrics/matching.py describes. Ids are int64, and all else is float64.

struct Columns {
  Tensor videos, labels, segments, scores;
};

constexpr int64_t kUnmatched = -1, kIgnored = -2, kNeverReached = INT64_MAX;

void match_detections(const Columns& detections, const Columns& truths, const Columns& ambiguous,
                      const Tensor& thresholds, bool thumos, const Tensor& average_precision,
                      const Tensor& matches, const Tensor& order);

void first_hit_ranks(const Columns& detections, const Columns& truths, const Tensor& thresholds,
                     const Tensor& ranks);

}  // namespace cbr::cpu
