from typing import Any

UNMATCHED: int
IGNORED: int
NEVER_REACHED: int
BLOCK_ROWS: int
MAX_REGIONS: int
MAX_FUSED_OUTPUTS: int
SIMD: str
HAS_BFLOAT16: bool
CUDA_BUILD: str | None

# The kernels of csrc/cpu/kernels.h and csrc/cuda/kernels.h; `cuda` exists only in a CUDA build.
cpu: Any
cuda: Any

def use_thread_pool(parallel_for_address: int) -> None: ...
def prefer_huge_pages(address: int, size: int) -> None: ...
def spreading_scratch_bytes(regions: int, rows: int, row_bytes: int) -> int: ...
def suppression_scratch_bytes(segments: int) -> int: ...
