"""Which device a job runs on."""

import os

import torch

from cbr_fast.errors import InputError


def under_torchrun() -> bool:
    """Schedulers set RANK and LOCAL_RANK too, for processes that never meet and each see one GPU."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The device called ``name``, or CUDA when present. Under torchrun, plain ``cuda`` is this rank's GPU."""
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise InputError(f"The device must be cpu, cuda or cuda:N, got {str(name)!r}.")
    if device.type == "cpu":
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise InputError(f"The device is {device}, but torch {torch.__version__} finds no GPU. Use cpu.")
    index: int | None = device.index
    if index is None:
        index = int(os.environ["LOCAL_RANK"]) if under_torchrun() else torch.cuda.current_device()
    if not 0 <= index < torch.cuda.device_count():
        raise InputError(
            f"There is no cuda:{index}: torch finds {torch.cuda.device_count()} GPU(s), numbered from 0. "
            "Name one of those, or start no more torchrun processes than there are GPUs."
        )
    return torch.device("cuda", index)
