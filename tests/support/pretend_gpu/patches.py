"""Makes torch and cbr-fast believe in the pretend GPU."""

import ctypes
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from native_build import counts_of
from torch.utils._python_dispatch import _disable_current_modes

from cbr_fast import _C
from cbr_fast.ops import _native
from pretend_gpu.ledger import Stream, on_stream, record
from pretend_gpu.tensor import CUDA, SPARE, Interception, is_gpu

_LAUNCHES_OF_A_CALL = {"prefix_sums": 2, "spread_changes": 4}


class CpuKernels:
    """The CPU kernels in place of the CUDA ones. Large NMS calls have other steps, and need the real ones."""

    def __getattr__(self, name):
        return getattr(_C.cpu, name)

    def list_changes(self, windows, regions, videos, offsets, *_):
        self.pooled = windows, regions, videos, offsets

    def spread_changes(self, gradient, *rest):
        _C.cpu.region_pool_backward(gradient, *self.pooled, rest[-1])

    def survey(self, segments, scores, groups, videos, allowed, status, *_):
        refused = segments[2] - _C.cpu.first_bad_row(segments, scores, allowed)
        ctypes.c_int64.from_address(status[0]).value = refused


@dataclass
class Machine:
    """What a test may change."""

    core: Any = None  # a build with the CUDA kernels on the host
    free_bytes: int = 80 << 30


machine, _cpu_kernels = Machine(), CpuKernels()


def _call_cuda(name, device, arguments):
    with _disable_current_modes():
        if machine.core is None:
            result, launches = getattr(_cpu_kernels, name)(*arguments), _LAUNCHES_OF_A_CALL.get(name, 1)
        else:
            counts = counts_of(machine.core)
            counts.launches = 0
            result, launches = getattr(machine.core.cuda, name)(*arguments), counts.launches
    for _ in range(launches):
        record("launch", f"cbr {name}")
    return result


def _tensor(data, *, device=None, requires_grad=False, make=torch.tensor, **options):
    if not is_gpu(device):
        return make(data, device=device, requires_grad=requires_grad, **options)
    return make(data, **options).to(device).requires_grad_(requires_grad)


def _to(self, *arguments, copy=False, move=torch.Tensor.to, **options):
    device, dtype, non_blocking, _ = torch._C._nn._parse_to(*arguments, **options)
    return move(self, SPARE if is_gpu(device) else device, dtype, non_blocking, copy)


def _pin_memory(self):
    pinned = self.clone()
    pinned.untyped_storage().pretends_to_be_pinned = True
    return pinned


def install():
    _native.call_cuda = _call_cuda
    _C.CUDA_BUILD = _C.CUDA_BUILD or "pretend"
    torch.tensor, torch.Tensor.to, torch.Tensor.pin_memory = _tensor, _to, _pin_memory
    torch.Tensor.is_pinned = lambda self: hasattr(self.untyped_storage(), "pretends_to_be_pinned")
    torch.Tensor.cuda = lambda self, *_, **options: self.to(CUDA, **options)
    vars(torch.cuda).update(
        _lazy_init=lambda: None,
        is_available=lambda: True,
        is_current_stream_capturing=lambda: False,
        is_bf16_supported=lambda **_: True,
        device_count=lambda: 1,
        current_device=lambda: 0,
        get_device_name=lambda device=None: "pretend",
        get_device_capability=lambda device=None: (9, 0),
        mem_get_info=lambda device=None: (machine.free_bytes, machine.free_bytes),
        device=lambda device: nullcontext(),
        Stream=Stream,
        stream=on_stream,
        current_stream=lambda device=None: Stream.current,
        synchronize=lambda device=None: Stream.current.synchronize(),
        manual_seed=lambda seed: None,  # random numbers come from the CPU's generator
    )
    for module in (torch.cuda, torch.pretend):
        module.get_rng_state = module.set_rng_state = lambda *_: None
    Interception().__enter__()
