// Matching of detections to truths for average precision and recall.
// Ties are broken by content (video, start, end), so the order of the rows never changes a figure.

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "common/tiou.h"

namespace cbr {
namespace {

constexpr int64_t kUnmatched = -1;
constexpr int64_t kIgnored = -2;
constexpr int64_t kNeverReached = std::numeric_limits<int64_t>::max();

struct Row {
  int64_t label, video;
  double score, start, end;
  int64_t index;  // in the caller's arrays
};
using Rows = std::vector<Row>;

struct Span {
  const Row *first, *last;
  const Row* begin() const { return first; }
  const Row* end() const { return last; }
  size_t size() const { return last - first; }
};

// A (thresholds, columns) table that the caller owns.
struct Table {
  int64_t* values;
  size_t columns;
  int64_t& at(size_t threshold, int64_t column) const { return values[threshold * columns + column]; }
};

// A group is one class in one video.
bool group_before(const Row& a, const Row& b) {
  return std::tie(a.label, a.video) < std::tie(b.label, b.video);
}

Span group_of(const Rows& rows, const Row& member) {
  const auto [first, last] = std::equal_range(rows.data(), rows.data() + rows.size(), member, group_before);
  return {first, last};
}

void sort_by_group_then_score(Rows& rows) {
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) {
    return std::tie(a.label, a.video, b.score, a.start, a.end, a.index) <
           std::tie(b.label, b.video, a.score, b.start, b.end, b.index);
  });
}

// Sorts both sides, and calls visit(detections, truths) for each group that has detections.
template <typename Visit>
void for_each_group(Rows& detections, Rows& truths, Visit visit) {
  sort_by_group_then_score(detections);
  sort_by_group_then_score(truths);
  for (size_t next = 0; next < detections.size();) {
    const Span group = group_of(detections, detections[next]);
    visit(group, group_of(truths, detections[next]));
    next += group.size();
  }
}

double activitynet_tiou(const Row& a, const Row& b) { return tiou(a.start, a.end, b.start, b.end); }

// The THUMOS-14 kit divides by the hull, which can round to the other side of a threshold.
double thumos_tiou(const Row& a, const Row& b) {
  const double overlap = std::min(a.end, b.end) - std::max(a.start, b.start);
  return overlap > 0 ? overlap / (std::max(a.end, b.end) - std::min(a.start, b.start)) : 0;
}

// At each threshold, the seekers in turn take the free candidate of highest overlap, if that `passes`.
template <typename Overlap, typename Passes, typename Record>
void match_greedily(Span seekers, Span candidates, const std::vector<double>& thresholds, Overlap overlap,
                    Passes passes, Record record) {
  if (seekers.size() == 0 || candidates.size() == 0) return;
  const double lowest = *std::min_element(thresholds.begin(), thresholds.end());
  std::vector<char> taken(candidates.size() * thresholds.size());
  std::vector<std::pair<double, size_t>> near;  // (negated overlap, candidate), so the best sorts first
  for (const Row& seeker : seekers) {
    near.clear();
    for (size_t c = 0; c < candidates.size(); ++c) {
      const double value = overlap(seeker, candidates.first[c]);
      if (passes(value, lowest)) near.emplace_back(-value, c);
    }
    std::sort(near.begin(), near.end());
    for (size_t t = 0; t < thresholds.size(); ++t) {
      for (const auto& [negated, c] : near) {
        if (!passes(-negated, thresholds[t])) break;
        if (std::exchange(taken[c * thresholds.size() + t], 1)) continue;
        record(t, seeker, candidates.first[c]);
        break;
      }
    }
  }
}

void match_activitynet(Rows& detections, Rows& truths, const std::vector<double>& thresholds, Table matches) {
  for_each_group(detections, truths, [&](Span found, Span wanted) {
    match_greedily(found, wanted, thresholds, activitynet_tiou, std::greater_equal<>(),
                   [&](size_t t, const Row& detection, const Row& truth) {
                     matches.at(t, detection.index) = truth.index;
                   });
  });
}

