// Segments in order of their starts, so that those which overlap one of them are found without a full scan.
#pragma once

#include "cpu/sort.h"

namespace cbr::cpu {

// Positions [begin, end) of a timeline or of a list of segments.
struct Span {
  int64_t begin, end;

  int64_t size() const { return end - begin; }
};

template <class Real>
class Timeline {
 public:
  static constexpr int kLanes = 16;  // segments in a block, which is handled as one SIMD vector

  Buffer<Real> starts, ends;
  Buffer<int64_t> members;  // for each position, the segment's place in the list that it came from

  int64_t blocks() const { return ceil_div(size_, kLanes); }

  void reset(int64_t size) {
    size_ = size;
    const int64_t padded = blocks() * kLanes;
    starts.reserve(padded);
    ends.reserve(padded);
    members.reserve(padded);
    for (int64_t p = size; p < padded; ++p) starts[p] = ends[p] = 0, members[p] = 0;
  }

  // Lays out one group: segments[list[m]] for m in `group`, at the same positions.
  void place(Span group, const int64_t* list, const Real* segments) {
    const auto* sorted = sorter_.sort(group.size(), [&](int64_t i) {
      return typename Sorter<KeyOf<Real>>::Entry{ascending_key(segments[2 * list[group.begin + i]]),
                                                 group.begin + i};
    });
    for (int64_t p = group.begin; p < group.end; ++p) {
      members[p] = sorted[p - group.begin].value;
      starts[p] = segments[2 * list[members[p]]];
      ends[p] = segments[2 * list[members[p]] + 1];
    }
  }

  // Call once every group is placed.
  void link_blocks() {
    reaches_.reserve(blocks());
    for (int64_t block = 0; block < blocks(); ++block) {
      Real end = ends[block * kLanes];
#pragma omp simd reduction(max : end)
      for (int lane = 0; lane < kLanes; ++lane) end = greater(end, ends[block * kLanes + lane]);
      int64_t longer = block - 1;
      while (longer >= 0 && reaches_[longer].end <= end) longer = reaches_[longer].previous_longer;
      reaches_[block] = {end, longer};
    }
  }

  // Calls visit(block) for each block of `group` that may overlap the segment at `position`, its own first.
  template <class Visit>
  void for_each_neighbour_block(int64_t position, Span group, bool disjoint_too, Visit visit) const {
    const Real start = disjoint_too ? -INFINITY : starts[position],
               end = disjoint_too ? INFINITY : ends[position];
    const int64_t own = position / kLanes, first = group.begin / kLanes, last = (group.end - 1) / kLanes;
    int64_t block = own;
    do {
      visit(block++);
    } while (block <= last && starts[block * kLanes] < end);
    for (block = own - 1; block >= first;) {
      if (reaches_[block].end > start) {
        visit(block--);
      } else {
        block = reaches_[block].previous_longer;
      }
    }
  }

 private:
  // The link lets a search jump over the blocks between one long segment and its distant neighbours.
  struct Reach {
    Real end;
    int64_t previous_longer;
  };

  int64_t size_ = 0;
  Buffer<Reach> reaches_;
  Sorter<KeyOf<Real>> sorter_;
};

}  // namespace cbr::cpu
