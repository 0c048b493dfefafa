#include "scheduler.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <vector>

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

// Threads that wait for each other. Rounds alternate between two slots, since a fast thread may reach the
// next meeting before a slow one has read the result of this one.
struct Meeting {
  struct Slot {
    std::array<uint64_t, 32> values;
    Votes votes;
    uint64_t latest_clock;
  };

  unsigned arrived = 0, round = 0;
  Slot slots[2] = {};
};

struct Fibre {
  ucontext_t context;
  void* resume_point[5];
  bool started = false;
  const Meeting* meeting = nullptr;  // where it waits, until the end of `round`
  unsigned round = 0;
  const void* stack = nullptr;
  size_t stack_bytes = kStackBytes;
  void* sanitizer_fibre = nullptr;
  bool finished = false;
  bool meets_grid = false;
};

Fibre scheduler;
std::deque<std::vector<Fibre>> fibres_by_block;  // blocks that need not run together all use the first
Fibre* fibres;                                   // of the running block
Meeting block_meeting, warp_meetings[kMaxThreads / 32];
const std::function<void()>* running_kernel;
unsigned current, unfinished;
bool descending, runs_together, has_traced;
uint64_t launch_clock;
uint64_t clock_of_current;  // the steps that had to come before the running thread's next one
[[maybe_unused]] char block_start, block_end;  // addresses that stand for events

[[noreturn]] void fail(const char* message) {
  std::fprintf(stderr, "CUDA on the host: %s\n", message);
  std::abort();
}

#if defined(__SANITIZE_ADDRESS__) || defined(CUDA_ON_HOST_TSAN) || !defined(__x86_64__)
void switch_fibre(Fibre& from, Fibre& to) {
  WITH_ASAN(void* fake_stack; __sanitizer_start_switch_fiber(&fake_stack, to.stack, to.stack_bytes));
  WITH_TSAN(__tsan_switch_to_fiber(to.sanitizer_fibre, __tsan_switch_to_fiber_no_sync));
  swapcontext(&from.context, &to.context);
  WITH_ASAN(__sanitizer_finish_switch_fiber(fake_stack, &to.stack, &to.stack_bytes));
}
#else
__attribute__((noinline)) void resume(Fibre& fibre) {
  if (fibre.started) __builtin_longjmp(fibre.resume_point, 1);
  setcontext(&fibre.context);
}

// Unlike swapcontext, this makes no system call.
__attribute__((noinline)) void switch_fibre(Fibre& from, Fibre& to) {
  from.started = true;
  if (__builtin_setjmp(from.resume_point) == 0) resume(to);
}
#endif

void count_step() { ++clock_of_current, ++counts.work; }

void end_round_if_complete(Meeting& meeting, unsigned expected) {
  if (meeting.arrived == 0 || meeting.arrived != expected) return;
  meeting.arrived = 0;
  ++meeting.round;
}

const Meeting::Slot& wait(Meeting& meeting, unsigned expected, uint64_t value,
                          [[maybe_unused]] bool orders_memory) {
  Fibre& fibre = fibres[current];
  fibre.meeting = &meeting, fibre.round = meeting.round;
  Meeting::Slot& slot = meeting.slots[meeting.round % 2];
  if (meeting.arrived == 0) slot.votes = {}, slot.latest_clock = 0;
  count_step();
  slot.values[lane()] = value;
  slot.votes.ballot |= unsigned(value != 0) << lane();
  slot.votes.greatest = std::max(slot.votes.greatest, value);
  slot.votes.sum += value;
  slot.latest_clock = std::max(slot.latest_clock, clock_of_current);
  WITH_TSAN(if (orders_memory) __tsan_release(&slot));
  ++meeting.arrived;
  end_round_if_complete(meeting, expected);
  switch_fibre(fibre, scheduler);
  WITH_TSAN(if (orders_memory) __tsan_acquire(&slot));
  fibre.meeting = nullptr;
  clock_of_current = slot.latest_clock;
  return slot;
}

const Meeting::Slot& wait_for_warp(unsigned mask, uint64_t value, bool orders_memory) {
  if (mask != ~0u) fail("only whole warps are supported");
  return wait(warp_meetings[current / 32], 32, value, orders_memory);
}

void begin_turn() {
  WITH_TSAN(__tsan_acquire(&block_start));
  clock_of_current = launch_clock;
}

void end_turn(bool meets_grid) {
  counts.chain = std::max(counts.chain, clock_of_current);
  WITH_TSAN(__tsan_release(&block_end));
  fibres[current].finished = true, fibres[current].meets_grid = meets_grid;
  end_round_if_complete(block_meeting, --unfinished);
  switch_fibre(fibres[current], scheduler);
}