void match_thumos(Rows& detections, Rows& truths, Rows& ambiguous, const std::vector<double>& thresholds,
                  Table matches) {
  for (Rows* rows : {&detections, &truths, &ambiguous}) {
    for (Row& row : *rows) {
      if (row.end < row.start) std::swap(row.start, row.end);
    }
  }
  for (Row& row : ambiguous) row.label = 0;
  sort_by_group_then_score(ambiguous);
  for_each_group(detections, truths, [&](Span found, Span wanted) {
    const Span unclear = group_of(ambiguous, Row{0, found.first->video, 0, 0, 0, 0});
    for (const Row& detection : found) {
      const auto touches = [&](const Row& row) { return thumos_tiou(detection, row) > 0; };
      if (std::none_of(unclear.begin(), unclear.end(), touches)) continue;
      for (size_t t = 0; t < thresholds.size(); ++t) matches.at(t, detection.index) = kIgnored;
    }
    match_greedily(wanted, found, thresholds, thumos_tiou, std::greater<>(),
                   [&](size_t t, const Row& truth, const Row& detection) {
                     matches.at(t, detection.index) = truth.index;
                   });
  });
}

// `ranked` holds one class, best first.
double area_under_curve(Span ranked, Table matches, size_t threshold, int64_t truth_count, bool interpolate) {
  if (truth_count == 0) return std::numeric_limits<double>::quiet_NaN();
  std::vector<double> precision_at_hits;
  double counted = 0;
  for (const Row& detection : ranked) {
    const int64_t match = matches.at(threshold, detection.index);
    counted += match != kIgnored;
    if (match >= 0) precision_at_hits.push_back((precision_at_hits.size() + 1) / counted);
  }
  double sum = 0, envelope = 0;
  for (auto precision = precision_at_hits.rbegin(); precision != precision_at_hits.rend(); ++precision) {
    envelope = std::max(envelope, *precision);
    sum += interpolate ? envelope : *precision;
  }
  return sum / truth_count;
}

// Takes detections sorted by group, and leaves them sorted by class, then best first.
void score_classes(Rows& detections, const Rows& truths, Table matches, size_t threshold_count,
                   int64_t class_count, bool interpolate, double* average_precision) {
  std::vector<int64_t> truth_counts(class_count);
  for (const Row& truth : truths) ++truth_counts[truth.label];
  Row* first = detections.data();
  Row* const end = first + detections.size();
  for (int64_t label = 0; label < class_count; ++label) {
    Row* const last = std::partition_point(first, end, [&](const Row& row) { return row.label <= label; });
    std::stable_sort(first, last, [](const Row& a, const Row& b) { return a.score > b.score; });
    for (size_t t = 0; t < threshold_count; ++t) {
      average_precision[t * class_count + label] =
          area_under_curve({first, last}, matches, t, truth_counts[label], interpolate);
    }
    first = last;
  }
}

void rank_first_hits(Rows& detections, Rows& truths, const std::vector<double>& thresholds, Table ranks) {
  for_each_group(detections, truths, [&](Span found, Span wanted) {
    for (const Row& truth : wanted) {
      double best = -1;
      for (size_t rank = 0; rank < found.size(); ++rank) {
        const double value = activitynet_tiou(found.first[rank], truth);
        if (value <= best) continue;
        for (size_t t = 0; t < thresholds.size(); ++t) {
          if (best < thresholds[t] && thresholds[t] <= value) ranks.at(t, truth.index) = rank;
        }
        best = value;
      }
    }
  });
}

// The binding. Rows are copied while they are checked, so nothing below the GIL reads the caller's arrays.

namespace py = pybind11;
template <typename T>
using Array = py::array_t<T, py::array::c_style>;
using Columns = std::tuple<Array<int64_t>, Array<int64_t>, Array<double>, Array<double>>;

