"""Checks of what people pass to a model, with errors that name the culprit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from cbr_fast.data.messages import quoted
from cbr_fast.errors import InputError
from cbr_fast.model.packing import Packing, Truths
from cbr_fast.ops._native import upload


def check_features(features: Any, width: int, name: str) -> None:
    """For an array, a tensor, or a file of rows."""
    shape = tuple(features.shape)
    if len(shape) != 2 or shape[1] != width:
        hint = " It looks transposed." if len(shape) == 2 and shape[0] == width else ""
        raise InputError(f"The model takes features of shape (T, {width}), but {name} has {shape}.{hint}")
    dtype = getattr(features, "dtype", torch.float32)
    if dtype.is_complex if isinstance(dtype, torch.dtype) else dtype.kind not in "fiub":
        raise InputError(f"Features must be real numbers, but {name} has {dtype}.")


def numbers(values: Any, name: str, dtype: torch.dtype | None = None) -> Tensor:
    try:
        array = values if torch.is_tensor(values) else np.array(values)
        return torch.as_tensor(array, dtype=dtype).detach().cpu()
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers, got {quoted(values)}.") from error


def checked_segments(segments: Any, name: str) -> Tensor:
    """``Tensor[N, 2]`` of float64, on the CPU."""
    segments = numbers(segments, name, torch.float64)
    if segments.numel() == 0:
        return segments.reshape(0, 2)
    if segments.dim() != 2 or segments.shape[1] != 2:
        raise InputError(f"{name} must have shape (N, 2), got {tuple(segments.shape)}.")
    refuse_first(~segments.isfinite().all(dim=1), segments, name, "is not finite")
    return segments


def checked_labels(labels: Any, count: int, class_count: int, name: str) -> Tensor:
    """``Tensor[count]`` of int64, on the CPU."""
    labels = numbers(labels, name)
    if labels.shape != (count,):
        shape = tuple(labels.shape)
        raise InputError(f"{name} must have shape ({count},), one for each segment, got {shape}.")
    if count and labels.is_floating_point():
        raise InputError(f"{name} must be integers, got {labels.dtype}.")
    outside = (labels < 0) | (labels >= class_count)
    refuse_first(outside, labels, name, f"is not a class from 0 to {class_count - 1}")
    return labels.long()


def refuse_first(is_bad: Tensor, values: Tensor, name: str, cause: str) -> None:
    for index in is_bad.nonzero()[:1, 0].tolist():
        raise InputError(f"{name}[{index}] {cause}: {values[index].tolist()}.")


def packed_truths(
    targets: Sequence[Mapping[str, Any]] | None,
    row_counts: Sequence[int],
    class_count: int,
    merge_rows: int,
    packing: Packing,
) -> Truths:
    """``targets`` count rows, as `CBR` takes them. An action that sticks out of its video is clipped."""
    if targets is None or isinstance(targets, Mapping) or len(targets) != len(row_counts):
        raise InputError(
            f"In training mode, targets must be a list with a dict for each of the {len(row_counts)} videos. "
            "To get detections, call .eval() first."
        )
    parts = [torch.zeros(1, 4, dtype=torch.float64, device="cpu")]
    for video, (target, rows) in enumerate(zip(targets, row_counts, strict=True)):
        if not isinstance(target, Mapping) or not target.keys() >= {"segments", "labels"}:
            raise InputError(f"targets[{video}] must be a dict with the keys 'segments' and 'labels'.")
        name = f"targets[{video}]['segments']"
        segments = checked_segments(target["segments"], name)
        refuse_first(segments.diff()[:, 0] <= 0, segments, name, "does not end after it starts")
        clipped = segments.clamp(0, rows)
        refuse_first(clipped.diff()[:, 0] <= 0, segments, name, f"lies outside the video's {rows} rows")
        labels = checked_labels(target["labels"], len(segments), class_count, f"targets[{video}]['labels']")
        parts.append(torch.column_stack([clipped / merge_rows, labels, torch.full_like(labels, video)]))
    table = upload(torch.cat(parts), packing.starts.device)
    return Truths(table[:, :2] + packing.starts[table[:, 3:].long()], table[:, 2].long())
