from typing import Any

import numpy as np

# Videos (N,) int64, labels (N,) int64, segments (N, 2) float64, scores (N,) float64.
_Columns = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

UNMATCHED: int
IGNORED: int
NEVER_REACHED: int

def match_detections(
    detections: _Columns,
    truths: _Columns,
    ambiguous: _Columns,
    thresholds: np.ndarray,
    class_count: int,
    thumos: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
def first_hit_ranks(detections: _Columns, truths: _Columns, thresholds: np.ndarray) -> np.ndarray: ...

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
