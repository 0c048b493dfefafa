"""Scored segments of packed videos, and the suppression of their duplicates."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cbr_fast import ops
from cbr_fast.model.settings import Decoding
from cbr_fast.ops._native import upload

_FEWEST_CANDIDATES = 50  # however short the video


class Candidates(NamedTuple):
    segments: Tensor  # (N, 2) float64, in units from the start of each one's video
    scores: Tensor  # (N,)
    labels: Tensor  # (N,)
    videos: Tensor  # (N,), in rising order

    def select(self, chosen: Tensor | slice) -> "Candidates":
        return Candidates(*(part[chosen] for part in self))

    def video_slices(self, video_count: int) -> list[slice]:
        numbers = torch.arange(video_count + 1, device=self.videos.device)
        return [slice(*pair) for pair in pairwise(torch.searchsorted(self.videos, numbers).tolist())]


def suppress(found: Candidates, decoding: Decoding, video_units: Sequence[float]) -> tuple[Tensor, Tensor]:
    """The indices of the candidates that stay, by video and then best first, and their scores."""
    segments, scores, labels, videos = found
    shares = np.ceil(np.multiply(video_units, decoding.candidates_per_unit))
    most = np.maximum(np.minimum(shares, len(scores)), _FEWEST_CANDIDATES).astype(np.int64)
    limits: dict[str, Any] = {"max_keep": int(most[0])}
    if len(most) > 1:
        limits = {"videos": videos, "max_keep_per_video": int(most.max())}
    if decoding.nms == "hard":
        kept = ops.nms(segments, scores, decoding.nms_threshold, labels, **limits)
        final = scores[kept]
    else:
        kept, final = ops.soft_nms(segments, scores, decoding.nms_sigma, decoding.min_score, labels, **limits)
        if scores.requires_grad:  # the decay counts as a constant factor
            final = final * (scores[kept] / scores[kept].detach()).nan_to_num(1)
    if len(most) == 1:
        return kept, final
    owners, order = videos[kept].sort(stable=True)
    ranks = torch.arange(len(kept), device=kept.device) - torch.searchsorted(owners, owners)
    order = order[ranks < upload(torch.from_numpy(most), kept.device)[owners]]
    return kept[order], final[order]
