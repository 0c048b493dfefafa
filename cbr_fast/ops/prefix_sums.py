"""Prefix tables, from which the mean of any run of rows follows in constant time."""

from typing import NamedTuple

from torch import Tensor

from cbr_fast.ops import _checks
from cbr_fast.ops._native import _C, allocate, launch, register
from cbr_fast.ops.linear import multiply


class PrefixTable(NamedTuple):
    """Stands in for ``features`` in the pooling ops, which then skip the summing. Gradients still flow.

    It is a snapshot: make a new one after changing the features in place.
    """

    features: Tensor
    sums: Tensor
    offsets: Tensor | None


def table_rows(rows: int) -> int:
    """The height of the table for ``rows`` rows, as laid out in csrc/common/prefix_table.h."""
    return rows + 2 * ((rows + _C.BLOCK_ROWS - 1) // _C.BLOCK_ROWS) + 1


def compute_sums(features: Tensor, offsets: Tensor | None) -> Tensor:
    features = _checks.features(features)
    rows, width = features.shape
    sums = allocate(features, table_rows(rows), width, dtype=_checks.sum_dtype(features.dtype))
    launch("prefix_sums", features, _checks.offsets(offsets, rows), sums)
    return sums


def _shapes(features: Tensor, offsets: Tensor | None) -> Tensor:
    dtype = _checks.sum_dtype(features.dtype)
    return features.new_empty(table_rows(features.shape[0]), features.shape[1], dtype=dtype)


_prefix_sums = register("prefix_sums(Tensor features, Tensor? offsets) -> Tensor", compute_sums, _shapes)


def prefix_sums(features: Tensor, offsets: Tensor | None = None) -> PrefixTable:
    """Sums the rows once, for pooling many times.

    Args:
        features: ``Tensor[T, D]``.
        offsets: ``Tensor[V + 1]``, for packed videos: video v has rows ``offsets[v]:offsets[v + 1]``.
    """
    return PrefixTable(features, _prefix_sums(features, offsets), offsets)


class ProjectedTable(NamedTuple):
    """What `pooled_mlp` reads: the prefix sums of every row's projection."""

    sums: Tensor
    rows: int
    offsets: Tensor | None


def _project(features: Tensor, weight: Tensor, offsets: Tensor | None) -> Tensor:
    features = _checks.features(features)
    rows, width = features.shape
    weight = _checks.numbers("weight", weight, features.dtype, "H", width)
    if features.dtype != _checks.sum_dtype(features.dtype):
        projected = features.new_empty(rows, len(weight))
        return compute_sums(multiply(features, weight, None, projected), offsets)
    # The product goes straight into the table and is summed there, which halves the memory.
    sums = allocate(features, table_rows(rows), len(weight))
    launch("prefix_sums", multiply(features, weight, None, sums[:rows]), _checks.offsets(offsets, rows), sums)
    return sums


def _projected_shapes(features: Tensor, weight: Tensor, offsets: Tensor | None) -> Tensor:
    dtype = _checks.sum_dtype(features.dtype)
    return features.new_empty(table_rows(features.shape[0]), weight.shape[0], dtype=dtype)


_projected_sums = register(
    "projected_sums(Tensor features, Tensor weight, Tensor? offsets) -> Tensor", _project, _projected_shapes
)


def projected_sums(features: Tensor, weight: Tensor, offsets: Tensor | None = None) -> ProjectedTable:
    """The prefix sums of ``features @ weight.T``, for `pooled_mlp`. No gradient.

    Args:
        features: ``Tensor[T, D]``. The product is taken in this dtype.
        weight: ``Tensor[R * H, D]``: for each region in turn, its block of the first layer.
        offsets: ``Tensor[V + 1]``, for packed videos.
    """
    return ProjectedTable(_projected_sums(features, weight, offsets), features.shape[0], offsets)
