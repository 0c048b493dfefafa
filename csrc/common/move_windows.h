// The end of a cascade step: each window moves by the offsets of its best class, and stays within its limits.
#pragma once

#include "common/tensor.h"

namespace cbr {

// In the order of MOVES in cbr_fast/ops/move_windows.py.
enum class Move { kUnits, kLengths, kParameterized };

struct MoveRule {
  Move move;
  double units_per_offset;  // for kUnits
  int64_t pairs;            // a row of outputs ends in this many pairs of offsets, after a logit for each
  bool rounded;
};

template <class Real>
struct WindowMover {
  const double *windows, *limits;
  const Real* outputs;
  int64_t count, columns;
  MoveRule rule;
  double* moved;

  WindowMover(const Tensor& windows, const Tensor& limits, const Tensor& outputs, const MoveRule& rule,
              const Tensor& moved)
      : windows(windows.as<double>()),
        limits(limits.as<double>()),
        outputs(outputs.as<Real>()),
        count(windows.rows),
        columns(outputs.columns),
        rule(rule),
        moved(moved.as<double>()) {}

  CBR_SHARED const Real* best_offsets(int64_t i) const {
    const Real* offsets = outputs + (i + 1) * columns - 2 * rule.pairs;
    const Real* logits = offsets - rule.pairs;
    int64_t best = 0;
    for (int64_t c = 1; c < rule.pairs; ++c) best = logits[c] > logits[best] ? c : best;
    return offsets + 2 * best;
  }

  CBR_SHARED void move(int64_t i) const {
    double start = windows[2 * i], end = windows[2 * i + 1];
    if (outputs) {
      const Real* offsets = best_offsets(i);
      const double length = end - start;
      if (rule.move == Move::kParameterized) {  // Eq. 2
        const double centre = (start + end) / 2 + offsets[0] * length;
        const double half = length * exp(double(offsets[1])) / 2;
        start = centre - half, end = centre + half;
      } else {  // Eq. 4
        const double units = rule.move == Move::kLengths ? length : rule.units_per_offset;
        start -= offsets[0] * units, end -= offsets[1] * units;
      }
    }
    if (rule.rounded) start = rint(start), end = rint(end);
    const double low = limits[2 * i], high = limits[2 * i + 1];
    start = greater(lesser(start, high - 1), low);
    moved[2 * i] = start;
    moved[2 * i + 1] = lesser(greater(end, start + 1), high);
  }
};

}  // namespace cbr
