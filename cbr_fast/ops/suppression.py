"""What hard and soft NMS share: options, errors, and the call of their kernels."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from cbr_fast.ops import _native

DECAYS = ("hard", "linear", "gaussian")
NO_LIMIT = 2**62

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


def run_kernel(kernel: str, inputs: Inputs, allowed: ValueRule, *options: Any) -> list[Tensor]:
    """The kept indices, and for ``soft_nms`` their scores. On a GPU it waits once."""
    segments, scores = inputs[:2]
    count = segments.shape[0]
    outputs = [_native.allocate(scores, count, dtype=torch.int64)]
    if kernel == "soft_nms":
        outputs.append(_native.allocate(scores, count))
    room = _native.scratch(segments, _native._C.suppression_scratch_bytes(count))
    size = _native.launch(kernel, *inputs, allowed, *options, *outputs, room)
    if size < 0:
        raise bad_row(segments, scores, ~size, allowed)
    return [output.narrow_copy(0, 0, size) if room is None else output[:size] for output in outputs]
