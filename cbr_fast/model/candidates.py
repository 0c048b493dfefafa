"""Scored segments of packed videos, and the suppression of their duplicates."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from cbr_fast import ops
from cbr_fast.model.settings import Decoding

_FEWEST_CANDIDATES = 50  # however short the video


class Candidates(NamedTuple):
    segments: Tensor  # (N, 2) float64, in units from the start of each one's video
    scores: Tensor  # (N,)
    labels: Tensor  # (N,)
    videos: Tensor  # (N,), in rising order until suppression ranks them

    def select(self, chosen: Tensor | slice) -> "Candidates":
        return Candidates(*(part[chosen] for part in self))

    def by_video(self, video_count: int) -> list["Candidates"]:
        ends = torch.searchsorted(self.videos, torch.arange(video_count + 1, device=self.videos.device))
        return [self.select(slice(*pair)) for pair in ends.unfold(0, 2, 1).tolist()]


def suppress(found: Candidates, decoding: Decoding, video_units: float) -> tuple[Tensor, Tensor]:
    """The indices of one video's candidates that stay, best first, and their scores."""
    most = max(
        math.ceil(min(decoding.candidates_per_unit * video_units, len(found.scores))), _FEWEST_CANDIDATES
    )
    segments, scores, labels, _ = found
    if decoding.nms == "hard":
        kept = ops.nms(segments, scores, decoding.nms_threshold, labels, most)
        return kept, scores[kept]
    kept, decayed = ops.soft_nms(segments, scores, decoding.nms_sigma, decoding.min_score, labels, most)
    if scores.requires_grad:  # the decay counts as a constant factor
        decayed = decayed * (scores[kept] / scores[kept].detach()).nan_to_num(1)
    return kept, decayed
