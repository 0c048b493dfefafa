"""Finds out, once for each GPU, whether the kernels can run on it."""

from functools import cache

import torch

from cbr_fast.ops import _native
from cbr_fast.ops.tiou import tiou


@cache
def gpu_fault(device: torch.device) -> str | None:
    """Runs one small kernel. If that fails, says why and how to cure it."""
    try:
        _native.uses_cuda_kernels(device)
    except (RuntimeError, ValueError) as error:
        return str(error)
    cure = f"Install a build of torch that supports this GPU and its driver; this is {torch.__version__}."
    try:
        segment = torch.arange(2.0, device=device)[None]
        major, minor = torch.cuda.get_device_capability(device)
        cure = (
            f"The kernels were built with CUDA {_native._C.CUDA_BUILD}. Update the NVIDIA driver if "
            "it is older than that, or else rebuild in the source folder with a toolkit that it supports: "
            f"CUDAARCHS={major}{minor} pip install --force-reinstall --no-deps --no-cache-dir ."
        )
        tiou(segment, segment).item()
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        if isinstance(error, torch.OutOfMemoryError) or "out of memory" in cause:
            cure = "Stop the programs that fill its memory, or choose another device."
        return f"cbr-fast cannot use {device} ({cause}). {cure}"
    return None
