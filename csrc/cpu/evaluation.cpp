// Matching of detections to truths for average precision and recall.
// Ties are broken by content (video, start, end), so the order of the rows never changes a figure.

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

#include "cpu/kernels.h"

namespace cbr::cpu {
namespace {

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

// Finds the rows that may overlap a segment, so that a long video does not cost detections times truths.
class Neighbours {
 public:
  // A threshold of 0 is reached without any overlap, and a few rows are quicker to try than to sort.
  Neighbours(Span rows, bool needs_overlap) : rows_(rows) {
    if (!needs_overlap || rows.size() <= 256) return;
    for (const Row& row : rows) by_start_.push_back({row.start, row.end, size_t(&row - rows.first)});
    std::sort(by_start_.begin(), by_start_.end(), [](auto& a, auto& b) { return a.start < b.start; });
    for (size_t i = 1; i < rows.size(); ++i) {
      by_start_[i].reach = std::max(by_start_[i].reach, by_start_[i - 1].reach);
    }
  }

  // Calls visit(place in the span), in no particular order.
  template <typename Visit>
  void visit(const Row& segment, Visit visit) const {
    if (by_start_.empty()) {
      for (size_t i = 0; i < rows_.size(); ++i) visit(i);
      return;
    }
    const auto is_over = [&](const Entry& entry) { return entry.reach <= segment.start; };
    auto entry = std::partition_point(by_start_.begin(), by_start_.end(), is_over);
    for (; entry != by_start_.end() && entry->start < segment.end; ++entry) visit(entry->place);
  }

 private:
  struct Entry {
    double start, reach;  // the latest end of this row and all before it
    size_t place;
  };
  Span rows_;
  std::vector<Entry> by_start_;
};

// At each threshold, the seekers in turn take the free candidate of highest overlap, if that `passes`.
template <typename Overlap, typename Passes, typename Record>
void match_greedily(Span seekers, Span candidates, const std::vector<double>& thresholds, Overlap overlap,
                    Passes passes, Record record) {
  if (seekers.size() == 0 || candidates.size() == 0) return;
  const double lowest = *std::min_element(thresholds.begin(), thresholds.end());
  std::vector<char> taken(candidates.size() * thresholds.size());
  std::vector<std::pair<double, size_t>> near;  // (negated overlap, candidate), so the best sorts first
  const Neighbours neighbours(candidates, !passes(0.0, lowest));
  for (const Row& seeker : seekers) {
    near.clear();
    neighbours.visit(seeker, [&](size_t c) {
      const double value = overlap(seeker, candidates.first[c]);
      if (passes(value, lowest)) near.emplace_back(-value, c);
    });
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
  const double lowest = *std::min_element(thresholds.begin(), thresholds.end());
  for_each_group(detections, truths, [&](Span found, Span wanted) {
    const Neighbours neighbours(found, lowest > 0);
    for (const Row& truth : wanted) {
      neighbours.visit(truth, [&](size_t rank) {
        const double value = activitynet_tiou(found.first[rank], truth);
        if (value < lowest) return;
        for (size_t t = 0; t < thresholds.size(); ++t) {
          int64_t& first = ranks.at(t, truth.index);
          if (thresholds[t] <= value) first = std::min<int64_t>(first, rank);
        }
      });
    }
  });
}

// Rows are copied while they are checked, so another thread that changes the arrays can do no harm.
Rows read_rows(const std::string& name, const Columns& columns) {
  const int64_t count = columns.videos.rows;
  if (columns.labels.rows != count || columns.scores.rows != count || columns.segments.rows != count ||
      columns.segments.columns != 2) {
    throw std::invalid_argument(name + " need N videos, N labels, (N, 2) segments and N scores");
  }
  const int64_t *labels = columns.labels.as<int64_t>(), *videos = columns.videos.as<int64_t>();
  const double *scores = columns.scores.as<double>(), *bounds = columns.segments.as<double>();
  Rows rows(count);
  for (int64_t i = 0; i < count; ++i) {
    rows[i] = {labels[i], videos[i], scores[i], bounds[2 * i], bounds[2 * i + 1], i};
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

std::vector<double> read_thresholds(const Tensor& given) {
  std::vector<double> thresholds(given.as<double>(), given.as<double>() + given.rows);
  const auto in_range = [](double value) { return 0 <= value && value <= 1; };
  if (thresholds.empty() || !std::all_of(thresholds.begin(), thresholds.end(), in_range)) {
    throw std::invalid_argument("need one or more tIoU thresholds, each from 0 to 1");
  }
  return thresholds;
}

Table filled_table(const Tensor& output, int64_t value) {
  std::fill_n(output.as<int64_t>(), output.rows * output.columns, value);
  return {output.as<int64_t>(), size_t(output.columns)};
}

}  // namespace

void match_detections(const Columns& detections, const Columns& truths, const Columns& ambiguous,
                      const Tensor& thresholds, bool thumos, const Tensor& average_precision,
                      const Tensor& matches, const Tensor& order) {
  Rows found = read_rows("detections", detections), wanted = read_rows("truths", truths);
  Rows unclear = read_rows("ambiguous segments", ambiguous);
  const int64_t class_count = average_precision.columns;
  check_labels(found, class_count);
  check_labels(wanted, class_count);
  const std::vector<double> levels = read_thresholds(thresholds);
  const Table table = filled_table(matches, kUnmatched);
  if (thumos) {
    match_thumos(found, wanted, unclear, levels, table);
  } else {
    match_activitynet(found, wanted, levels, table);
  }
  score_classes(found, wanted, table, levels.size(), class_count, !thumos, average_precision.as<double>());
  std::transform(found.begin(), found.end(), order.as<int64_t>(), [](const Row& row) { return row.index; });
}

void first_hit_ranks(const Columns& detections, const Columns& truths, const Tensor& thresholds,
                     const Tensor& ranks) {
  Rows found = read_rows("detections", detections), wanted = read_rows("truths", truths);
  rank_first_hits(found, wanted, read_thresholds(thresholds), filled_table(ranks, kNeverReached));
}

}  // namespace cbr::cpu