// A fibre lives for ever, and runs the kernel once for each block.
void fibre_main() {
  WITH_ASAN(__sanitizer_finish_switch_fiber(nullptr, &scheduler.stack, &scheduler.stack_bytes));
  for (;;) {
    begin_turn();
    (*running_kernel)();
    end_turn(false);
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

// Runs a warp as far ahead of the others as it can go. False if it could not move.
bool run_warp(unsigned first, unsigned lanes) {
  for (bool moved = false;; moved = true) {
    bool any_ran = false;
    for (unsigned k = 0; k < lanes; ++k) {
      current = first + (descending ? lanes - 1 - k : k);
      Fibre& fibre = fibres[current];
      if (fibre.finished || (fibre.meeting && fibre.meeting->round == fibre.round)) continue;
      switch_fibre(scheduler, fibre);
      any_ran = true;
    }
    if (!any_ran) return moved;
  }
}

// Returns how many of its threads have stopped to meet the grid.
unsigned run_block(unsigned threads) {
  const unsigned slot = runs_together ? block_index.x : 0;
  while (fibres_by_block.size() <= slot) fibres_by_block.emplace_back(kMaxThreads);
  fibres = fibres_by_block[slot].data();
  for (unsigned t = 0; t < threads; ++t) {
    if (!fibres[t].stack) create(fibres[t]);
    fibres[t].finished = false;
  }
  WITH_TSAN(__tsan_release(&block_start));
  for (unfinished = threads; unfinished > 0;) {
    const unsigned warps = (threads + 31) / 32;
    bool progressed = false;
    for (unsigned w = 0; w < warps; ++w) {
      const unsigned first = 32 * (descending ? warps - 1 - w : w);
      progressed |= run_warp(first, std::min(32u, threads - first));
    }
    if (!progressed) fail("deadlock: threads diverged at a barrier or a warp operation");
  }
  WITH_TSAN(__tsan_acquire(&block_end));
  return std::count_if(fibres, fibres + threads, [](const Fibre& fibre) { return fibre.meets_grid; });
}

}  // namespace

Dimensions thread_index() { return {current % block_size.x, current / block_size.x, 0}; }

int lane() { return int(current % 32); }

bool run_grid(Dimensions grid, Dimensions block, bool together, const std::function<void()>& kernel) {
  if (grid.y != 1 || grid.z != 1 || block.z != 1) fail("only 1-D grids of 1-D or 2-D blocks are supported");
  const unsigned threads = block.x * block.y;
  if (threads == 0 || threads > kMaxThreads || grid.x == 0 || grid.x > INT32_MAX) return false;
  if (together && grid.x > counts.multiprocessors) return false;

  static std::mutex one_launch_at_a_time;
  const std::lock_guard lock(one_launch_at_a_time);
  WITH_TSAN(scheduler.sanitizer_fibre = __tsan_get_current_fiber());
  grid_size = grid;
  block_size = block;
  running_kernel = &kernel;
  runs_together = together, has_traced = false;
  ++counts.launches;
  const Counts before = counts;
  for (uint64_t waiting = 1; waiting > 0;) {
    descending = !descending;
    launch_clock = counts.chain;
    waiting = 0;
    for (unsigned b = 0; b < grid.x; ++b) {
      block_index = {descending ? grid.x - 1 - b : b, 0, 0};
      waiting += run_block(threads);
    }
    if (waiting > 0 && waiting != uint64_t{grid.x} * threads) fail("deadlock: some threads left the grid");
  }
  if (!has_traced) counts = before;
  return true;
}

void meet_grid() {
  if (!runs_together) fail("only the blocks of a cooperative launch may meet");
  count_step();
  end_turn(true);
  begin_turn();
}

bool meet_block(bool flag) { return wait(block_meeting, unfinished, flag, true).votes.ballot != 0; }

void meet_warp() { wait_for_warp(~0u, 0, true); }

uint64_t shuffle(unsigned mask, uint64_t value, int source_lane) {
  return wait_for_warp(mask, value, false).values[source_lane & 31];
}

Votes vote(unsigned mask, uint64_t value) { return wait_for_warp(mask, value, false).votes; }

}  // namespace cuda_on_host

// -fsanitize-coverage=trace-pc calls this in every basic block.
extern "C" void __sanitizer_cov_trace_pc() {
  cuda_on_host::has_traced = true;
  cuda_on_host::count_step();
}

// For ctypes.
extern "C" __attribute__((visibility("default"))) void* cuda_on_host_counts() {
  return &cuda_on_host::counts;
}
