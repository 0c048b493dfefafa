// Where RoI align samples the features.
#pragma once

#include "common/packed.h"

namespace cbr {

struct RoiSampling {
  int64_t bins;
  int64_t samples;  // a bin; 0 takes as many as the bin has rows, rounded up
  bool aligned;     // row k lies at k + 0.5; otherwise at k, and segments are at least one unit long

  // Calls visit(row, weight) for each row that a bin reads. False means that the segment is invalid.
  template <class Visit>
  CBR_SHARED bool for_each_row(const Segment& segment, int64_t bin, Visit visit) const {
    const double length = segment.end - segment.start;
    if (!segment.valid || !(fabs(length) < INFINITY)) return false;
    const double bin_length = (aligned ? length : greater(length, 1.0)) / double(bins);
    if (bin_length <= 0 || segment.video_rows == 0) return true;

    const auto rows = double(segment.video_rows);
    const double count = samples > 0 ? double(samples) : ceil(bin_length);
    const double bin_start = segment.start - (aligned ? 0.5 : 0) + double(bin) * bin_length;
    // Samples outside [-1, rows] count as zeros. Skipping them bounds the loop for any segment.
    const double spacing = bin_length / count;
    const double first = clamp(floor((-1 - bin_start) / spacing) - 1, 0.0, count);
    const double visits = lesser(count - first, (rows + 1) / spacing + 4);
    for (double step = 0; step < visits; ++step) {
      const double position = bin_start + (first + step + 0.5) * bin_length / count;
      if (!(position >= -1 && position <= rows)) continue;
      const double inside = clamp(position, 0.0, rows - 1), past_row = inside - floor(inside);
      const int64_t row = segment.first_row + int64_t(inside);
      visit(row, (1 - past_row) / count);
      if (past_row > 0) visit(row + 1, past_row / count);
    }
    return true;
  }
};

}  // namespace cbr
