// A merge sort in which every key finds its own place, by binary searches of the runs that it is merged with.
#include "cuda/sort.cuh"
#include "cuda/together.cuh"

namespace cbr::cuda {
namespace {

constexpr int kWays = 4;     // runs that are merged at once
constexpr int kTile = 1024;  // a power of kWays, which a block sorts in shared memory

// Where the key at `position` goes when sorted runs of `run` keys, a power of two, are merged.
template <class Index>
__device__ __forceinline__ Index merged_place(const int64_t* keys, Index count, Index run, Index position) {
  const int64_t key = keys[position];
  const Index first = position & -(kWays * run), own = position & -run;
  Index low[kWays - 1], high[kWays - 1], place = first + position - own;
  int64_t limit[kWays - 1];  // the greatest key of that run that goes before this one
  bool is_open = false;
  CBR_UNROLL
  for (int way = 0; way < kWays - 1; ++way) {
    const bool is_later = first + way * run >= own;
    low[way] = lesser(first + (way + is_later) * run, count), high[way] = lesser(low[way] + run, count);
    limit[way] = key - (is_later & (key > INT64_MIN));
    place -= low[way];
    // Runs often lie wholly on one side, since groups come one after another and many keys are equal.
    const int64_t least = keys[lesser(low[way], count - 1)], greatest = keys[high[way] - 1];
    if (is_later ? least >= key : least > key) high[way] = low[way];
    if (greatest <= limit[way]) low[way] = high[way];
    is_open |= low[way] < high[way];
    --high[way];  // its last key is known not to go before
  }
  for (Index left = is_open ? run - 1 : 0; left > 0; left >>= 1) {
    CBR_UNROLL
    for (int way = 0; way < kWays - 1; ++way) {
      const Index middle = (low[way] + high[way]) >> 1;
      const bool goes_before = low[way] < high[way] && keys[middle] <= limit[way];
      low[way] = goes_before ? middle + 1 : low[way];
      high[way] = goes_before ? high[way] : middle;
    }
  }
  CBR_UNROLL
  for (int way = 0; way < kWays - 1; ++way) place += low[way];
  return place;
}

__device__ __forceinline__ void sort_tile(const Keys& given, int64_t first, int count, const Sorted& sorted) {
  __shared__ int64_t keys[kTile];
  __shared__ int origins[kTile];
  const int t = threadIdx.x;
  int64_t key = 0;
  if (t < count) {
    const int64_t i = given.through ? given.through[first + t] : first + t;
    key = given.reals ? sort_key(given.reals[i]) : given.integers[i];
  }
  int origin = t, place = t;
  for (int run = 1; run < count; run *= kWays) {
    if (t < count) keys[place] = key, origins[place] = origin;
    __syncthreads();
    if (t < count) key = keys[t], origin = origins[t], place = merged_place(keys, count, run, t);
    __syncthreads();
  }
  if (t < count) sorted.keys[first + place] = key, sorted.order[first + place] = first + origin;
}

// The two buffers swap after each pass.
__global__ void __launch_bounds__(kTile) merge_sort(Keys given, int64_t count, Sorted from, Sorted to) {
  for (int64_t first = int64_t{blockIdx.x} * kTile; first < count; first += int64_t{gridDim.x} * kTile) {
    sort_tile(given, first, int(lesser<int64_t>(kTile, count - first)), from);
  }
  for (int64_t run = kTile; run < count; run *= kWays) {
    sync_grid();
    for (int64_t position = first_element(); position < count; position += element_stride()) {
      const int64_t origin = from.order[position];
      const int64_t place = count <= INT32_MAX / (4 * kWays)  // 32 bits take half the instructions
                                ? merged_place(from.keys, int(count), int(run), int(position))
                                : merged_place(from.keys, count, run, position);
      to.keys[place] = from.keys[position], to.order[place] = origin;
    }
    const Sorted merged = to;
    to = from, from = merged;
  }
}

}  // namespace

Sorted sort(const Keys& keys, int64_t count, Scratch& scratch, int64_t* order) {
  const Sorted result{scratch.take<int64_t>(count), order ? order : scratch.take<int64_t>(count)};
  Scratch borrowed = scratch;
  Sorted first = result, second{borrowed.take<int64_t>(count), borrowed.take<int64_t>(count)};
  for (int64_t run = kTile; run < count; run *= kWays) std::swap(first, second);
  if (count > kTile) {
    launch_together(merge_sort, ceil_div(count, kTile), kTile, keys, count, first, second);
  } else {
    launch(merge_sort, count > 0, unsigned(ceil_div(count, kWarp) * kWarp), keys, count, first, second);
  }
  return result;
}

}  // namespace cbr::cuda
