"""Checks of shapes and dtypes. Each returns its argument in the form that the kernels take."""

import torch
from torch import Tensor

_EXACT_IN_FLOAT32 = (torch.float32, torch.float16, torch.bfloat16, torch.int16, torch.int8, torch.uint8)
_ID_DTYPES = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool)
_NUMBER_DTYPES = (*_EXACT_IN_FLOAT32, torch.float64, torch.int64, torch.int32)


def real_dtype(*tensors: Tensor) -> torch.dtype:
    """float32 if that holds every value of these dtypes, else float64: coordinates are never narrowed."""
    for tensor in tensors:
        if tensor.dtype not in _EXACT_IN_FLOAT32:
            return torch.float64
    return torch.float32


def feature_dtype(features: Tensor) -> torch.dtype:
    return features.dtype if features.is_floating_point() else torch.float32


def sum_dtype(dtype: torch.dtype) -> torch.dtype:
    return torch.float64 if dtype == torch.float64 else torch.float32


def plain(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    if tensor.requires_grad:
        tensor = tensor.detach()
    return (tensor if tensor.dtype == dtype else tensor.to(dtype)).contiguous()


def numbers(name: str, tensor: Tensor, dtype: torch.dtype, *shape: int | str) -> Tensor:
    """``shape`` has a number for each size that is fixed, and a letter for each that is free."""
    if tensor.dtype not in _NUMBER_DTYPES:
        raise TypeError(f"{name} must hold real numbers, got {tensor.dtype}")
    check_shape(name, tensor, shape)
    return plain(tensor, dtype)


def check_shape(name: str, tensor: Tensor, shape: tuple[int | str, ...]) -> None:
    sizes = tensor.shape
    if len(sizes) == len(shape):
        for axis, wanted in enumerate(shape):
            if not isinstance(wanted, str) and sizes[axis] != wanted:
                break
        else:
            return
    wanted_shape = ", ".join(map(str, shape)) + "," * (len(shape) == 1)
    raise ValueError(f"{name} must have shape ({wanted_shape}), got {tuple(tensor.shape)}")


def features(tensor: Tensor) -> Tensor:
    return numbers("features", tensor, feature_dtype(tensor), "T", "D")


def segments(name: str, tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return numbers(name, tensor, dtype or real_dtype(tensor), "N", 2)


def ids(name: str, tensor: Tensor | None, size: int | str) -> Tensor | None:
    if tensor is None:
        return None
    if tensor.dtype not in _ID_DTYPES:
        raise TypeError(f"{name} must hold integers, got {tensor.dtype}")
    check_shape(name, tensor, (size,))
    return plain(tensor, torch.int64)


def offsets(tensor: Tensor | None, rows: int) -> Tensor | None:
    tensor = ids("offsets", tensor, "V + 1")
    if tensor is None:
        return None
    if tensor.numel() == 0:
        raise ValueError("offsets must have shape (V + 1,), got (0,)")
    # On a GPU, reading the values would stall the stream; there the kernels only keep within bounds.
    if tensor.is_cpu:
        values = tensor.tolist()
        if values[0] != 0 or values[-1] != rows or values != sorted(values):
            raise ValueError(f"offsets must rise from 0 to the number of rows, {rows}, got {tensor.numpy()}")
    return tensor


def packing(
    videos: Tensor | None, video_offsets: Tensor | None, count: int, rows: int
) -> tuple[Tensor | None, Tensor | None]:
    if (videos is None) != (video_offsets is None):
        raise ValueError("a packed batch needs both videos (one id for each segment) and offsets")
    return ids("videos", videos, count), offsets(video_offsets, rows)


def mixed_devices(first: torch.device, other: torch.device) -> ValueError:
    return ValueError(f"all tensors must be on one device, got {first} and {other}")


def same_device(first: Tensor, *others: Tensor | None) -> None:
    for other in others:
        if other is not None and other.device != first.device:
            raise mixed_devices(first.device, other.device)


def allow_atomics(op: str, tensor: Tensor) -> None:
    """Honours ``torch.use_deterministic_algorithms`` for a CUDA kernel that adds in no fixed order."""
    if tensor.is_cuda:
        torch._prims_common.alert_not_deterministic(op)
