"""Where a detector runs, and under which of torch's modes."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from cbr_fast.devices import choose_device
from cbr_fast.errors import InputError
from cbr_fast.ops._probe import gpu_fault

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
