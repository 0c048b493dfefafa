"""The best truth for each window."""

from typing import Any

import torch
from torch import Tensor

from cbr_fast.ops import _checks
from cbr_fast.ops._native import allocate, launch, register


def _run(
    windows: Tensor, truths: Tensor, videos: Tensor | None, offsets: Tensor | None
) -> tuple[Tensor, Tensor]:
    dtype = _checks.real_dtype(windows, truths)
    windows, truths = _checks.segments("windows", windows, dtype), _checks.segments("truths", truths, dtype)
    count = windows.shape[0]
    videos, offsets = _checks.packing(videos, offsets, count, truths.shape[0])
    overlaps, indices = allocate(windows, count), allocate(windows, count, dtype=torch.int64)
    launch("match", windows, truths, videos, offsets, overlaps, indices)
    return overlaps, indices


def _shapes(windows: Tensor, truths: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    overlaps = windows.new_empty(windows.shape[0], dtype=_checks.real_dtype(windows, truths))
    return overlaps, torch.empty_like(overlaps, dtype=torch.int64)


_match = register(
    "match(Tensor windows, Tensor truths, Tensor? videos, Tensor? offsets) -> (Tensor, Tensor)", _run, _shapes
)


def match(
    windows: Tensor, truths: Tensor, *, videos: Tensor | None = None, offsets: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Each window's highest tIoU with a truth, and that truth's index, without an N x M matrix. No gradient.

    The index is -1 where nothing overlaps, and the lower one on a tie. A window with a NaN bound gets NaN
    and -1; a truth with one matches nothing. For the best window of each truth, swap the arguments.

    Args:
        windows: ``Tensor[N, 2]``.
        truths: ``Tensor[M, 2]``.
        videos: ``Tensor[N]``, the video of each window, for packed videos.
        offsets: ``Tensor[V + 1]``: video v has ``truths[offsets[v]:offsets[v + 1]]``.
    """
    return _match(windows, truths, videos, offsets)
