// Runs a CUDA grid on the CPU: one block at a time, each of its threads a fibre that runs until it has to
// wait for others. Launches alternate between ascending and descending order of blocks and threads, so code
// that relies on an order goes wrong.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

namespace cuda_on_host {

struct Dimensions {
  unsigned x, y, z;
  constexpr Dimensions(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

inline Dimensions block_index, block_size, grid_size;
Dimensions thread_index();
int lane();

// False if CUDA would refuse the sizes. Blocks that run `together` take turns from one meet_grid to the next.
bool run_grid(Dimensions grid, Dimensions block, bool together, const std::function<void()>& kernel);

void meet_grid();

// Waits for the block's other running threads, and returns whether any of them raised its flag.
bool meet_block(bool flag);

// These wait for all 32 lanes. As on a GPU, only the first, which is __syncwarp, orders memory.
void meet_warp();
uint64_t shuffle(unsigned mask, uint64_t value, int source_lane);

struct Votes {
  unsigned ballot;
  uint64_t greatest, sum;
};

Votes vote(unsigned mask, uint64_t value);

// A step is a warp operation, a barrier, or a basic block of a file that is built with trace-pc. Threads that
// meet go on from the latest one's step, and a launch starts when the one before has ended. All the blocks of
// a launch start together. A launch with no traced block, such as a sort, adds no steps. In the order of
// Counts in tests/support/native_build.py.
struct Counts {
  uint64_t launches, waits, chain, work;
  // One makes grids small, so that small tests go round the kernels' grid-stride loops.
  uint64_t multiprocessors = 1;
};

inline Counts counts;

}  // namespace cuda_on_host
