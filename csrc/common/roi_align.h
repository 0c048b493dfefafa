// Where RoI align samples the features.
#pragma once

#include "common/packed.h"

namespace cbr {

// A sample: `row` and the one after it, each with a weight. A weight of 0 means that the row is not read.
template <class Real>
struct Tap {
  int64_t row;
  Real weight, next_weight;
};

// The samples of one bin that may lie in the video.
struct BinSamples {
  double start, length, count;  // of the whole bin
  double first, rows;
  int64_t size, first_row;
  bool valid;

  template <class Real>
  CBR_SHARED Tap<Real> tap(int64_t step) const {
    const double position = start + (first + double(step) + 0.5) * length / count;
    if (!(position >= -1 && position <= rows)) return {};
    const double inside = clamp(position, 0.0, rows - 1), past_row = inside - floor(inside);
    return {first_row + int64_t(inside), Real((1 - past_row) / count), Real(past_row / count)};
  }

  // Calls visit(row, weight) for each row that the bin reads.
  template <class Real, class Visit>
  void for_each_row(Visit visit) const {
    for (int64_t step = 0; step < size; ++step) {
      const Tap<Real> sample = tap<Real>(step);
      if (sample.weight != 0) visit(sample.row, sample.weight);
      if (sample.next_weight != 0) visit(sample.row + 1, sample.next_weight);
    }
  }
};

struct RoiSampling {
  int64_t bins;
  int64_t samples;  // a bin; 0 takes as many as the bin has rows, rounded up
  bool aligned;     // row k lies at k + 0.5; otherwise at k, and segments are at least one unit long

  CBR_SHARED BinSamples samples_of(const Segment& segment, int64_t bin) const {
    const double length = segment.end - segment.start;
    const double bin_length = (aligned ? length : greater(length, 1.0)) / double(bins);
    BinSamples none{};
    none.valid = segment.valid && fabs(length) < INFINITY;
    if (!none.valid || bin_length <= 0 || segment.video_rows == 0) return none;

    const auto rows = double(segment.video_rows);
    const double count = samples > 0 ? double(samples) : ceil(bin_length);
    const double bin_start = segment.start - (aligned ? 0.5 : 0) + double(bin) * bin_length;
    // Samples outside [-1, rows] count as zeros. Skipping them bounds the loop for any segment.
    const double spacing = bin_length / count;
    const double first = clamp(floor((-1 - bin_start) / spacing) - 1, 0.0, count);
    const double visits = lesser(count - first, (rows + 1) / spacing + 4);
    const int64_t size = visits > 0 ? int64_t(ceil(visits)) : 0;
    return {bin_start, bin_length, count, first, rows, size, segment.first_row, true};
  }
};

}  // namespace cbr
