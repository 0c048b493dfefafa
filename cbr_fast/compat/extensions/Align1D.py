"""The RoI align extension of G-TAD, TadTR and OpenTAD."""

import torch
from torch import Tensor

from cbr_fast import ops
from cbr_fast.ops._checks import check_shape


def _packed(rois: Tensor, batch_size: int, length: int) -> tuple[Tensor, Tensor, Tensor]:
    """The segments, the video of each, and the videos' offsets."""
    check_shape("rois", rois, ("R", 3))
    return rois[:, 1:], rois[:, 0].long(), torch.arange(batch_size + 1, device=rois.device) * length


def forward(input: Tensor, rois: Tensor, bins: int, ratio: int) -> Tensor:
    """``Tensor[B, C, T]`` and ``Tensor[R, 3]`` of batch index, start and end give ``Tensor[R, C, bins]``."""
    check_shape("input", input, ("B", "C", "T"))
    segments, videos, offsets = _packed(rois, input.shape[0], input.shape[2])
    features = input.mT.flatten(0, 1)
    pooled = ops.roi_align(
        features, segments, bins, max(ratio, 0), aligned=False, videos=videos, offsets=offsets
    )
    return pooled.mT.contiguous()


def backward(
    grad: Tensor, rois: Tensor, bins: int, batch_size: int, channels: int, length: int, ratio: int
) -> Tensor:
    """The gradient of `forward`'s input, ``Tensor[batch_size, channels, length]``."""
    segments, videos, offsets = _packed(rois, batch_size, length)
    check_shape("grad", grad, (len(rois), channels, bins))
    spread = torch.ops.cbr_fast.roi_align_backward(
        grad.mT, batch_size * length, segments, max(ratio, 0), False, videos, offsets
    )
    return spread.view(batch_size, length, channels).mT.contiguous()
