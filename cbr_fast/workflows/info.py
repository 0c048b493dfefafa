"""What was built, and what it runs on."""

import platform

import torch

from cbr_fast import __version__
from cbr_fast.ops import _native


def info() -> dict[str, str]:
    gpus = [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]
    threads = f"{torch.get_num_threads()}, shared with torch"
    return {
        "cbr-fast": __version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "torch": torch.__version__,
        "CUDA kernels": _native._C.CUDA_BUILD or "not built; reinstall with nvcc on the PATH to get them",
        "GPUs": ", ".join(gpus) or "none that torch can use",
        "SIMD": _native._C.SIMD,
        "threads": threads if _native.PARALLEL_FOR_ADDRESS else "1, since this torch does not share its pool",
    }
