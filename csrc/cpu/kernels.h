#pragma once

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
void convolve_backward(const Tensor& gradient, const Tensor& gated, const Tensor& units, const Tensor& offsets,
                       int64_t dilation, const Tensor& weight, const Tensor& unit_gradient,
                       const Tensor& transposed_weight_gradient);

struct KeepLimits {
  int64_t total, per_video;
};

bool values_are_good(const Tensor& segments, const Tensor& scores, bool allow_reversed,
                     bool allow_infinite_scores);

// Both return how many were kept.
int64_t nms(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
            const Suppression<double>& rule, const KeepLimits& limits, const Tensor& kept);

int64_t soft_nms(const Tensor& segments, const Tensor& scores, const Tensor& groups, const Tensor& videos,
                 const Suppression<double>& rule, const KeepLimits& limits, bool keep_first,
                 const Tensor& kept, const Tensor& kept_scores);

}  // namespace cbr::cpu
