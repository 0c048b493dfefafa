"""RoI align in one dimension."""

from typing import Any

from torch import Tensor

from cbr_fast.ops import _checks
from cbr_fast.ops._native import allocate, launch, register

_MAX_SAMPLES = 1 << 20


def _check_sampling(bins: int, samples: int) -> None:
    if bins < 1:
        raise ValueError(f"bins must be 1 or more, got {bins}")
    if not 0 <= samples <= _MAX_SAMPLES:
        raise ValueError(f"samples must be from 0 to {_MAX_SAMPLES}, got {samples}")


def _align(
    features: Tensor,
    bins: int,
    segments: Tensor,
    samples: int,
    aligned: bool,
    videos: Tensor | None,
    offsets: Tensor | None,
) -> Tensor:
    _check_sampling(bins, samples)
    features, segments = _checks.features(features), _checks.segments("segments", segments)
    count, (rows, width) = segments.shape[0], features.shape
    videos, offsets = _checks.packing(videos, offsets, count, rows)
    pooled = allocate(features, count, bins, width)
    launch("roi_align", features, segments, (bins, samples, aligned), videos, offsets, pooled)
    return pooled


def _shapes(features: Tensor, bins: int, segments: Tensor, *_: Any) -> Tensor:
    dtype = _checks.feature_dtype(features)
    return features.new_empty(segments.shape[0], bins, features.shape[1], dtype=dtype)


def _spread(
    gradient: Tensor,
    rows: int,
    segments: Tensor,
    samples: int,
    aligned: bool,
    videos: Tensor | None,
    offsets: Tensor | None,
) -> Tensor:
    _checks.allow_atomics("the gradient of cbr_fast's roi_align", gradient)
    segments = _checks.segments("segments", segments)
    dtype = _checks.sum_dtype(gradient.dtype)
    wide = _checks.numbers("gradient", gradient, dtype, len(segments), "bins", "D")
    _, bins, width = wide.shape
    _check_sampling(bins, samples)
    videos, offsets = _checks.packing(videos, offsets, len(segments), rows)
    spread = allocate(wide, rows, width).zero_()
    launch("roi_align_backward", wide, segments, (bins, samples, aligned), videos, offsets, spread)
    return spread.to(gradient.dtype)


def _spread_shapes(gradient: Tensor, rows: int, *_: Any) -> Tensor:
    return gradient.new_empty(rows, gradient.shape[2])


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    first, _, segments, ctx.samples, ctx.aligned, videos, offsets = inputs
    ctx.first_shape = first.shape
    ctx.save_for_backward(segments, videos, offsets)


# Each op is the other's transpose.
def _align_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    segments, *packing = ctx.saved_tensors
    return _spread_op(gradient, ctx.first_shape[0], segments, ctx.samples, ctx.aligned, *packing), *[None] * 6


def _spread_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    segments, *packing = ctx.saved_tensors
    return _align_op(gradient, ctx.first_shape[1], segments, ctx.samples, ctx.aligned, *packing), *[None] * 6


_SEGMENTS = "Tensor segments, int samples, bool aligned, Tensor? videos, Tensor? offsets"
_align_op = register(
    f"roi_align(Tensor features, SymInt bins, {_SEGMENTS}) -> Tensor", _align, _shapes, _align_backward, _save
)
_spread_op = register(
    f"roi_align_backward(Tensor gradient, SymInt rows, {_SEGMENTS}) -> Tensor",
    _spread,
    _spread_shapes,
    _spread_backward,
    _save,
)


def roi_align(
    features: Tensor,
    segments: Tensor,
    bins: int,
    samples: int = 0,
    *,
    aligned: bool = True,
    videos: Tensor | None = None,
    offsets: Tensor | None = None,
) -> Tensor:
    """Cuts each segment into bins and averages interpolated samples in each. Gradients go to the features.

    A sample more than a row outside the video counts as zeros. A bound that is not finite gives NaN.

    Args:
        features: ``Tensor[T, D]``.
        segments: ``Tensor[N, 2]``, ``[start, end)`` in rows from the start of the segment's video.
        bins: how many equal parts.
        samples: evenly spaced samples a bin; 0 takes the bin's length, rounded up.
        aligned: row k covers ``[k, k + 1)``, as in the other ops, and an empty segment gives zeros. If
            false, row k is the point k and a segment is at least one row long, as in G-TAD's Align1D.
        videos: ``Tensor[N]``, the video of each segment, for packed videos.
        offsets: ``Tensor[V + 1]``: video v has rows ``offsets[v]:offsets[v + 1]``.

    Returns:
        ``Tensor[N, bins, D]``.

    Examples:
        >>> import torch
        >>> from cbr_fast import ops
        >>> features = torch.tensor([[1.0], [2], [4], [8]])
        >>> ops.roi_align(features, torch.tensor([[0, 4]]), bins=2).tolist()
        [[[1.5], [6.0]]]
    """
    return _align_op(features, bins, segments, samples, aligned, videos, offsets)
