"""From the rows of packed videos to a model's units, in one pass."""

from typing import Any

import torch
from torch import Tensor

from cbr_fast.ops import _checks
from cbr_fast.ops._native import allocate, launch, register


def _run(
    rows: Tensor,
    mean: Tensor,
    scale: Tensor,
    limit: float,
    row_offsets: Tensor,
    unit_offsets: Tensor,
    unit_count: int,
    rows_a_unit: int,
) -> Tensor:
    rows = _checks.features(rows)
    width, dtype = rows.shape[1], _checks.sum_dtype(rows.dtype)
    mean, scale = _checks.numbers("mean", mean, dtype, width), _checks.numbers("scale", scale, dtype, width)
    if not len(row_offsets) == len(unit_offsets) > 1:
        raise ValueError("row_offsets and unit_offsets must bound the same videos, and at least one")
    offsets = _checks.offsets(row_offsets, len(rows)), _checks.offsets(unit_offsets, unit_count)
    units = allocate(mean, unit_count, width)
    launch("standardise", rows, *offsets, rows_a_unit, mean, scale, limit, units)
    return units


def _shapes(rows: Tensor, *rest: Any) -> Tensor:
    unit_count = rest[-2]
    return rows.new_empty(unit_count, rows.shape[1], dtype=_checks.sum_dtype(rows.dtype))


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    rows, mean, scale, ctx.limit, row_offsets, unit_offsets, _, ctx.rows_a_unit = inputs
    ctx.save_for_backward(rows, mean, scale, row_offsets, unit_offsets)


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    rows, mean, scale, row_offsets, unit_offsets = ctx.saved_tensors
    if ctx.rows_a_unit > 1:
        places = torch.arange(len(rows), device=rows.device)
        videos = torch.searchsorted(row_offsets, places, right=True) - 1
        units = (places - row_offsets[videos]) // ctx.rows_a_unit
        sizes = (row_offsets.diff()[videos] - units * ctx.rows_a_unit).clamp(max=ctx.rows_a_unit)
        gradient = gradient[unit_offsets[videos] + units] / sizes[:, None]
    within_limit = ((rows - mean) * scale).abs() <= ctx.limit
    return gradient * scale * within_limit, *[None] * 7


_standardise = register(
    "standardise(Tensor rows, Tensor mean, Tensor scale, float limit, Tensor row_offsets, "
    "Tensor unit_offsets, SymInt unit_count, int rows_a_unit) -> Tensor",
    _run,
    _shapes,
    _backward,
    _save,
)


def standardise(
    rows: Tensor,
    mean: Tensor,
    scale: Tensor,
    limit: float,
    row_offsets: Tensor,
    unit_offsets: Tensor,
    unit_count: int,
    rows_a_unit: int,
) -> Tensor:
    """Holds ``(rows - mean) * scale`` within ``limit`` of 0, and averages each ``rows_a_unit`` rows.

    A value that is not finite makes its unit's value NaN. Gradients go to the rows.

    Args:
        rows: ``Tensor[T, D]``, of packed videos.
        mean: ``Tensor[D]``.
        scale: ``Tensor[D]``.
        limit: may be infinite.
        row_offsets: ``Tensor[V + 1]``, where each video's rows begin.
        unit_offsets: ``Tensor[V + 1]``, where its units begin. Its last unit may have fewer rows.
        unit_count: the last of ``unit_offsets``, which on a GPU could not be read without waiting.
        rows_a_unit: at least 1.

    Returns:
        ``Tensor[unit_count, D]``, float32 or float64.
    """
    return _standardise(rows, mean, scale, limit, row_offsets, unit_offsets, unit_count, rows_a_unit)
