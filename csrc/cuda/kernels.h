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

// The bytes of scratch that Python allocates. They suit float64, and leave room for each part to be aligned.

inline int64_t spreading_scratch_bytes(int64_t regions, int64_t rows, int64_t row_bytes) {
  return 48 * kChangesPerRegion * regions + 8 * rows + 2 * (TableLayout{rows}.zero_row() + 1) * row_bytes +
         256;
}

// segment_vote takes that of no segments.
inline int64_t suppression_scratch_bytes(int64_t segments) { return 120 * segments + 1024; }

}  // namespace cbr::cuda
