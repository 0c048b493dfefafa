// The module cbr_fast._C. Only cbr_fast/ops/_native.py and cbr_fast/metrics/matching.py call its kernels.
#include "casters.h"
#include "cpu/runtime.h"
#include "cuda/kernels.h"

namespace py = pybind11;

#define CBR_BIND(backend, name) \
  backend##_module.def(#name, &cbr::backend::name, py::call_guard<py::gil_scoped_release>())

#define CBR_BIND_KERNELS(backend)                         \
  auto backend##_module = module.def_submodule(#backend); \
  CBR_BIND(backend, prefix_sums);                         \
  CBR_BIND(backend, region_pool);                         \
  CBR_BIND(backend, region_pool_backward);                \
  CBR_BIND(backend, pooled_mlp);                          \
  CBR_BIND(backend, roi_align);                           \
  CBR_BIND(backend, roi_align_backward);                  \
  CBR_BIND(backend, segment_max);                         \
  CBR_BIND(backend, pairwise_tiou);                       \
  CBR_BIND(backend, match);                               \
  CBR_BIND(backend, segment_vote);                        \
  CBR_BIND(backend, standardise);                         \
  CBR_BIND(backend, sliding_windows);                     \
  CBR_BIND(backend, move_windows);                        \
  CBR_BIND(backend, nms);                                 \
  CBR_BIND(backend, soft_nms)

PYBIND11_MODULE(_C, module) {
  module.attr("BLOCK_ROWS") = cbr::kBlockRows;
  module.attr("MAX_REGIONS") = cbr::kMaxRegions;
  module.attr("MAX_FUSED_OUTPUTS") = cbr::kMaxFusedOutputs;
  module.attr("UNMATCHED") = cbr::cpu::kUnmatched;
  module.attr("IGNORED") = cbr::cpu::kIgnored;
  module.attr("NEVER_REACHED") = cbr::cpu::kNeverReached;
  module.attr("SIMD") = cbr::cpu::simd_name();
  module.attr("HAS_BFLOAT16") = cbr::cpu::has_bfloat16();
  module.def("use_thread_pool", &cbr::cpu::use_thread_pool);
  module.def("prefer_huge_pages", &cbr::cpu::prefer_huge_pages);
  module.def("spreading_scratch_bytes", &cbr::cuda::spreading_scratch_bytes);
  module.def("suppression_scratch_bytes", &cbr::cuda::suppression_scratch_bytes);
  CBR_BIND_KERNELS(cpu);
  CBR_BIND(cpu, linear);
  CBR_BIND(cpu, convolve);
  CBR_BIND(cpu, convolve_backward);
  CBR_BIND(cpu, match_detections);
  CBR_BIND(cpu, first_hit_ranks);

#ifdef CBR_CUDA_BUILD
  module.attr("CUDA_BUILD") = CBR_CUDA_BUILD;
  CBR_BIND_KERNELS(cuda);
  cuda_module.def("use_stream", &cbr::cuda::use_stream);
#else
  module.attr("CUDA_BUILD") = py::none();
#endif
}
