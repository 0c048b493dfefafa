"""The NMS rules that ActionFormer, TriDet and OpenTAD share, as calls of `cbr_fast.ops`."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from cbr_fast import ops

HARD, LINEAR, GAUSSIAN, GAUSSIAN_BY_LENGTH = range(4)
_DIALECT = ops.Dialect(inclusive=True, padding=1e-6, allow_reversed=True, keep_first=True)

Kept = tuple[Tensor, Tensor, Tensor]  # segments, scores, labels


class Decay(NamedTuple):
    """The scalar arguments of ``nms_1d_cpu.softnms``."""

    iou_threshold: float
    sigma: float
    min_score: float
    method: int
    t1: float = 0.0
    t2: float = 0.0


def hard_picks(
    segments: Tensor,
    scores: Tensor,
    threshold: float,
    min_score: float = 0.0,
    groups: Tensor | None = None,
    max_keep: int | None = None,
) -> Tensor:
    kept = ops.nms(segments, scores, threshold, groups, max_keep, dialect=_DIALECT)
    # A low score never suppresses a higher one, so filtering the few kept rows equals filtering the input.
    return kept[scores[kept] > min_score] if min_score > 0 else kept


def soft_picks(
    segments: Tensor, scores: Tensor, decay: Decay, groups: Tensor | None = None, max_keep: int | None = None
) -> tuple[Tensor, Tensor]:
    threshold, sigma, min_score, method, t1, t2 = decay
    name, dialect = "gaussian", _DIALECT
    if method == GAUSSIAN:
        threshold = 0.0
    elif method == GAUSSIAN_BY_LENGTH:
        threshold, dialect = t1, _DIALECT._replace(threshold_per_length=t2)
    elif method == HARD:
        name = "hard"
    elif method == LINEAR:
        name = "linear"
    else:  # the originals decay nothing
        name, threshold = "hard", math.inf
    if min_score < 0 and not (scores < 0).any():
        min_score = 0.0
    given = segments, scores, sigma, min_score, groups, max_keep
    return ops.soft_nms(*given, method=name, threshold=threshold, dialect=dialect)


def vote(kept: Tensor, segments: Tensor, scores: Tensor, threshold: float, weigh_by_tiou: bool) -> Tensor:
    voted = ops.segment_vote(kept, segments, scores, threshold, weigh_by_tiou=weigh_by_tiou, dialect=_DIALECT)
    return voted.to(kept.dtype) if kept.is_floating_point() else voted


def suppress(
    segments: Tensor,
    scores: Tensor,
    labels: Tensor,
    decay: Decay,
    max_keep: int,
    *,
    soft: bool,
    by_class: bool = False,
    voting_threshold: float = 0.0,
    weigh_by_tiou: bool = False,
) -> Kept:
    """All classes in one call. Only class-blind NMS votes. ``max_keep`` of 0 or less caps nothing."""
    if labels.shape != segments.shape[:1]:
        raise ValueError(f"cls_idxs must have shape ({len(segments)},), got {tuple(labels.shape)}")
    if segments.numel() == 0:
        return segments.new_empty(0, 2), scores.new_empty(0), labels.new_empty(0)
    groups = labels if by_class else None
    if by_class and labels.is_floating_point():
        groups = (labels.double() + 0.0).view(torch.int64)  # equal labels have equal bits, once -0 is 0
    limit = max_keep if max_keep > 0 else None
    if soft:
        kept, kept_scores = soft_picks(segments, scores, decay, groups, limit)
    else:
        kept = hard_picks(segments, scores, decay.iou_threshold, decay.min_score, groups, limit)
        kept_scores = scores.detach().index_select(0, kept)
    kept_segments = segments.detach().index_select(0, kept)
    if voting_threshold > 0 and not by_class:
        kept_segments = vote(kept_segments, segments, scores, voting_threshold, weigh_by_tiou)
    return kept_segments, kept_scores, labels.index_select(0, kept)


def cut(found: Kept, max_seg_num: int) -> Kept:
    """``batched_nms`` ends on a slice, so 0 keeps nothing and -1 drops the last row."""
    if max_seg_num > 0:
        return found
    return found[0][:max_seg_num], found[1][:max_seg_num], found[2][:max_seg_num]


class NMSop:
    """Class-blind hard NMS, called as the original's autograd function is."""

    @staticmethod
    def apply(
        segs: Tensor, scores: Tensor, cls_idxs: Tensor, iou_threshold: float, min_score: float, max_num: int
    ) -> Kept:
        """The kept segments (``Tensor[K, 2]``), scores and labels, best first."""
        decay = Decay(iou_threshold, 0.0, min_score, HARD)
        return suppress(segs, scores, cls_idxs, decay, max_num, soft=False)


class SoftNMSop:
    """Class-blind soft-NMS, called as the original's autograd function is."""

    @staticmethod
    def apply(
        segs: Tensor,
        scores: Tensor,
        cls_idxs: Tensor,
        iou_threshold: float,
        sigma: float,
        min_score: float,
        method: int,
        max_num: int,
        t1: float = 0.0,
        t2: float = 0.0,
    ) -> Kept:
        """The kept segments (``Tensor[K, 2]``), their decayed scores and their labels, best first."""
        decay = Decay(iou_threshold, sigma, min_score, method, t1, t2)
        return suppress(segs, scores, cls_idxs, decay, max_num, soft=True)


@dataclass(frozen=True)
class ActionFormerNMS:
    """ActionFormer's two functions. Its forks differ in the weight of a vote."""

    weigh_by_tiou: bool

    def batched_nms(
        self,
        segs: Tensor,
        scores: Tensor,
        cls_idxs: Tensor,
        iou_threshold: float,
        min_score: float,
        max_seg_num: int,
        use_soft_nms: bool = True,
        multiclass: bool = True,
        sigma: float = 0.5,
        voting_thresh: float = 0.75,
    ) -> Kept:
        """The kept segments (``Tensor[K, 2]``), scores and labels, best first, on the input's device."""
        found = suppress(
            segs,
            scores,
            cls_idxs,
            Decay(iou_threshold, sigma, min_score, GAUSSIAN),
            max_seg_num,
            soft=use_soft_nms,
            by_class=multiclass,
            voting_threshold=voting_thresh,
            weigh_by_tiou=self.weigh_by_tiou,
        )
        return cut(found, max_seg_num)

    def seg_voting(
        self,
        nms_segs: Tensor,
        all_segs: Tensor,
        all_scores: Tensor,
        iou_threshold: float,
        score_offset: float = 1.5,
    ) -> Tensor:
        """Moves each kept segment to the weighted mean of its voters. ``score_offset`` has no effect."""
        return vote(nms_segs, all_segs, all_scores, iou_threshold, self.weigh_by_tiou)
