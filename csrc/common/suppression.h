// What a kept segment does to its neighbours in hard and soft NMS.
#pragma once

#include "common/half.h"
#include "common/tiou.h"

namespace cbr {

// In the order of DECAYS in cbr_fast/ops/suppression.py.
enum class Decay { kHard, kLinear, kGaussian };

// exp(x) for x <= 0. Unlike the C library's, it vectorises and gives the same bits on every device.
template <class Real>
CBR_SHARED Real exp_of_negative(Real argument) {
  constexpr double kRounder = 0x1.8p52, kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;
  constexpr int kDegree = sizeof(Real) == 8 ? 13 : 9;
  const double x = greater<double>(argument, -708);
  const double shifted = x * 1.4426950408889634 + kRounder;  // its low bits hold round(x / ln 2)
  const double halvings = shifted - kRounder;
  const double rest = sizeof(Real) == 8 ? (x - halvings * kLn2High) - halvings * kLn2Low
                                        : x - halvings * (kLn2High + kLn2Low);
  // Taylor's series times kDegree!, which makes the coefficients exact, two terms a step to cut latency.
  const double square = rest * rest;
  double series = rest + kDegree, coefficient = kDegree;
  CBR_UNROLL
  for (int k = kDegree - 1; k > 0; k -= 2) {
    series = series * square + (coefficient * k * rest + coefficient * k * (k - 1));
    coefficient *= k * (k - 1);
  }
  const auto power_of_two = bit_cast<double>((bit_cast<uint64_t>(shifted) + 1023) << 52);
  return Real(series * (1 / coefficient) * power_of_two);
}

template <class Real>
struct Suppression {
  Decay decay;
  Real threshold;
  Real threshold_per_length;  // raises the threshold with the kept segment's length
  bool inclusive;             // whether a tIoU equal to the threshold counts
  Real padding;               // see tiou()
  Real sigma;
  Real min_score;

  template <class To>
  Suppression<To> cast() const {
    return {decay, To(threshold), To(threshold_per_length), inclusive, To(padding), To(sigma), To(min_score)};
  }

  CBR_SHARED bool applies(Real overlap, Real kept_length) const {
    const Real limit = threshold + threshold_per_length * (kept_length + padding);
    return (overlap > limit) | (inclusive & (overlap == limit));
  }

  CBR_SHARED bool suppresses(Real kept_start, Real kept_end, Real start, Real end) const {
    return applies(tiou(kept_start, kept_end, start, end, padding), kept_end - kept_start);
  }

  // When true, a search may not stop at the segments that overlap the kept one.
  CBR_SHARED bool reaches_disjoint() const { return decay == Decay::kHard && applies(0, 0); }

  // The score of a segment that was picked or fell under min_score.
  static CBR_SHARED Real gone() { return -Real(INFINITY); }

  template <Decay kDecay>
  CBR_SHARED Real weight(Real overlap) const {
    if constexpr (kDecay == Decay::kGaussian) return exp_of_negative(-(overlap * overlap) / sigma);
    return kDecay == Decay::kLinear ? 1 - overlap : 0;
  }

  CBR_SHARED Real decayed(Real score, Real weight, Real overlap, Real kept_length) const {
    const Real result = applies(overlap, kept_length) ? score * weight : score;
    return lesser(result, score) >= min_score ? result : gone();  // decay raises a negative score
  }
};

template <class Body>
auto with_decay(Decay decay, Body body) {
  if (decay == Decay::kHard) return body(std::integral_constant<Decay, Decay::kHard>{});
  if (decay == Decay::kLinear) return body(std::integral_constant<Decay, Decay::kLinear>{});
  return body(std::integral_constant<Decay, Decay::kGaussian>{});
}

// The best segment of some set: the highest score, and of those the lowest index in the input.
template <class Real>
struct Leader {
  Real score;
  int64_t index;

  CBR_SHARED bool beats(const Leader& other) const {
    return (score > other.score) | ((score == other.score) & (index < other.index));
  }
};

}  // namespace cbr
