// The inner loop of pooling, shared with the fused MLP step.
#pragma once

#include "common/regions.h"

namespace cbr::cpu {

template <class Real, int kCapacity>
class TermList {
 public:
  void add_region(const Segment& window, const Region& region, TableLayout layout, int64_t width,
                  int64_t column) {
    for_each_term<Real>(window, region, layout, width, column,
                        [&](int, const Term<Real>& term) { terms_[size_++] = term; });
  }

  // Adds `count` columns of every term to `sums`.
  template <class Count>
  void accumulate(const Real* table, Count count, Real* sums) const {
    for (int t = 0; t < size_; ++t) {
      const Real* plus = table + terms_[t].plus;
      const Real* minus = table + terms_[t].minus;
      const Real weight = terms_[t].weight;
#pragma omp simd
      for (int c = 0; c < int(count); ++c) sums[c] += weight * (plus[c] - minus[c]);
    }
  }

 private:
  Term<Real> terms_[kCapacity * kTermsPerRegion];
  int size_ = 0;
};

}  // namespace cbr::cpu
