#include "scheduler.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <mutex>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#define WITH_ASAN(...) __VA_ARGS__
#else
#define WITH_ASAN(...)
#endif

// This file is built without the thread sanitizer's checks, since its state is not the kernels'. It only
// tells the sanitizer which fibre runs and which events are ordered.
#ifdef CUDA_ON_HOST_TSAN
#include <sanitizer/tsan_interface.h>
#define WITH_TSAN(...) __VA_ARGS__
#else
#define WITH_TSAN(...)
#endif

namespace cuda_on_host {
namespace {

constexpr unsigned kMaxThreads = 1024;
constexpr size_t kStackBytes = 128 << 10;

struct Fibre {
  ucontext_t context;
  const void* stack = nullptr;
  size_t stack_bytes = kStackBytes;
  void* sanitizer_fibre = nullptr;
  bool finished = false;
};

// Threads that wait for each other. Values alternate between two slots, since a fast thread may reach the
// next meeting before a slow one has read the result of this one.
struct Meeting {
  unsigned arrived = 0, round = 0;
  std::array<uint64_t, 32> values[2] = {};
};

Fibre scheduler, fibres[kMaxThreads];
Meeting block_meeting, warp_meetings[kMaxThreads / 32];
const std::function<void()>* running_kernel;
unsigned current, unfinished;
bool progressed, descending;
[[maybe_unused]] char block_start, block_end;  // addresses that stand for events

[[noreturn]] void fail(const char* message) {
  std::fprintf(stderr, "CUDA on the host: %s\n", message);
  std::abort();
}

void switch_fibre(Fibre& from, Fibre& to) {
  WITH_ASAN(void* fake_stack; __sanitizer_start_switch_fiber(&fake_stack, to.stack, to.stack_bytes));
  WITH_TSAN(__tsan_switch_to_fiber(to.sanitizer_fibre, __tsan_switch_to_fiber_no_sync));
  swapcontext(&from.context, &to.context);
  WITH_ASAN(__sanitizer_finish_switch_fiber(fake_stack, &to.stack, &to.stack_bytes));
}

void end_round_if_complete(Meeting& meeting, unsigned expected) {
  if (meeting.arrived == 0 || meeting.arrived != expected) return;
  meeting.arrived = 0;
  ++meeting.round;
}

const std::array<uint64_t, 32>& wait(Meeting& meeting, unsigned expected,
                                     [[maybe_unused]] bool orders_memory) {
  const unsigned round = meeting.round;
  auto& values = meeting.values[round % 2];
  WITH_TSAN(if (orders_memory) __tsan_release(&values));
  ++meeting.arrived;
  end_round_if_complete(meeting, expected);
  progressed = true;
  while (meeting.round == round) switch_fibre(fibres[current], scheduler);
  progressed = true;
  WITH_TSAN(if (orders_memory) __tsan_acquire(&values));
  return values;
}

// A fibre lives for ever, and runs the kernel once for each block.
void fibre_main() {
  WITH_ASAN(__sanitizer_finish_switch_fiber(nullptr, &scheduler.stack, &scheduler.stack_bytes));
  for (;;) {
    WITH_TSAN(__tsan_acquire(&block_start));
    (*running_kernel)();
    WITH_TSAN(__tsan_release(&block_end));
    fibres[current].finished = progressed = true;
    end_round_if_complete(block_meeting, --unfinished);
    switch_fibre(fibres[current], scheduler);
  }
}

void create(Fibre& fibre) {
  void* stack = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack == MAP_FAILED) fail("no memory for a stack");
  fibre.stack = stack;
  getcontext(&fibre.context);
  fibre.context.uc_stack = {stack, 0, kStackBytes};
  makecontext(&fibre.context, fibre_main, 0);
  fibre.context.uc_stack = {};  // or the address sanitizer clears the whole stack's shadow at each switch
  WITH_TSAN(fibre.sanitizer_fibre = __tsan_create_fiber(0));
}

void run_block(unsigned threads) {
  for (unsigned t = 0; t < threads; ++t) {
    if (!fibres[t].stack) create(fibres[t]);
    fibres[t].finished = false;
  }
  WITH_TSAN(__tsan_release(&block_start));
  for (unfinished = threads; unfinished > 0;) {
    progressed = false;
    for (unsigned t = 0; t < threads; ++t) {
      current = descending ? threads - 1 - t : t;
      if (!fibres[current].finished) switch_fibre(scheduler, fibres[current]);
    }
    if (!progressed) fail("deadlock: threads diverged at a barrier or a warp operation");
  }
  WITH_TSAN(__tsan_acquire(&block_end));
}

}  // namespace

Dimensions thread_index() { return {current % block_size.x, current / block_size.x, 0}; }

int lane() { return int(current % 32); }

bool run_grid(Dimensions grid, Dimensions block, const std::function<void()>& kernel) {
  if (grid.y != 1 || grid.z != 1 || block.z != 1) fail("only 1-D grids of 1-D or 2-D blocks are supported");
  const unsigned threads = block.x * block.y;
  if (threads == 0 || threads > kMaxThreads || grid.x == 0 || grid.x > INT32_MAX) return false;

  static std::mutex one_launch_at_a_time;
  const std::lock_guard lock(one_launch_at_a_time);
  WITH_TSAN(scheduler.sanitizer_fibre = __tsan_get_current_fiber());
  grid_size = grid;
  block_size = block;
  running_kernel = &kernel;
  descending = !descending;
  for (unsigned b = 0; b < grid.x; ++b) {
    block_index = {descending ? grid.x - 1 - b : b, 0, 0};
    run_block(threads);
  }
  return true;
}

bool meet_block(bool flag) {
  uint64_t& any = block_meeting.values[block_meeting.round % 2][0];
  any = (block_meeting.arrived > 0 && any) || flag;
  return wait(block_meeting, unfinished, true)[0];
}

std::array<uint64_t, 32> meet_warp(unsigned mask, uint64_t value, bool orders_memory) {
  if (mask != ~0u) fail("only whole warps are supported");
  Meeting& meeting = warp_meetings[current / 32];
  meeting.values[meeting.round % 2][lane()] = value;
  return wait(meeting, 32, orders_memory);
}

}  // namespace cuda_on_host
