"""When an op on GPU tensors is quicker by way of the CPU kernel, copies included."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from cbr_fast.ops import _checks, _native

# The numbers of segments for which each op takes its CUDA kernels. Those sort several times, which a small
# input cannot repay, and count positions in 32 bits. No other op waits for the device long enough to gain.
# The lower limits are estimates until benchmarks/test_gpu.py has checked them on a GPU.
CUDA_SIZES = {
    "nms": range(8192, 1 << 30),
    "soft_nms": range(4096, 1 << 30),
}

Way = Callable[..., Sequence[Tensor]]


def run(op: str, on_cpu: Way, on_cuda: Way, inputs: Sequence[Any], *options: Any) -> Sequence[Tensor]:
    """Calls one way with ``inputs`` (tensors or None, segments first) and ``options``. Either waits once."""
    device = inputs[0].device
    if not _native.uses_cuda_kernels(device):
        return on_cpu(inputs, *options)
    _checks.same_device(*inputs)
    if not inputs[0].is_cuda or len(inputs[0]) in CUDA_SIZES[op]:
        return on_cuda(inputs, *options)
    copies = [None if tensor is None else tensor.to("cpu", non_blocking=True) for tensor in inputs]
    torch.cuda.current_stream(device).synchronize()
    return [_native.upload(result, device) for result in on_cpu(copies, *options)]
