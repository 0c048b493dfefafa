// From a window to the rows of the prefix table that give the mean of each of its regions.
#pragma once

#include "common/packed.h"
#include "common/prefix_table.h"

namespace cbr {

// A point `fraction` of the way from a window's start to its end, moved by `shift` units.
struct Anchor {
  double fraction, shift;

  CBR_SHARED double locate(const Segment& window) const {
    if (fraction == 0) return window.start + shift;
    if (fraction == 1) return window.end + shift;  // exact, and right for an infinite window too
    return window.start + fraction * (window.end - window.start) + shift;
  }
};

struct Region {
  Anchor start, end;
};

// Regions travel in the kernel's arguments, which spares a copy to the device and its synchronisation.
constexpr int kMaxRegions = 32;

struct Regions {
  Region items[kMaxRegions];
  int count;
};

// Rows [begin, end) of the packed features, which all have the same weight in a mean.
struct Run {
  int64_t begin, end;
  double weight;
};

// A region as a partly covered first row, whole rows, and a partly covered last row. Any may be empty.
struct Cover {
  Run runs[3];
  bool valid;
};

CBR_SHARED Cover cover(const Segment& window, const Region& region) {
  const auto rows = double(window.video_rows);
  const double start = clamp(region.start.locate(window), 0.0, rows);
  const double end = clamp(region.end.locate(window), 0.0, rows);
  Cover result{};
  result.valid = window.valid && !is_nan(start) && !is_nan(end);
  if (!result.valid || end <= start) return result;

  const double whole_start = ceil(start), whole_end = floor(end), length = end - start;
  const int64_t first = window.first_row + int64_t(whole_start), last = window.first_row + int64_t(whole_end);
  if (first > last) {
    result.runs[0] = {last, first, 1};
    return result;
  }
  if (start < whole_start) result.runs[0] = {first - 1, first, (whole_start - start) / length};
  if (first < last) result.runs[1] = {first, last, 1 / length};
  if (whole_end < end) result.runs[2] = {last, last + 1, (end - whole_end) / length};
  return result;
}

// weight * (table[plus] - table[minus]), with both rows given as element offsets.
template <class Real>
struct Term {
  int64_t plus, minus;
  Real weight;
};

constexpr int kTermsPerRegion = 5;

// Calls visit(slot, term) for each term of a region's mean. Slots are constants below kTermsPerRegion, so a
// GPU thread can hold its terms in registers. `column` is where the region's part of a table row starts.
template <class Real, class Visit>
CBR_SHARED void for_each_term(const Segment& window, const Region& region, TableLayout layout, int64_t width,
                              int64_t column, Visit visit) {
  const int64_t zero = layout.zero_row();
  const auto emit = [&](int slot, int64_t plus, int64_t minus, double weight) {
    visit(slot, Term<Real>{plus * width + column, minus * width + column, Real(weight)});
  };
  const Cover covered = cover(window, region);
  if (!covered.valid) return emit(0, zero, zero, NAN);

  CBR_UNROLL
  for (int part = 0; part < 3; ++part) {
    const Run run = covered.runs[part];
    const bool restarts = run.begin % kBlockRows == 0 || run.begin == window.first_row;
    if (run.begin < run.end) emit(part, run.end - 1, restarts ? zero : run.begin - 1, run.weight);
  }
  const Run whole = covered.runs[1];
  const int64_t first_block = whole.begin / kBlockRows, last_block = (whole.end - 1) / kBlockRows;
  if (first_block < last_block) {
    const bool has_past = window.first_row < first_block * kBlockRows;
    const int64_t plus = layout.high_row(last_block), minus = layout.high_row(first_block);
    emit(3, plus, has_past ? minus : zero, whole.weight);
    emit(4, plus + 1, has_past ? minus + 1 : zero, whole.weight);
  }
}

constexpr int kChangesPerRegion = 6;

// Each run of rows changes the features' gradient twice, at its ends, and a running sum of the changes gives
// the rest. Calls visit(slot, row, weight) for each change, with slots below kChangesPerRegion.
template <class Visit>
CBR_SHARED void for_each_change(const Segment& window, const Region& region, Visit visit) {
  const Cover covered = cover(window, region);
  CBR_UNROLL
  for (int part = 0; part < 3; ++part) {
    const Run run = covered.runs[part];
    if (run.begin == run.end) continue;
    visit(2 * part, run.begin, run.weight);
    if (run.end < window.first_row + window.video_rows) visit(2 * part + 1, run.end, -run.weight);
  }
}

// The parts of an MLP stage that follow the pooling of its projected rows.
template <class Real>
struct Perceptron {
  const Real* bias;           // (hidden,)
  const Real* length_weight;  // (hidden,), times the logarithm of the window's length; may be null
  const Real* head_weight;    // (outputs, hidden); when null, the hidden layer is the output
  const Real* head_bias;
  int64_t hidden, outputs;

  Perceptron(const Tensor& bias, const Tensor& length_weight, const Tensor& head_weight,
             const Tensor& head_bias)
      : bias(bias.as<Real>()),
        length_weight(length_weight.as<Real>()),
        head_weight(head_weight.as<Real>()),
        head_bias(head_bias.as<Real>()),
        hidden(bias.rows),
        outputs(head_weight.rows) {}

  // Windows shorter than a unit count as one unit long.
  static CBR_SHARED Real log_length(const Segment& window) {
    return log(Real(greater(window.end - window.start, 1.0)));
  }

  // Keeps NaN, as torch.relu does.
  static CBR_SHARED Real relu(Real value) { return value < 0 ? Real(0) : value; }
};

// A GPU warp gives each output of a fused head to one lane.
constexpr int kMaxFusedOutputs = 32;

}  // namespace cbr
