"""What hard and soft NMS share: options, checks of values, and the steps around their CUDA kernels."""

from typing import NamedTuple

import torch
from torch import Tensor

from cbr_fast.ops import _native

DECAYS = ("hard", "linear", "gaussian")
NO_LIMIT = 2**62
_STATUS_SIZE = 6  # of Status in csrc/cuda/grouping.cuh, which begins with refused, kept and dropped

Inputs = tuple[Tensor, Tensor, Tensor | None, Tensor | None]  # segments, scores, groups and videos
ValueRule = tuple[bool, bool]  # whether reversed segments are allowed, and whether infinite scores are


class Dialect(NamedTuple):
    """Departures from the plain rules, which let the drop-ins give other detectors' exact answers.

    Attributes:
        inclusive: a tIoU equal to the threshold counts.
        padding: added to both lengths in the union, in the segments' unit.
        allow_reversed: a reversed segment overlaps nothing, and is no error.
        keep_first: soft-NMS keeps the best of each group even under ``min_score``.
        threshold_per_length: soft-NMS raises the threshold by this times the kept segment's length.
    """

    inclusive: bool = False
    padding: float = 0.0
    allow_reversed: bool = False
    keep_first: bool = False
    threshold_per_length: float = 0.0


PLAIN = Dialect()


def keep_limits(max_keep: int | None, max_keep_per_video: int | None) -> tuple[int, int]:
    limits = (
        NO_LIMIT if max_keep is None else max_keep,
        NO_LIMIT if max_keep_per_video is None else max_keep_per_video,
    )
    if min(limits) < 0:
        raise ValueError(f"max_keep and max_keep_per_video must be 0 or more, got {min(limits)}")
    return limits


def bad_row(segments: Tensor, scores: Tensor | None, row: int, allowed: ValueRule) -> ValueError:
    start, end = segments[row].tolist()
    is_reversed = end < start and not allowed[0]
    cause = "ends before it starts" if is_reversed else "has a NaN, infinite or overflowing value"
    score = "" if scores is None else f", score {scores[row].item()}"
    return ValueError(f"row {row} {cause}: segment [{start}, {end}]{score}")


def check_values(allowed: ValueRule, *pairs: tuple[Tensor, Tensor | None]) -> None:
    """Names the first bad row among pairs of segments and scores. On a GPU it waits once."""
    first = pairs[0][0]
    if _native.uses_cuda_kernels(first.device):
        statuses = first.new_zeros(len(pairs), _STATUS_SIZE, dtype=torch.int64)
        for pair, status in zip(pairs, statuses, strict=True):
            _native.launch("survey", *pair, None, None, allowed, status, None, None, None)
        rows = [len(pair[0]) - status[0] for pair, status in zip(pairs, statuses.tolist(), strict=True)]
    else:
        rows = [_native.launch("first_bad_row", *pair, allowed) for pair in pairs]
    for (segments, scores), row in zip(pairs, rows, strict=True):
        if row < segments.shape[0]:
            raise bad_row(segments, scores, row, allowed)


class Survey:
    """The first and last steps of both kinds of NMS on CUDA. csrc/cuda/kernels.h describes the tensors."""

    def __init__(self, inputs: Inputs, allowed: ValueRule, ranks: Tensor | None = None) -> None:
        segments, scores, groups, videos = inputs
        self.segments, self.scores, self.videos, self.allowed = segments, scores, videos, allowed
        slots = 0 if groups is None and videos is None else 2 * len(segments)
        self.status = segments.new_zeros(_STATUS_SIZE + slots, dtype=torch.int64)
        places = self.status.new_empty(len(segments))
        in_order = scores.sort().values if ranks is not None and scores.dtype == torch.float64 else None
        _native.launch("survey", *inputs, allowed, self.status, places, in_order, ranks)
        self.places, self.order = places.sort()

    def finish(self, merits: Tensor, limits: tuple[int, int]) -> tuple[Tensor, Tensor]:
        """The kept indices and their merits, best first. This is the call's one wait."""
        total, per_video = limits
        best, indices = merits.sort(descending=True, stable=True)
        if self.videos is None:
            total = min(limits)
        elif per_video < len(merits):
            by_video = self.videos[indices].sort(stable=True)
            _native.launch("cap_each_video", *by_video, indices, per_video, self.status, merits)
            best, indices = merits.sort(descending=True, stable=True)
        refused, kept, dropped = self.status[:3].tolist()
        if refused:
            raise bad_row(self.segments, self.scores, len(merits) - refused, self.allowed)
        size = min(kept - dropped, total)
        return indices[:size], best[:size]
