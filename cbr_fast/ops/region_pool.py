"""Mean pooling over segments, and over regions around windows."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from cbr_fast.ops import _checks
from cbr_fast.ops._native import _C, allocate, launch, register, scratch
from cbr_fast.ops.prefix_sums import PrefixTable, compute_sums, table_rows
from cbr_fast.ops.regions import Region, context_regions, count, flatten


def _pool(
    features: Tensor,
    sums: Tensor | None,
    windows: Tensor,
    regions: list[float],
    videos: Tensor | None,
    offsets: Tensor | None,
) -> Tensor:
    _checks.check_shape("features", features, ("T", "D"))
    rows, width = features.shape
    dtype = _checks.feature_dtype(features)
    if sums is None:  # first, so that a GPU sums while the rest is checked
        sums = compute_sums(features, offsets)
    else:
        sums = _checks.numbers("the prefix table", sums, _checks.sum_dtype(dtype), table_rows(rows), width)
    windows = _checks.segments("segments", windows)
    videos, offsets = _checks.packing(videos, offsets, windows.shape[0], rows)
    pooled = allocate(features, windows.shape[0], count(regions, _C.MAX_REGIONS) * width, dtype=dtype)
    launch("region_pool", sums, rows, windows, regions, videos, offsets, pooled)
    return pooled


def _shapes(features: Tensor, sums: Tensor | None, windows: Tensor, regions: list[float], *_: Any) -> Tensor:
    width = len(regions) // 4 * features.shape[1]
    return features.new_empty(windows.shape[0], width, dtype=_checks.feature_dtype(features))


def _spread(
    gradient: Tensor,
    rows: int,
    windows: Tensor,
    regions: list[float],
    videos: Tensor | None,
    offsets: Tensor | None,
) -> Tensor:
    windows = _checks.segments("segments", windows)
    videos, offsets = _checks.packing(videos, offsets, len(windows), rows)
    region_count = count(regions, _C.MAX_REGIONS)
    width = gradient.shape[-1] // region_count
    dtype = _checks.feature_dtype(gradient)
    gradient = _checks.numbers("gradient", gradient, dtype, len(windows), region_count * width)
    spread = allocate(gradient, rows, width)
    size = _C.spreading_scratch_bytes(
        len(windows) * region_count, rows, width * _checks.sum_dtype(dtype).itemsize
    )
    launch(
        "region_pool_backward", gradient, windows, regions, videos, offsets, spread, scratch(gradient, size)
    )
    return spread


def _spread_shapes(gradient: Tensor, rows: int, windows: Tensor, regions: list[float], *_: Any) -> Tensor:
    return gradient.new_empty(rows, gradient.shape[1] // (len(regions) // 4))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    first, _, windows, ctx.regions, videos, offsets = inputs
    ctx.rows = first.shape[0]
    ctx.save_for_backward(windows, videos, offsets)


# Pooling and spreading are linear and each is the other's transpose, so derivatives of any order exist.
def _pool_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    windows, videos, offsets = ctx.saved_tensors
    return _spread_op(gradient, ctx.rows, windows, ctx.regions, videos, offsets), *[None] * 5


def _spread_backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    windows, videos, offsets = ctx.saved_tensors
    return _pool_op(gradient, None, windows, ctx.regions, videos, offsets), *[None] * 5


_WINDOWS = "Tensor windows, float[] regions, Tensor? videos, Tensor? offsets"
_pool_op = register(
    f"region_pool(Tensor features, Tensor? sums, {_WINDOWS}) -> Tensor", _pool, _shapes, _pool_backward, _save
)
_spread_op = register(
    f"region_pool_backward(Tensor gradient, SymInt rows, {_WINDOWS}) -> Tensor",
    _spread,
    _spread_shapes,
    _spread_backward,
    _save,
)


def region_pool(
    features: Tensor | PrefixTable,
    windows: Tensor,
    regions: Sequence[Region],
    *,
    videos: Tensor | None = None,
    offsets: Tensor | None = None,
) -> Tensor:
    """The mean of the features over each region of each window. Gradients go to the features.

    Row k covers ``[k, k + 1)`` and counts by the part that a region covers. A region is clipped to its
    video; an empty one gives zeros, and a NaN bound gives NaN.

    Args:
        features: ``Tensor[T, D]``, or its `prefix_sums`.
        windows: ``Tensor[N, 2]``, ``[start, end)`` in rows from the start of the window's video.
        regions: R regions.
        videos: ``Tensor[N]``, the video of each window, for packed videos.
        offsets: ``Tensor[V + 1]``: video v has rows ``offsets[v]:offsets[v + 1]``. A table has its own.

    Returns:
        ``Tensor[N, R * D]``, in the features' dtype.

    Examples:
        >>> import torch
        >>> from cbr_fast import ops
        >>> features = torch.tensor([[1.0], [2], [4], [8]])
        >>> halves = [ops.Region(0, 0.5), ops.Region(0.5, 1)]
        >>> ops.region_pool(features, torch.tensor([[0, 4]]), halves).tolist()
        [[1.5, 6.0]]
    """
    sums = None
    if isinstance(features, PrefixTable):
        if offsets is not None:
            raise ValueError("a prefix table has its own offsets: give them to prefix_sums instead")
        features, sums, offsets = features
    most = _C.MAX_REGIONS
    if len(regions) <= most:
        return _pool_op(features, sums, windows, flatten(regions), videos, offsets)
    parts = [flatten(regions[first : first + most]) for first in range(0, len(regions), most)]
    return torch.cat([_pool_op(features, sums, windows, part, videos, offsets) for part in parts], dim=1)


def segment_mean(
    features: Tensor | PrefixTable,
    segments: Tensor,
    *,
    videos: Tensor | None = None,
    offsets: Tensor | None = None,
) -> Tensor:
    """The mean of the features over each segment, by the rules of `region_pool`.

    Args:
        features: ``Tensor[T, D]``, or its `prefix_sums`.
        segments: ``Tensor[N, 2]``, ``[start, end)`` in rows from the start of the segment's video.
        videos: ``Tensor[N]``, the video of each segment, for packed videos.
        offsets: ``Tensor[V + 1]``: video v has rows ``offsets[v]:offsets[v + 1]``. A table has its own.

    Returns:
        ``Tensor[N, D]``, in the features' dtype.

    Examples:
        >>> import torch
        >>> from cbr_fast import ops
        >>> features = torch.tensor([[1.0], [2], [4], [8]])
        >>> ops.segment_mean(features, torch.tensor([[0, 2], [1.5, 2.5]])).tolist()
        [[1.5], [3.0]]
    """
    return region_pool(features, segments, [Region(0, 1)], videos=videos, offsets=offsets)


def window_pool(
    features: Tensor | PrefixTable,
    windows: Tensor,
    context: float,
    *,
    videos: Tensor | None = None,
    offsets: Tensor | None = None,
) -> Tensor:
    """The means before, inside and after each window (Eq. 1 of the paper), by the rules of `region_pool`.

    Args:
        features: ``Tensor[T, D]``, or its `prefix_sums`.
        windows: ``Tensor[N, 2]``, ``[start, end)`` in rows from the start of the window's video.
        context: how many rows on either side.
        videos: ``Tensor[N]``, the video of each window, for packed videos.
        offsets: ``Tensor[V + 1]``: video v has rows ``offsets[v]:offsets[v + 1]``. A table has its own.

    Returns:
        ``Tensor[N, 3 * D]``, in the features' dtype.

    Examples:
        >>> import torch
        >>> from cbr_fast import ops
        >>> features = torch.tensor([[1.0], [2], [4], [8]])
        >>> ops.window_pool(features, torch.tensor([[1, 3]]), context=1).tolist()
        [[1.0, 3.0, 8.0]]
    """
    return region_pool(features, windows, context_regions(context), videos=videos, offsets=offsets)
