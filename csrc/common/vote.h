// Segment voting: a kept segment moves to the weighted mean of the segments that overlap it enough.
#pragma once

#include "common/tiou.h"

namespace cbr {

// The weight with which a segment votes on the bounds of a kept one.
template <class Real>
CBR_SHARED Real vote_weight(Real overlap, Real score, Real threshold, bool weigh_by_tiou) {
  return overlap >= threshold ? score * (weigh_by_tiou ? overlap : Real(1)) : Real(0);
}

struct Tally {
  double weight, starts, ends;

  CBR_SHARED void operator+=(const Tally& other) {
    weight += other.weight;
    starts += other.starts;
    ends += other.ends;
  }

  // A segment that nothing votes for stays where it is.
  template <class Real>
  CBR_SHARED void write(const Real* kept, Real* voted) const {
    voted[0] = weight > 0 ? Real(starts / weight) : kept[0];
    voted[1] = weight > 0 ? Real(ends / weight) : kept[1];
  }
};

}  // namespace cbr
