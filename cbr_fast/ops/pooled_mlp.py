"""One cascade step in one kernel: pooling, the hidden layer and the output layer."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from cbr_fast.ops import _checks
from cbr_fast.ops._native import _C, allocate, launch, register
from cbr_fast.ops.linear import multiply
from cbr_fast.ops.prefix_sums import ProjectedTable, table_rows
from cbr_fast.ops.regions import Region, count, flatten

_HIDDEN_VALUES_AT_ONCE = 1 << 24


def _run(
    sums: Tensor,
    windows: Tensor,
    head_weight: Tensor,
    head_bias: Tensor,
    bias: Tensor,
    length_weight: Tensor | None,
    rows: int,
    regions: list[float],
    videos: Tensor | None,
    offsets: Tensor | None,
) -> Tensor:
    if rows < 0:
        raise ValueError(f"rows must be 0 or more, got {rows}")
    dtype = _checks.sum_dtype(sums.dtype)
    bias = _checks.numbers("bias", bias, dtype, "H")
    hidden = len(bias)
    sums = _checks.numbers(
        "the table", sums, dtype, table_rows(rows), count(regions, _C.MAX_REGIONS) * hidden
    )
    if length_weight is not None:
        length_weight = _checks.numbers("length_weight", length_weight, dtype, hidden)
    head_weight = _checks.numbers("head_weight", head_weight, dtype, "O", hidden)
    head_bias = _checks.numbers("head_bias", head_bias, dtype, len(head_weight))
    windows = _checks.segments("windows", windows)
    videos, offsets = _checks.packing(videos, offsets, len(windows), rows)
    if head_weight.numel() == 0:
        raise ValueError(f"head_weight must not be empty, got shape {tuple(head_weight.shape)}")

    def run_kernel(part: slice, *head_and_output: Tensor | None) -> None:
        ids = None if videos is None else videos[part]
        launch(
            "pooled_mlp",
            sums,
            rows,
            windows[part],
            regions,
            ids,
            offsets,
            bias,
            length_weight,
            *head_and_output,
        )

    output = allocate(sums, len(windows), len(head_weight))
    if len(head_weight) <= _C.MAX_FUSED_OUTPUTS:
        run_kernel(slice(None), head_weight, head_bias, output)
        return output
    # A wide head is faster as a matrix product, over as much of the hidden layer as is cheap to hold.
    step = max(_HIDDEN_VALUES_AT_ONCE // hidden, 1)
    scratch = allocate(sums, min(step, len(windows)), hidden)
    for first in range(0, len(windows), step):
        part, activations = slice(first, first + step), scratch[: len(windows) - first]
        run_kernel(part, None, None, activations)
        multiply(activations, head_weight, head_bias, output[part])
    return output


def _shapes(sums: Tensor, windows: Tensor, head_weight: Tensor, *_: Any) -> Tensor:
    return sums.new_empty(windows.shape[0], head_weight.shape[0])


_pooled_mlp = register(
    "pooled_mlp(Tensor sums, Tensor windows, Tensor head_weight, Tensor head_bias, Tensor bias, "
    "Tensor? length_weight, SymInt rows, float[] regions, Tensor? videos, Tensor? offsets) -> Tensor",
    _run,
    _shapes,
)


def pooled_mlp(
    table: ProjectedTable,
    windows: Tensor,
    regions: Sequence[Region],
    bias: Tensor,
    head_weight: Tensor,
    head_bias: Tensor,
    *,
    length_weight: Tensor | None = None,
    videos: Tensor | None = None,
) -> Tensor:
    """``head(relu(linear(region_pool(features))))``, without touching the features. No gradient.

    A mean and a linear layer commute, so the layer is applied to each row once, by `projected_sums`.

    Args:
        table: from `projected_sums`, R * H wide.
        windows: ``Tensor[N, 2]``.
        regions: R regions, at most 32.
        bias: ``Tensor[H]``.
        head_weight: ``Tensor[O, H]``.
        head_bias: ``Tensor[O]``.
        length_weight: ``Tensor[H]``, added to the hidden layer times ``log(max(window length, 1))``.
        videos: ``Tensor[N]``, the video of each window, if the table is of packed videos.

    Returns:
        ``Tensor[N, O]``, float32 or float64.
    """
    sums, rows, offsets = table
    return _pooled_mlp(
        sums, windows, head_weight, head_bias, bias, length_weight, rows, flatten(regions), videos, offsets
    )
