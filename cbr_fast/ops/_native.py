"""The gate to the native core: every pointer that a kernel receives passes through `launch`."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from cbr_fast.ops._checks import mixed_devices

try:
    from cbr_fast import _C
except ImportError as error:
    raise ImportError(
        f"The compiled core of cbr-fast did not load ({error}). Either the package was built for another "
        "Python, or this is a source checkout that shadows the installed package: run from another folder, "
        "or install with `pip install -e .`."
    ) from error

_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.int64, torch.uint8)
_DTYPE_CODES = {dtype: code for code, dtype in enumerate(_DTYPES)}
_CPU = torch.device("cpu")  # comparing with it is quicker than reading a device's type
_HUGE_PAGE_WORTHY_BYTES = 4 << 20
_LIBRARY = torch.library.Library("cbr_fast", "DEF")

_parallel_for = getattr(ctypes.CDLL(torch._C.__file__), "torch_parallel_for", None)
# At 0, kernels run serially.
PARALLEL_FOR_ADDRESS = ctypes.cast(_parallel_for or 0, ctypes.c_void_p).value or 0
_C.use_thread_pool(PARALLEL_FOR_ADDRESS)

# glibc keeps twice as much freed memory as the largest block that it has seen freed, up to 32 MB. Until it
# has seen a large one, each batch's tensors are faulted in anew, which is a sixth of an encoder's time.
torch.empty(31 << 20, dtype=torch.uint8, device=_CPU)


def uses_cuda_kernels(device: torch.device) -> bool:
    if device == _CPU:
        return False
    if device.type != "cuda" or torch.version.hip:
        raise ValueError(f"cbr-fast runs on the CPU and on NVIDIA GPUs, got a tensor on {device}")
    if _C.CUDA_BUILD is None:
        raise RuntimeError(
            "cbr-fast was built without CUDA. Put nvcc on the PATH and reinstall it from its source folder: "
            "CBR_CUDA=ON pip install --force-reinstall --no-deps --no-cache-dir ."
        )
    return True


def _describe(tensor: Tensor, device: torch.device) -> tuple[int, int, int, int]:
    if tensor.device != device:
        raise mixed_devices(device, tensor.device)
    if not tensor.is_contiguous():
        raise RuntimeError("a kernel was given a tensor that is not contiguous")
    shape = tensor.shape
    return tensor.data_ptr(), _DTYPE_CODES[tensor.dtype], shape[0], shape[-1]


def call_cuda(kernel: str, device: torch.device, arguments: list[Any]) -> Any:
    with torch.cuda.device(device.index):
        # The public current_stream takes as long as a launch.
        _C.cuda.use_stream(device.index, torch._C._cuda_getCurrentRawStream(device.index))
        return getattr(_C.cuda, kernel)(*arguments)


def launch(kernel: str, first: Tensor, *rest: Any) -> Any:
    """Runs a kernel on the device of its first argument, in the current stream."""
    device = first.device
    on_cuda = uses_cuda_kernels(device)
    arguments = [_describe(value, device) if isinstance(value, Tensor) else value for value in (first, *rest)]
    return call_cuda(kernel, device, arguments) if on_cuda else getattr(_C.cpu, kernel)(*arguments)


def allocate(like: Tensor, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
    """An uninitialised output that may be large."""
    output = like.new_empty(shape) if dtype is None else like.new_empty(shape, dtype=dtype)
    if output.nbytes >= _HUGE_PAGE_WORTHY_BYTES and output.is_cpu:
        _C.prefer_huge_pages(output.data_ptr(), output.nbytes)
    return output


def scratch(like: Tensor, size: int) -> Tensor | None:
    """The last argument of a CUDA kernel that needs ``size`` bytes to work in. CPU kernels find their own."""
    return like.new_empty(size, dtype=torch.uint8) if uses_cuda_kernels(like.device) else None


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """``tensor.to(device)`` without waiting. Torch reuses a pinned block as soon as its copy has finished."""
    if tensor.is_cpu and device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def register(
    schema: str,
    run: Callable[..., Any],
    shapes: Callable[..., Any],
    backward: Callable[..., Any] | None = None,
    save: Callable[..., Any] | None = None,
    *,
    waits: bool = False,
) -> Callable[..., Any]:
    """Defines ``torch.ops.cbr_fast.<name>``. Without ``backward``, its outputs need no gradient.

    An op that ``waits`` for the device is kept out of the CUDA graphs that torch.compile captures.
    """
    tags = (torch.Tag.pt2_compliant_tag, *[torch.Tag.cudagraph_unsafe] * waits)
    name = _LIBRARY.define(schema, tags=tags)
    untraced = torch._disable_dynamo(run)  # after a graph break, torch.compile would step into `run`

    def kernel(*arguments: Any) -> Any:
        may_be_compiling = "torch._dynamo" in sys.modules  # importing it only to ask would take a second
        return (untraced if may_be_compiling else run)(*arguments)

    _LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"cbr_fast::{name}", shapes, lib=_LIBRARY)
    op = getattr(torch.ops.cbr_fast, name).default
    if backward is None:
        _LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
        return op
    torch.library.register_autograd(f"cbr_fast::{name}", backward, setup_context=save, lib=_LIBRARY)

    def differentiable(*arguments: Any) -> Any:
        if forward_ad._current_level >= 0:  # torch.library would drop a tangent in silence
            for value in arguments:
                if isinstance(value, Tensor) and forward_ad.unpack_dual(value).tangent is not None:
                    raise NotImplementedError(f"cbr_fast's {name} has no forward-mode derivative")
        if torch.compiler.is_compiling() or _may_need_gradient(arguments):
            return op(*arguments)
        with torch._C._AutoDispatchBelowAutograd():  # torch.library's own test takes longer than a small op
            return op(*arguments)

    return differentiable


def _may_need_gradient(arguments: tuple[Any, ...]) -> bool:
    is_recording = torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)
    return is_recording or torch._C._are_functorch_transforms_active()
