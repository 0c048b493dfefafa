"""What hard and soft NMS share: options, checks of values, and the sorting around their CUDA kernels."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from cbr_fast.ops import _checks, _native

DECAYS = ("hard", "linear", "gaussian")
NO_LIMIT = 2**62


class Dialect(NamedTuple):
    """Departures from the plain rules, which let the drop-ins give other detectors' exact answers."""

    inclusive: bool = False  # a tIoU equal to the threshold counts
    padding: float = 0.0  # added to both lengths in the union
    allow_reversed: bool = False  # a reversed segment overlaps nothing, and is no error
    keep_first: bool = False  # soft-NMS keeps the best of each group even under min_score
    threshold_per_length: float = 0.0  # soft-NMS raises the threshold with the kept segment's length


PLAIN = Dialect()


def keep_limits(max_keep: int | None, max_keep_per_video: int | None) -> tuple[int, int]:
    limits = (
        NO_LIMIT if max_keep is None else max_keep,
        NO_LIMIT if max_keep_per_video is None else max_keep_per_video,
    )
    if min(limits) < 0:
        raise ValueError(f"max_keep and max_keep_per_video must be 0 or more, got {min(limits)}")
    return limits


def check_values(
    segments: Tensor, scores: Tensor | None, allow_reversed: bool, allow_infinite_scores: bool
) -> None:
    """Names the first bad row."""
    options = allow_reversed, allow_infinite_scores
    if not _native.uses_cuda_kernels(segments.device) and _native.launch(
        "values_are_good", segments, scores, *options
    ):
        return
    _checks.same_device(segments, scores)
    # Within this limit, no length or union overflows.
    good = segments.abs() <= torch.finfo(segments.dtype).max / 8
    if not allow_reversed:
        good &= segments.diff() >= 0
    if scores is not None:
        good &= (scores.abs() <= (math.inf if allow_infinite_scores else torch.finfo(scores.dtype).max))[
            :, None
        ]
    if good.all():
        return
    row = int((~good).nonzero()[0, 0])
    start, end = segments[row].tolist()
    is_reversed = end < start and not allow_reversed
    cause = "ends before it starts" if is_reversed else "has a NaN, infinite or overflowing value"
    score = "" if scores is None else f", score {scores[row].item()}"
    raise ValueError(f"row {row} {cause}: segment [{start}, {end}]{score}")


class Timeline(NamedTuple):
    """Segments by video, then group, then start."""

    indices: Tensor
    groups: Tensor  # numbered from 0, in order
    group_offsets: Tensor


def sort_by_group_and_start(segments: Tensor, groups: Tensor | None, videos: Tensor | None) -> Timeline:
    indices = segments[:, 0].argsort()
    all_ids = [ids for ids in (groups, videos) if ids is not None]
    if not all_ids:
        bounds = torch.arange(2, device=indices.device) * len(indices)
        return Timeline(indices, torch.zeros_like(indices), bounds)
    for ids in all_ids:
        indices = indices[ids[indices].argsort(stable=True)]
    is_boundary = torch.zeros(len(indices) + 1, dtype=torch.bool, device=indices.device)
    is_boundary[:: len(indices)] = True
    for ids in all_ids:
        is_boundary[1:-1] |= ids[indices].diff() != 0
    return Timeline(indices, is_boundary[:-1].cumsum(0) - 1, is_boundary.nonzero()[:, 0])


def best_first(scores: Tensor) -> Tensor:
    return (scores + 0.0).argsort(descending=True, stable=True)  # the addition turns -0 into 0


def apply_limits(kept: Tensor, videos: Tensor | None, limits: tuple[int, int]) -> Tensor:
    total, per_video = limits
    if videos is None:
        return kept[: min(limits)]
    if per_video < len(kept):
        sorted_videos, order = videos[kept].sort(stable=True)
        places = torch.arange(len(kept), device=kept.device) - torch.searchsorted(
            sorted_videos, sorted_videos
        )
        kept = kept[order[places < per_video].sort().values]
    return kept[:total]