Rows read_rows(const std::string& name, const Columns& columns) {
  const auto& [videos, labels, segments, scores] = columns;
  const py::ssize_t count = videos.size();
  if (labels.size() != count || scores.size() != count || segments.ndim() != 2 ||
      segments.shape(0) != count || segments.shape(1) != 2) {
    throw std::invalid_argument(name + " need N videos, N labels, (N, 2) segments and N scores");
  }
  Rows rows(count);
  for (py::ssize_t i = 0; i < count; ++i) {
    const double* bounds = segments.data() + 2 * i;
    rows[i] = {labels.data()[i], videos.data()[i], scores.data()[i], bounds[0], bounds[1], i};
    if (!std::isfinite(rows[i].score) || !std::isfinite(rows[i].start) || !std::isfinite(rows[i].end)) {
      throw std::invalid_argument("row " + std::to_string(i) + " of the " + name + " is not finite");
    }
  }
  return rows;
}

void check_labels(const Rows& rows, int64_t class_count) {
  for (const Row& row : rows) {
    if (row.label < 0 || row.label >= class_count) {
      throw std::invalid_argument("label " + std::to_string(row.label) + " is not one of the " +
                                  std::to_string(class_count) + " classes");
    }
  }
}

std::vector<double> read_thresholds(const Array<double>& array) {
  std::vector<double> thresholds(array.data(), array.data() + array.size());
  const auto in_range = [](double value) { return 0 <= value && value <= 1; };
  if (thresholds.empty() || !std::all_of(thresholds.begin(), thresholds.end(), in_range)) {
    throw std::invalid_argument("need one or more tIoU thresholds, each from 0 to 1");
  }
  return thresholds;
}

std::pair<Array<int64_t>, Table> filled_table(size_t rows, size_t columns, int64_t value) {
  Array<int64_t> array({rows, columns});
  std::fill_n(array.mutable_data(), array.size(), value);
  return {array, Table{array.mutable_data(), columns}};
}

py::tuple match_detections(const Columns& detection_columns, const Columns& truth_columns,
                           const Columns& ambiguous_columns, const Array<double>& threshold_array,
                           size_t class_count, bool thumos) {
  Rows detections = read_rows("detections", detection_columns);
  Rows truths = read_rows("truths", truth_columns);
  Rows ambiguous = read_rows("ambiguous segments", ambiguous_columns);
  check_labels(detections, class_count);
  check_labels(truths, class_count);
  const std::vector<double> thresholds = read_thresholds(threshold_array);

  const auto [match_array, matches] = filled_table(thresholds.size(), detections.size(), kUnmatched);
  Array<double> average_precision({thresholds.size(), class_count});
  Array<int64_t> order(detections.size());
  double* const precision_values = average_precision.mutable_data();
  int64_t* const order_values = order.mutable_data();
  {
    py::gil_scoped_release release;
    if (thumos) {
      match_thumos(detections, truths, ambiguous, thresholds, matches);
    } else {
      match_activitynet(detections, truths, thresholds, matches);
    }
    score_classes(detections, truths, matches, thresholds.size(), class_count, !thumos, precision_values);
    std::transform(detections.begin(), detections.end(), order_values,
                   [](const Row& row) { return row.index; });
  }
  return py::make_tuple(average_precision, match_array, order);
}

Array<int64_t> first_hit_ranks(const Columns& detection_columns, const Columns& truth_columns,
                               const Array<double>& threshold_array) {
  Rows detections = read_rows("detections", detection_columns);
  Rows truths = read_rows("truths", truth_columns);
  const std::vector<double> thresholds = read_thresholds(threshold_array);
  const auto [rank_array, ranks] = filled_table(thresholds.size(), truths.size(), kNeverReached);
  {
    py::gil_scoped_release release;
    rank_first_hits(detections, truths, thresholds, ranks);
  }
  return rank_array;
}

}  // namespace

void bind_evaluation(py::module_& module) {
  module.attr("UNMATCHED") = kUnmatched;
  module.attr("IGNORED") = kIgnored;
  module.attr("NEVER_REACHED") = kNeverReached;
  module.def("match_detections", &match_detections, py::arg("detections"), py::arg("truths"),
             py::arg("ambiguous"), py::arg("thresholds"), py::arg("class_count"), py::arg("thumos"));
  module.def("first_hit_ranks", &first_hit_ranks, py::arg("detections"), py::arg("truths"),
             py::arg("thresholds"));
}

}  // namespace cbr
