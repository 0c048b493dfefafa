"""Multi-scale sliding windows (section 3.2)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def sliding_windows(
    scales: Sequence[tuple[float, float]],
    lengths: Sequence[float],
    spans: Sequence[tuple[float, float]] | None = None,
) -> tuple[Tensor, Tensor]:
    """The windows of every scale in every video, by video and then by start, which suits the caches.

    Args:
        scales: (length, stride) pairs, in units.
        lengths: of the videos. The last window of a scale is cut off at its video's end.
        spans: for each video, a ``[begin, end)`` outside which no window is to start.

    Returns:
        The windows, float64 ``Tensor[N, 2]``, and the video of each, ``Tensor[N]``.
    """
    size, stride = np.array(sorted(scales), dtype=np.float64).T
    length = np.array(lengths, dtype=np.float64)[:, None]
    stop = np.ceil((length - size).clip(min=0) / stride) + 1
    stop = np.minimum(stop, np.ceil(length / stride))
    stop[:, 1:] *= size[:-1] < length  # once a scale spans the video, longer ones would only repeat it
    first = np.zeros_like(stop)
    if spans is not None:
        first, last = np.ceil(np.array(spans, dtype=np.float64).T[..., None] / stride)
        stop = np.minimum(stop, last)

    counts = (stop - first).clip(min=0).astype(np.int64).ravel()
    run = np.repeat(np.arange(counts.size), counts)
    videos, scale = np.divmod(run, len(size))
    starts = (np.arange(len(run)) + (first.ravel() - (counts.cumsum() - counts))[run]) * stride[scale]
    windows = np.stack([starts, np.minimum(starts + size[scale], length[videos, 0])], axis=1)
    order = np.lexsort((starts, videos))
    return torch.from_numpy(windows[order]), torch.from_numpy(videos[order])
