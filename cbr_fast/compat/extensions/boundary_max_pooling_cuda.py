"""The boundary pooling extension of AFSD and OpenTAD."""

import torch
from torch import Tensor

from cbr_fast import ops
from cbr_fast.ops._checks import check_shape


def forward(input: Tensor, segments: Tensor) -> Tensor:
    """``Tensor[B, C, T]`` and ``Tensor[B, N, 4]`` give the maxima, ``Tensor[B, C, N]``.

    The first half of the channels pools between columns 0 and 1, the second between 2 and 3, ends included.
    """
    check_shape("input", input, ("B", "C", "T"))
    batch_size, channels, length = input.shape
    check_shape("segments", segments, (batch_size, "N", 4))
    if channels % 2:
        raise ValueError(f"input must have an even number of channels, got {channels}")
    count, half = segments.shape[1], channels // 2

    # Each half of each batch item is one video of a packed batch.
    features = input.unflatten(1, (2, half)).mT.flatten(0, 2)
    bounds = segments.detach().double().trunc().clamp(0, length - 1)
    left, right = bounds.unflatten(2, (2, 2)).transpose(1, 2).flatten(0, 2).unbind(1)
    ids = torch.arange(2 * batch_size + 1, device=input.device)
    maxima = ops.segment_max(
        features,
        torch.stack([left, right.maximum(left) + 1], dim=1),
        videos=ids[:-1, None].expand(-1, count).flatten(),
        offsets=ids * length,
    )
    return maxima.view(batch_size, 2, count, half).mT.flatten(1, 2).contiguous()


def backward(grad_output: Tensor, input: Tensor, segments: Tensor) -> Tensor:
    """The gradient of `forward`'s input, ``Tensor[B, C, T]``. It goes to the first maximum."""
    with torch.enable_grad():
        input = input.detach().requires_grad_()
        return torch.autograd.grad(forward(input, segments), input, grad_output)[0].contiguous()
