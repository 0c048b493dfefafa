"""Temporal intersection over union of all pairs."""

from typing import Any

import torch
from torch import Tensor

from cbr_fast.ops import _checks
from cbr_fast.ops._native import allocate, launch, register


def _run(a: Tensor, b: Tensor) -> Tensor:
    dtype = _checks.real_dtype(a, b)
    a, b = _checks.segments("a", a, dtype), _checks.segments("b", b, dtype)
    overlaps = allocate(a, a.shape[0], b.shape[0])
    launch("pairwise_tiou", a, b, overlaps)
    return overlaps


def _shapes(a: Tensor, b: Tensor) -> Tensor:
    return a.new_empty(a.shape[0], b.shape[0], dtype=_checks.real_dtype(a, b))


def _save(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs, output)


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
    a, b, overlaps = ctx.saved_tensors
    a, b, overlaps = a[:, None].to(overlaps.dtype), b[None].to(overlaps.dtype), overlaps[..., None]
    union = torch.maximum(a[..., 1:], b[..., 1:]) - torch.minimum(a[..., :1], b[..., :1])
    scale = torch.where(overlaps > 0, gradient[..., None] / union, 0)
    # Moving the inner of two bounds outwards adds to the overlap, and moving the outer one to the union.
    outwards = 2 * torch.arange(2, device=a.device) - 1
    a_is_inner = ((b - a) * outwards).sign() / 2 + 0.5
    to_a = scale * (a_is_inner - (1 - a_is_inner) * overlaps)
    to_b = scale * (1 - a_is_inner - a_is_inner * overlaps)
    return to_a.sum(1) * outwards, to_b.sum(0) * outwards


_tiou = register("tiou(Tensor a, Tensor b) -> Tensor", _run, _shapes, _backward, _save)


def tiou(a: Tensor, b: Tensor) -> Tensor:
    """``Tensor[N, M]``: the tIoU of each of ``a`` (``Tensor[N, 2]``) with each of ``b`` (``Tensor[M, 2]``).

    Empty and reversed segments give 0, and a NaN bound gives NaN. The result is float32, or float64 where
    float32 could not hold the input. Gradients go to both.
    """
    return _tiou(a, b)
