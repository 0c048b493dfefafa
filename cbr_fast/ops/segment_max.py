"""Max pooling over segments."""

from typing import Any

import torch
from torch import Tensor

from cbr_fast.ops import _checks
from cbr_fast.ops._native import allocate, launch, register


def _run(
    features: Tensor, segments: Tensor, videos: Tensor | None, offsets: Tensor | None
) -> tuple[Tensor, Tensor]:
    features, segments = _checks.features(features), _checks.segments("segments", segments)
    shape = segments.shape[0], features.shape[1]
    videos, offsets = _checks.packing(videos, offsets, shape[0], features.shape[0])
    maxima, rows = allocate(features, *shape), allocate(features, *shape, dtype=torch.int64)
    launch("segment_max", features, segments, videos, offsets, maxima, rows)
    return maxima, rows


def _shapes(features: Tensor, segments: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    maxima = features.new_empty(segments.shape[0], features.shape[1], dtype=_checks.feature_dtype(features))
    return maxima, torch.empty_like(maxima, dtype=torch.int64)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.rows = inputs[0].shape[0]
    ctx.save_for_backward(output[1])


def _backward(ctx: Any, gradient: Tensor, _: Tensor | None) -> tuple[Tensor | None, ...]:
    (rows,) = ctx.saved_tensors
    wide = gradient.to(_checks.sum_dtype(gradient.dtype))
    # Empty segments name row -1, and add into a spare first row.
    spread = wide.new_zeros(ctx.rows + 1, wide.shape[1]).scatter_add_(0, rows + 1, wide)
    return spread[1:].to(gradient.dtype), None, None, None


_segment_max = register(
    "segment_max(Tensor features, Tensor segments, Tensor? videos, Tensor? offsets) -> (Tensor, Tensor)",
    _run,
    _shapes,
    _backward,
    _save,
)


def segment_max(
    features: Tensor, segments: Tensor, *, videos: Tensor | None = None, offsets: Tensor | None = None
) -> Tensor:
    """The maximum of each column over the rows that a segment touches. The first maximum gets the gradient.

    A segment is clipped to its video; an empty one gives zeros. A NaN bound or feature gives NaN.

    Args:
        features: ``Tensor[T, D]``.
        segments: ``Tensor[N, 2]``, ``[start, end)`` in rows from the start of the segment's video.
        videos: ``Tensor[N]``, the video of each segment, for packed videos.
        offsets: ``Tensor[V + 1]``: video v has rows ``offsets[v]:offsets[v + 1]``.

    Returns:
        ``Tensor[N, D]``.
    """
    return _segment_max(features, segments, videos, offsets)[0]
