// What a kept segment does to its neighbours in hard and soft NMS.
#pragma once

#include <cfloat>
#include <limits>

#include "common/half.h"
#include "common/tiou.h"

namespace cbr {

// In the order of DECAYS in cbr_fast/ops/suppression.py.
enum class Decay { kHard, kLinear, kGaussian };

template <class Real>
using KeyOf = std::conditional_t<sizeof(Real) == 8, uint64_t, uint32_t>;

// An unsigned integer that sorts as the value does.
template <class Real>
CBR_SHARED KeyOf<Real> ascending_key(Real value) {
  constexpr KeyOf<Real> kSign = KeyOf<Real>{1} << (8 * sizeof(Real) - 1);
  const auto bits = bit_cast<KeyOf<Real>>(value + Real(0));  // the addition turns -0 into 0
  return bits ^ (kSign | -KeyOf<Real>(bits >= kSign));       // flips every bit of a negative value
}

// Which segments and scores NMS and voting refuse.
struct ValueRule {
  bool allow_reversed, allow_infinite_scores;

  // Within the limit, no length or union overflows.
  template <class Real>
  CBR_SHARED bool refuses_segment(Real start, Real end) const {
    constexpr Real kLimit = Real(sizeof(Real) == 8 ? DBL_MAX : FLT_MAX) / 8;
    return !(fabs(start) <= kLimit) | !(fabs(end) <= kLimit) | (!allow_reversed & (end < start));
  }

  template <class Real>
  CBR_SHARED bool refuses_score(Real score) const {
    return is_nan(score) | (!allow_infinite_scores & (fabs(score) == Real(INFINITY)));
  }
};

struct KeepLimits {
  int64_t total, per_video;

  int64_t of_a_group() const { return lesser(total, per_video); }
};

// exp(x) for x <= 0. Unlike the C library's, these vectorise and give the same bits on every device.
CBR_SHARED double exp_of_negative(double argument) {
  constexpr double kRounder = 0x1.8p52, kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;
  constexpr int kDegree = 13;
  const double x = greater<double>(argument, -708);
  const double shifted = x * 1.4426950408889634 + kRounder;  // its low bits hold round(x / ln 2)
  const double halvings = shifted - kRounder;
  const double rest = (x - halvings * kLn2High) - halvings * kLn2Low;
  // Taylor's series times kDegree!, which makes the coefficients exact, two terms a step to cut latency.
  const double square = rest * rest;
  double series = rest + kDegree, coefficient = kDegree;
  CBR_UNROLL
  for (int k = kDegree - 1; k > 0; k -= 2) {
    series = series * square + (coefficient * k * rest + coefficient * k * (k - 1));
    coefficient *= k * (k - 1);
  }
  const auto power_of_two = bit_cast<double>((bit_cast<uint64_t>(shifted) + 1023) << 52);
  return x == 0 ? 1 : series * (1 / coefficient) * power_of_two;  // the product is a rounding under 1
}

// Most GPUs are slow in float64, so this one does without. The argument is split into a coarse part, for
// which the series' first three terms are exact, and a fine one. That leaves little but the last rounding.
CBR_SHARED float exp_of_negative(float argument) {
  constexpr float kRounder = 0x1.8p23f, kCoarsener = 0x1.8p16f, kLn2High = 0x1.62e4p-1f,
                  kLn2Low = 0x1.7f7d1cp-20f;
  const float x = greater<float>(argument, -110);
  const float shifted = x * 1.44269504f + kRounder, halvings = shifted - kRounder;
  const float reduced = x - halvings * kLn2High, coarse = (reduced + kCoarsener) - kCoarsener;
  const float fine = (reduced - coarse) - halvings * kLn2Low;
  const float rest = coarse + fine, square = rest * rest;
  const float last_terms = (1.f / 120 + rest * (1.f / 720)) + square * (1.f / 5040 + rest * (1.f / 40320));
  const float from_cube = square * rest * ((1.f / 6 + rest * (1.f / 24)) + square * last_terms);
  const float exact = (1 + coarse) + 0.5f * coarse * coarse;
  const float series = exact + ((fine + fine * (coarse + 0.5f * fine)) + from_cube);
  // The power of two comes in two factors, since it may be too small for one.
  return series * bit_cast<float>((bit_cast<uint32_t>(shifted) + 127 + 64) << 23) * 0x1p-64f;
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
    const To positive_sigma = greater(To(sigma), std::numeric_limits<To>::min());  // or 0 / 0 would be NaN
    return {decay,          To(threshold), To(threshold_per_length), inclusive, To(padding),
            positive_sigma, To(min_score)};
  }

  CBR_SHARED bool applies(Real overlap, Real kept_length) const {
    const Real limit = threshold + threshold_per_length * (greater(kept_length, Real(0)) + padding);
    return (overlap > limit) | (inclusive & (overlap == limit));
  }

  CBR_SHARED bool suppresses(Real kept_start, Real kept_end, Real start, Real end) const {
    return applies(tiou(kept_start, kept_end, start, end, padding), kept_end - kept_start);
  }

  // When true, a search may not stop at the segments that overlap the kept one.
  CBR_SHARED bool reaches_disjoint() const {
    return decay == Decay::kHard && (applies(0, 0) || threshold_per_length < 0);
  }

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
template <class Real, class Index = int64_t>
struct Leader {
  Real score;
  Index index;

  CBR_SHARED bool beats(const Leader& other) const {
    return (score > other.score) | ((score == other.score) & (index < other.index));
  }
};

}  // namespace cbr
