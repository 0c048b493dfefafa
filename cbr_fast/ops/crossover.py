"""When an op on GPU tensors is quicker by way of the CPU kernel, copies included."""

from typing import Any, cast

from torch import Tensor

from cbr_fast.ops import _checks, _native
from cbr_fast.ops.suppression import Inputs, run_kernel

# The numbers of segments for which each op takes its CUDA kernels. Those have a fixed cost that a small input
# cannot repay, and count positions in 32 bits. benchmarks/test_gpu.py checks the lower limits.
CUDA_SIZES = {
    "nms": range(2048, 1 << 30),
    "soft_nms": range(3072, 1 << 30),
}


def run(op: str, inputs: Inputs, *options: Any) -> list[Tensor]:
    """`run_kernel` by the quicker way. Either waits once."""
    segments = inputs[0]
    is_on_a_gpu = _native.uses_cuda_kernels(segments.device) and segments.is_cuda
    if not is_on_a_gpu or segments.shape[0] in CUDA_SIZES[op]:
        return run_kernel(op, inputs, *options)
    _checks.same_device(*inputs)
    rest = [None if tensor is None else tensor.to("cpu", non_blocking=True) for tensor in inputs[1:]]
    copies = cast(Inputs, (segments.cpu(), *rest))  # the last copy waits for all of them
    return [_native.upload(result, segments.device) for result in run_kernel(op, copies, *options)]
