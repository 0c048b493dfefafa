#include "cpu/runtime.h"

#include <cstdlib>
#include <exception>
#include <mutex>
#include <stdexcept>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace cbr::cpu {
namespace {

constexpr const char* kSimdNames[] = {"baseline", "avx2", "avx512"};

int32_t (*torch_parallel_for)(int64_t begin, int64_t end, int64_t grain, RangeFunction, void*) = nullptr;

Simd widest_simd() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    return Simd::kAvx512;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Simd::kAvx2;
#endif
  return Simd::kBaseline;
}

Simd chosen_simd() {
  const char* wanted = std::getenv("CBR_SIMD");
  if (!wanted || !*wanted) return widest_simd();
  for (const Simd level : {Simd::kBaseline, Simd::kAvx2, Simd::kAvx512}) {
    if (std::strcmp(wanted, kSimdNames[int(level)]) == 0) return lesser(level, widest_simd());
  }
  throw std::invalid_argument("CBR_SIMD must be baseline, avx2 or avx512");
}

// Carries an exception across torch's C interface, which would reduce it to a status code.
struct Job {
  RangeFunction function;
  void* context;
  std::mutex mutex{};
  std::exception_ptr failure{};

  static void run(int64_t begin, int64_t end, void* self) {
    Job& job = *static_cast<Job*>(self);
    try {
      job.function(begin, end, job.context);
    } catch (...) {
      const std::lock_guard lock(job.mutex);
      job.failure = std::current_exception();
    }
  }
};

}  // namespace

Simd simd_level() {
  static const Simd level = chosen_simd();
  return level;
}

const char* simd_name() { return kSimdNames[int(simd_level())]; }

bool has_bfloat16() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

void use_thread_pool(uintptr_t parallel_for_address) {
  torch_parallel_for = reinterpret_cast<decltype(torch_parallel_for)>(parallel_for_address);
}

void prefer_huge_pages([[maybe_unused]] uintptr_t address, [[maybe_unused]] int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = 2 << 20;
  const uintptr_t begin = (address + kHugePage - 1) / kHugePage * kHugePage;
  const uintptr_t end = (address + bytes) / kHugePage * kHugePage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);  // only advice
#endif
}

void run_ranges(int64_t count, int64_t grain, RangeFunction function, void* context) {
  if (count == 0) return;
  if (count <= grain || !torch_parallel_for) return function(0, count, context);
  Job job{function, context};
  const int32_t status = torch_parallel_for(0, count, grain, Job::run, &job);
  if (job.failure) std::rethrow_exception(job.failure);
  if (status != 0) throw std::runtime_error("torch's thread pool failed");
}

}  // namespace cbr::cpu
