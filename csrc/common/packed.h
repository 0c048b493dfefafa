// Videos packed end to end. Ids and offsets are untrusted here: on a GPU the host never reads them.
#pragma once

#include "common/tensor.h"

namespace cbr {

struct RowRange {
  int64_t begin, end;
  bool valid;
};

// Says which rows of a packed tensor belong to the video of each segment.
class Packing {
 public:
  Packing(const Tensor& videos, const Tensor& offsets, int64_t rows)
      : videos_(videos.as<int64_t>()),
        offsets_(offsets.as<int64_t>()),
        count_(offsets.rows - 1),
        rows_(rows) {}

  CBR_SHARED int64_t video_of(int64_t segment) const { return videos_ ? videos_[segment] : 0; }

  CBR_SHARED RowRange rows_of(int64_t segment) const {
    if (!offsets_) return {0, rows_, true};
    const int64_t video = video_of(segment);
    if (video < 0 || video >= count_) return {0, 0, false};
    const int64_t begin = offsets_[video], end = offsets_[video + 1];
    if (begin < 0 || end < begin || end > rows_) return {0, 0, false};
    return {begin, end, true};
  }

 private:
  const int64_t* videos_;
  const int64_t* offsets_;
  int64_t count_, rows_;
};

// A segment, in units from the start of its video. An invalid one gives a row of NaN and no gradient.
struct Segment {
  double start, end;
  int64_t first_row, video_rows;
  bool valid;
};

class PackedSegments {
 public:
  PackedSegments(const Tensor& segments, const Tensor& videos, const Tensor& offsets, int64_t rows)
      : packing_(videos, offsets, rows), count_(segments.rows) {
    if (segments.dtype == DType::kFloat64) {
      wide_ = segments.as<double>();
    } else {
      narrow_ = segments.as<float>();
    }
  }

  CBR_SHARED int64_t size() const { return count_; }

  CBR_SHARED Segment operator[](int64_t i) const {
    const double start = wide_ ? wide_[2 * i] : narrow_[2 * i];
    const double end = wide_ ? wide_[2 * i + 1] : narrow_[2 * i + 1];
    const RowRange rows = packing_.rows_of(i);
    return {start, end, rows.begin, rows.end - rows.begin, rows.valid && !is_nan(start) && !is_nan(end)};
  }

 private:
  const float* narrow_ = nullptr;
  const double* wide_ = nullptr;
  Packing packing_;
  int64_t count_;
};

// The rows that a segment touches, however slightly.
CBR_SHARED RowRange touched_rows(const Segment& segment) {
  const auto rows = double(segment.video_rows);
  const double start = clamp(segment.start, 0.0, rows), end = clamp(segment.end, 0.0, rows);
  if (!segment.valid || end <= start) return {0, 0, segment.valid};
  return {segment.first_row + int64_t(start), segment.first_row + int64_t(ceil(end)), true};
}

// Whether `value` takes the place of `best` in a maximum. The first maximum wins, and so does the first NaN.
template <class Real>
CBR_SHARED bool raises_maximum(Real value, Real best) {
  return (value > best) | (is_nan(value) & !is_nan(best));
}

}  // namespace cbr
