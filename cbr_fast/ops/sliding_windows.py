"""Multi-scale sliding windows (section 3.2), made on the device that uses them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from cbr_fast.ops._native import allocate, launch, upload


class Windows(NamedTuple):
    """Windows of packed videos, in units from the start of their own video."""

    bounds: Tensor  # (N, 2) float64
    videos: Tensor  # (N,) int64
    limits: Tensor  # (N, 2) float64: what each window must stay within as it moves

    def select(self, chosen: Tensor) -> "Windows":
        return Windows(*(part[chosen] for part in self))


class Span(NamedTuple):
    """The windows of a video that start in ``[begin, end)``, with their bounds counted from ``origin``."""

    video_length: float
    begin: float = 0
    end: float = math.inf
    origin: float = 0


def sliding_windows(
    scales: Sequence[tuple[float, float]],
    spans: Sequence[Span],
    reach: float = math.inf,
    device: torch.device | str = "cpu",
) -> Windows:
    """The windows of every scale in every span, by span and then by start, which suits the caches.

    Args:
        scales: (length, stride) pairs. The last window of a scale is cut off at its video's end.
        spans: each counts as a video of its own.
        reach: how far outside a window its limits lie, unless the video ends first.
        device: where to make them. Nothing waits for it.
    """
    lengths, strides = np.array(sorted(scales), dtype=np.float64).T
    video_length, begin, end, origin = np.array(spans, dtype=np.float64).T[..., None]
    stops = np.ceil((video_length - lengths).clip(min=0) / strides) + 1
    stops = np.minimum(stops, np.ceil(np.minimum(video_length, end) / strides))
    stops[:, 1:] *= lengths[:-1] < video_length  # once a scale spans the video, longer ones only repeat it
    firsts = np.ceil(begin / strides)
    counts = (stops - firsts).clip(min=0)
    before = counts.cumsum().reshape(counts.shape) - counts

    runs = np.empty((*counts.shape, 7))  # the fields of WindowRun in csrc/common/sliding_windows.h
    for field, values in enumerate((before, counts, firsts, lengths, strides, video_length, origin)):
        runs[..., field] = values
    table, count = upload(torch.from_numpy(runs.reshape(-1, 7)), torch.device(device)), int(counts.sum())
    videos = allocate(table, count, dtype=torch.int64)
    windows = Windows(allocate(table, count, 2), videos, allocate(table, count, 2))
    launch("sliding_windows", table, len(scales), reach, *windows)
    return windows
