// The prefix table: sums from which the mean of any run of rows follows in constant time.
//
// One float32 running sum loses a row's value after some thousands of rows. So the sum restarts every
// kBlockRows rows, and what came before each block is kept apart, as a high and a low float. For T rows:
//
//   row r < T          the sum of rows up to and including r, from the start of its block or video
//   rows T + 2b, + 1   the high and low parts of the sum of the same video's rows before block b
//   the last row       zeros
#pragma once

#include "common/tensor.h"

namespace cbr {

constexpr int kBlockRows = 32;

struct TableLayout {
  int64_t rows;

  CBR_SHARED int64_t blocks() const { return ceil_div(rows, kBlockRows); }
  CBR_SHARED int64_t high_row(int64_t block) const { return rows + 2 * block; }
  CBR_SHARED int64_t zero_row() const { return high_row(blocks()); }
  CBR_SHARED int rows_in(int64_t block) const {
    return int(lesser<int64_t>(kBlockRows, rows - block * kBlockRows));
  }
  CBR_SHARED int64_t last_row(int64_t block) const { return block * kBlockRows + rows_in(block) - 1; }
};

// Stores a wide sum in the two rows that start at `high`.
template <class Real>
CBR_SHARED void store_split(double sum, Real* high, int64_t width) {
  const Real rounded = Real(sum);
  high[0] = rounded;
  high[width] = Real(sum - rounded);
}

// Walks block by block over the rows at which videos start.
class VideoStarts {
 public:
  explicit VideoStarts(const Tensor& offsets) : offsets_(offsets.as<int64_t>()), count_(offsets.rows) {}

  CBR_SHARED VideoStarts from_block(int64_t block) const {
    VideoStarts found = *this;
    for (int64_t high = count_; found.next_ < high;) {
      const int64_t middle = (found.next_ + high) / 2;
      if (offsets_[middle] < block * kBlockRows) {
        found.next_ = middle + 1;
      } else {
        high = middle;
      }
    }
    return found;
  }

  // Bit i is set where a video starts at row i of the block. Blocks must be taken in order.
  CBR_SHARED uint32_t take(int64_t block) {
    uint32_t starts = 0;
    for (; next_ < count_ && offsets_[next_] < (block + 1) * kBlockRows; ++next_) {
      starts |= 1u << (uint64_t(offsets_[next_]) % kBlockRows);
    }
    return starts;
  }

 private:
  const int64_t* offsets_;
  int64_t count_;
  int64_t next_ = 0;
};

}  // namespace cbr
