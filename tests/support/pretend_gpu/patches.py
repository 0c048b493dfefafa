"""Makes torch and cbr-fast believe in the pretend GPU."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from native_build import counts_of
from torch.utils._python_dispatch import _disable_current_modes

from cbr_fast import _C
from cbr_fast.ops import _native
from cbr_fast.training.replay import Replay
from pretend_gpu.ledger import Stream, on_stream, record
from pretend_gpu.tensor import CUDA, SPARE, Interception, is_gpu

_LAUNCHES_OF_A_CALL = {
    "prefix_sums": 2,
    "region_pool_backward": 6,
    "segment_vote": 4,
    "nms": 11,
    "soft_nms": 11,
}
_WAIT = {"nms", "soft_nms", "segment_vote"}


@dataclass
class Machine:
    """What a test may change."""

    core: Any = None  # a build with the CUDA kernels on the host
    free_bytes: int = 80 << 30


machine = Machine()


def _call_cuda(name, device, arguments):
    with _disable_current_modes():
        if machine.core is None:
            result = getattr(_C.cpu, name)(*arguments)
            launches, waits = _LAUNCHES_OF_A_CALL.get(name, 1), name in _WAIT
        else:
            counts = counts_of(machine.core)
            counts.launches = counts.waits = 0
            result = getattr(machine.core.cuda, name)(*arguments)
            launches, waits = counts.launches, counts.waits
        for _ in range(launches):
            record("launch", f"cbr {name}")
        for _ in range(waits):
            Stream.current.synchronize(f"cbr {name}")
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


def _empty(*shape, pin_memory=False, make=torch.empty, **options):
    return _pin_memory(make(*shape, **options)) if pin_memory else make(*shape, **options)


def install():
    torch.empty = _empty
    _native.call_cuda = _call_cuda
    Replay.__call__ = lambda self, prepare, learn: learn(prepare())  # only a real GPU records graphs
    _C.CUDA_BUILD = _C.CUDA_BUILD or "pretend"
    torch.tensor, torch.Tensor.to, torch.Tensor.pin_memory = _tensor, _to, _pin_memory
    torch.Tensor.is_pinned = lambda self: hasattr(self.untyped_storage(), "pretends_to_be_pinned")
    torch.Tensor.cuda = lambda self, *_, **options: self.to(CUDA, **options)
    vars(torch.cuda).update(
        _lazy_init=lambda: None,
        _sleep=lambda cycles: None,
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
