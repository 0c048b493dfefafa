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

// False if CUDA would refuse the sizes.
bool run_grid(Dimensions grid, Dimensions block, const std::function<void()>& kernel);

// Waits for the block's other running threads, and returns whether any of them raised its flag.
bool meet_block(bool flag);

// Waits for all 32 lanes and returns their values. As on a GPU, only __syncwarp orders memory.
std::array<uint64_t, 32> meet_warp(unsigned mask, uint64_t value, bool orders_memory);

}  // namespace cuda_on_host
