"""Where a detector runs, and under which of torch's modes."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch

from cbr_fast import ops
from cbr_fast.devices import choose_device
from cbr_fast.errors import InputError
from cbr_fast.ops import _native

logger = logging.getLogger(__name__)


def detector_device(name: str | torch.device | None) -> torch.device:
    """As `choose_device`, except that a GPU on which the kernels cannot run is not the default."""
    device = choose_device(name)
    fault = gpu_fault(device) if device.type == "cuda" else None
    if fault is None:
        return device
    if name is not None:
        raise InputError(fault)
    logger.warning("Running on the CPU. %s", fault)
    return torch.device("cpu")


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
        ops.tiou(segment, segment).item()
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        if isinstance(error, torch.OutOfMemoryError) or "out of memory" in cause:
            cure = "Stop the programs that fill its memory, or choose another device."
        return f"cbr-fast cannot use {device} ({cause}). {cure}"
    return None


@contextmanager
def plain_torch(gradients: bool) -> Iterator[None]:
    """Sets aside the caller's autocast, gradient mode and default device."""
    with ExitStack() as modes:
        if torch.get_default_device().type != "cpu":  # this mode slows every call, so it is used only then
            modes.enter_context(torch.device("cpu"))
        if gradients:
            modes.enter_context(torch.inference_mode(False))
        modes.enter_context(torch.set_grad_enabled(gradients))
        for kind in ("cpu", "cuda"):
            if torch.is_autocast_enabled(kind):
                modes.enter_context(torch.autocast(kind, enabled=False))
        yield
