// Multi-scale sliding windows, ordered by video, then start, then length. Each window works out its own place
// in that order, so nothing is sorted.
#pragma once

#include "common/tensor.h"

namespace cbr {

// The windows of one scale in one video: a row of the table that cbr_fast/ops/sliding_windows.py makes.
struct WindowRun {
  double before;  // the number of windows in all earlier runs
  double count;
  double first;  // the first window starts at first * stride
  double length, stride;
  double video_end;
  double origin;  // is subtracted from every bound

  // How many of these windows start before `start`, or with `inclusive` also at it.
  CBR_SHARED double starting_before(double start, bool inclusive) const {
    double steps = ceil(start / stride);
    steps += double(steps * stride < start) - double((steps - 1) * stride >= start);  // undoes rounding
    return clamp(steps + double(inclusive & (steps * stride == start)) - first, 0.0, count);
  }
};

struct SlidingWindows {
  const WindowRun* runs;
  int64_t run_count, scales, count;
  double reach;
  double *windows, *limits;
  int64_t* videos;

  SlidingWindows(const Tensor& runs, int64_t scales, double reach, const Tensor& windows,
                 const Tensor& videos, const Tensor& limits)
      : runs(reinterpret_cast<const WindowRun*>(runs.as<double>())),
        run_count(runs.rows),
        scales(scales),
        count(windows.rows),
        reach(reach),
        windows(windows.as<double>()),
        limits(limits.as<double>()),
        videos(videos.as<int64_t>()) {}

  CBR_SHARED void write(int64_t item) const {
    const int64_t own = last_at_most(run_count, double(item), [&](int64_t r) { return runs[r].before; });
    const WindowRun run = runs[own];
    const double start = (run.first + (double(item) - run.before)) * run.stride;
    const double end = lesser(start + run.length, run.video_end);
    const int64_t video = own / scales;
    double earlier = runs[video * scales].before;
    for (int64_t r = video * scales; r < (video + 1) * scales; ++r) {
      earlier += runs[r].starting_before(start, r < own);
    }
    if (!(earlier >= 0 && earlier < double(count))) return;
    const auto place = int64_t(earlier);
    windows[2 * place] = start - run.origin;
    windows[2 * place + 1] = end - run.origin;
    limits[2 * place] = greater(floor(start) - reach, 0.0) - run.origin;
    limits[2 * place + 1] = lesser(ceil(end) + reach, run.video_end) - run.origin;
    videos[place] = video;
  }
};

}  // namespace cbr
