// Temporal intersection over union. Files that use it are built without fused multiply-add, so that a
// comparison with a threshold comes out the same on every device.
#pragma once

#include "common/portable.h"

namespace cbr {

// 0 for empty, reversed and disjoint segments. `padding` is added to both lengths, as some detectors do.
template <class Real>
CBR_SHARED Real tiou(Real a_start, Real a_end, Real b_start, Real b_end, Real padding = -Real(0)) {
  const Real overlap = lesser(a_end, b_end) - greater(a_start, b_start);
  const Real lengths = ((a_end - a_start) + padding) + ((b_end - b_start) + padding);
  const Real ratio = overlap / (lengths - overlap);
  return overlap > 0 ? ratio : Real(0);
}

template <class Real>
CBR_SHARED Real tiou_or_nan(Real a_start, Real a_end, Real b_start, Real b_end) {
  const bool unknown = is_nan(a_start) | is_nan(a_end) | is_nan(b_start) | is_nan(b_end);
  return unknown ? Real(NAN) : tiou(a_start, a_end, b_start, b_end);
}

}  // namespace cbr
