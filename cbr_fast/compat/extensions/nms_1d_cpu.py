"""The NMS extension of ActionFormer, TriDet and OpenTAD."""

import torch
from torch import Tensor

from cbr_fast.compat import _suppression


def nms(segs: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """The kept indices, best first. A tIoU equal to the threshold suppresses."""
    if segs.numel() == 0:
        return segs.new_empty(0, dtype=torch.int64)
    return _suppression.hard_picks(segs[..., :2], scores, iou_threshold)


def softnms(
    segs: Tensor,
    scores: Tensor,
    dets: Tensor,
    iou_threshold: float,
    sigma: float,
    min_score: float,
    method: int,
    t1: float = 0.0,
    t2: float = 0.0,
) -> Tensor:
    """The K kept indices, best first. The first K rows of ``dets`` get start, end and decayed score.

    ``method`` is 0 (hard), 1 (linear), 2 (Gaussian) or 3 (Gaussian from a tIoU of ``t1 + t2 * length``).
    """
    if segs.numel() == 0:
        return segs.new_empty(0, dtype=torch.int64)
    if dets.dim() != 2 or len(dets) < len(segs) or dets.shape[1] != 3:
        raise ValueError(f"dets must have shape ({len(segs)}, 3), got {tuple(dets.shape)}")
    segs = segs.detach()[..., :2]
    decay = _suppression.Decay(iou_threshold, sigma, min_score, method, t1, t2)
    kept, decayed = _suppression.soft_picks(segs, scores, decay)
    rows = dets.detach()[: len(kept)]
    rows[:, :2], rows[:, 2] = segs.index_select(0, kept), decayed
    return kept
