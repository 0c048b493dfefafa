// From the rows of packed videos to units: each value is scaled and limited, and then rows are averaged.
#pragma once

#include "common/packed.h"

namespace cbr {

template <class Real>
struct Scaling {
  const Real *mean, *scale;
  Real limit;

  // A value that is not finite gives NaN, so that the limit cannot hide it.
  CBR_SHARED Real operator()(Real value, int64_t column) const {
    return clamp((value - mean[column]) * scale[column], -limit, limit) + (value - value);
  }
};

// Says which rows make up each unit. The last unit of a video may have fewer than the others.
class Merging {
 public:
  Merging(const Tensor& row_offsets, const Tensor& unit_offsets, int64_t rows_a_unit, int64_t rows)
      : row_offsets_(row_offsets.as<int64_t>()),
        unit_offsets_(unit_offsets.as<int64_t>()),
        videos_(row_offsets.rows - 1),
        rows_a_unit_(rows_a_unit),
        rows_(rows) {}

  CBR_SHARED RowRange rows_of(int64_t unit) const {
    const int64_t video = last_at_most(videos_, unit, [&](int64_t v) { return unit_offsets_[v]; });
    const int64_t end = clamp<int64_t>(row_offsets_[video + 1], 0, rows_);
    const int64_t begin = row_offsets_[video] + (unit - unit_offsets_[video]) * rows_a_unit_;
    return {clamp<int64_t>(begin, 0, end), lesser(begin + rows_a_unit_, end), true};
  }

 private:
  const int64_t *row_offsets_, *unit_offsets_;
  int64_t videos_, rows_a_unit_, rows_;
};

}  // namespace cbr
