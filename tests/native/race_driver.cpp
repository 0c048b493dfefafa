// Runs every CUDA kernel on the host, for the thread sanitizer to watch. With an argument, it runs a kernel
// that lacks a barrier instead, to show that the sanitizer sees such races.
#include <algorithm>
#include <cstdio>
#include <deque>
#include <vector>

#include "cuda/grouping.cuh"

namespace {

using namespace cbr;

constexpr int64_t kRows = 150, kWidth = 8, kSegments = 140;

// A tensor whose values live until the program ends.
template <class T>
Tensor tensor(std::vector<T> values, int64_t columns = 1) {
  static std::deque<std::vector<T>> storage;
  auto& stored = storage.emplace_back(std::move(values));
  return {stored.data(), dtype_of<T>(), int64_t(stored.size()) / columns, columns};
}

template <class T = float>
Tensor filled(int64_t rows, int64_t columns, T value = 0) {
  return tensor(std::vector<T>(rows * columns, value), columns);
}

// A chain of overlapping segments in order of their starts, which takes NMS through all its phases.
Tensor chain(int count = kSegments) {
  std::vector<float> bounds;
  for (int i = 0; i < count; ++i) bounds.insert(bounds.end(), {0.4f * i, 0.4f * i + 1.5f + i % 3 * 20});
  return tensor(bounds, 2);
}

Tensor integers(int64_t rows, int64_t columns = 1) { return filled<int64_t>(rows, columns); }

Tensor bytes(int64_t count) { return filled<uint8_t>(count, 1); }

void run_pooling() {
  const Tensor features = filled(kRows, kWidth, 1.f), segments = chain();
  const Tensor videos = filled<int64_t>(kSegments, 1, 1), offsets = tensor<int64_t>({0, 45, kRows});
  const int64_t table_rows = TableLayout{kRows}.zero_row() + 1;
  const Tensor table = filled(table_rows, kWidth), pooled = filled(kSegments, 2 * kWidth, 1.f);
  const Regions regions{{{{0, -2}, {0, 0}}, {{0, 0}, {1, 0}}}, 2};
  cuda::prefix_sums(features, offsets, table);
  cuda::region_pool(table, kRows, segments, regions, videos, offsets, pooled);

  cuda::region_pool_backward(pooled, segments, regions, videos, offsets, filled(kRows, kWidth),
                             bytes(cuda::spreading_scratch_bytes(2 * kSegments, kRows, 4 * kWidth)));

  const Tensor bias = filled(kWidth / 2, 1);
  Tensor twice = filled(2 * kSegments, 2, 1.f);  // more windows than warps, so that each reuses its list
  std::copy_n(segments.as<float>(), 2 * kSegments, twice.as<float>());
  cuda::pooled_mlp(table, kRows, twice, regions, {}, {}, bias, bias, filled(3, kWidth / 2), filled(3, 1),
                   filled(twice.rows, 3));
  cuda::roi_align(features, segments, {2, 0, true}, videos, offsets, pooled);
  cuda::roi_align_backward(pooled, segments, {2, 0, true}, videos, offsets, filled(kRows, kWidth));
  cuda::segment_max(features, segments, videos, offsets, filled(kSegments, kWidth),
                    filled<int64_t>(kSegments, kWidth));
}

void run_matching() {
  const Tensor segments = chain();
  cuda::pairwise_tiou(segments, segments, filled(kSegments, kSegments));
  cuda::match(segments, segments, {}, {}, filled(kSegments, 1), integers(kSegments));
  cuda::segment_vote(segments, chain(600), filled(600, 1, 0.5f), {}, 0.5, true, filled(kSegments, 2),
                     bytes(cuda::suppression_scratch_bytes(0)));
}

// One group takes several warps and several stretches, and the others are small.
void run_suppression() {
  constexpr int kCount = 1200, kInSmallGroups = 100;
  const Tensor segments = chain(kCount), scores = filled(kCount, 1, 0.5f), groups = integers(kCount);
  for (int i = 0; i < kInSmallGroups; ++i) groups.as<int64_t>()[i] = 1 + i;
  const Tensor videos = integers(kCount), kept = integers(kCount);
  const Tensor scratch = bytes(cuda::suppression_scratch_bytes(kCount));
  const Suppression<double> hard{Decay::kHard, 0.05, 0, false, 0, 1, 0};
  const Suppression<double> soft{Decay::kGaussian, 0, 0, false, 0, 0.5, 0.001};
  cuda::nms(segments, scores, groups, videos, {}, hard, {kCount, 20}, kept, scratch);
  cuda::soft_nms(segments, scores, groups, videos, {}, soft, {kCount, 20}, false, kept, filled(kCount, 1),
                 scratch);
}

void run_detector_steps() {
  const Tensor column_values = filled(kWidth, 1, 1.f);
  cuda::standardise(filled(kRows, kWidth, 1.f), tensor<int64_t>({0, 45, kRows}), tensor<int64_t>({0, 23, 76}),
                    2, column_values, column_values, 6, filled(76, kWidth));
  const Tensor runs = tensor<double>({0, 100, 0, 2, 1, 101, 0, 100, 40, 0, 4, 2.5, 101, 0}, 7);
  const Tensor windows = filled<double>(kSegments, 2), limits = filled<double>(kSegments, 2);
  cuda::sliding_windows(runs, 2, 4, windows, filled<int64_t>(kSegments, 1), limits);
  cuda::move_windows(windows, limits, filled(kSegments, 6, 0.5f), {Move::kLengths, 1, 2, false},
                     filled<double>(kSegments, 2));
}

__global__ void read_without_barrier(float* values) {
  __shared__ float shared[64];
  shared[threadIdx.x] = values[threadIdx.x];
  values[threadIdx.x] = shared[63 - threadIdx.x];
}

}  // namespace

int main(int argument_count, char**) {
  if (argument_count > 1) {
    cuda::launch(read_without_barrier, 1, 64, filled(64, 1).as<float>());
  } else {
    run_pooling();
    run_matching();
    run_suppression();
    run_detector_steps();
  }
  std::puts("finished");
}
