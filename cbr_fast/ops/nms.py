"""Greedy non-maximum suppression."""

from typing import Any

import torch
from torch import Tensor

from cbr_fast.ops import _checks, _native, crossover, suppression
from cbr_fast.ops.suppression import PLAIN, Dialect


def _run(
    segments: Tensor,
    scores: Tensor,
    threshold: float,
    groups: Tensor | None,
    videos: Tensor | None,
    max_keep: int | None,
    max_keep_per_video: int | None,
    inclusive: bool,
    padding: float,
    allow_reversed: bool,
) -> Tensor:
    if threshold != threshold:
        raise ValueError("threshold must be a number, got nan")
    segments = _checks.segments("segments", segments)
    count = segments.shape[0]
    scores = _checks.numbers("scores", scores, _checks.real_dtype(scores), count)
    groups, videos = _checks.ids("groups", groups, count), _checks.ids("videos", videos, count)
    limits = suppression.keep_limits(max_keep, max_keep_per_video)
    rule = (0, threshold, 0.0, inclusive, padding, 1.0, 0.0)
    inputs, allowed = (segments, scores, groups, videos), (allow_reversed, True)
    return crossover.run("nms", inputs, allowed, rule, limits)[0]


def _shapes(segments: Tensor, *_: Any) -> Tensor:
    return segments.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)


_nms = _native.register(
    "nms(Tensor segments, Tensor scores, float threshold, Tensor? groups, Tensor? videos, SymInt? max_keep, "
    "SymInt? max_keep_per_video, bool inclusive, float padding, bool allow_reversed) -> Tensor",
    _run,
    _shapes,
    waits=True,
)


def nms(
    segments: Tensor,
    scores: Tensor,
    threshold: float,
    groups: Tensor | None = None,
    max_keep: int | None = None,
    *,
    videos: Tensor | None = None,
    max_keep_per_video: int | None = None,
    dialect: Dialect = PLAIN,
) -> Tensor:
    """Keeps each segment whose tIoU with every better kept one is at most ``threshold``.

    Args:
        segments: ``Tensor[N, 2]``, ``[start, end)`` in any unit. A bound that is not finite, or an end
            before its start, is an error.
        scores: ``Tensor[N]``. NaN is an error.
        threshold: compared in the dtype in which `tiou` would answer.
        groups: ``Tensor[N]`` of any integers, such as classes. Groups never suppress each other.
        max_keep: caps the whole result.
        videos: ``Tensor[N]`` of any integers. Videos never suppress each other either.
        max_keep_per_video: caps each video, over all its groups.
        dialect: other detectors' variants of the rules.

    Returns:
        ``Tensor[K]``, int64: the kept indices by descending score, and the lower index first on a tie.

    Examples:
        >>> import torch
        >>> from cbr_fast import ops
        >>> segments = torch.tensor([[0.0, 10], [1, 11], [20, 30]])
        >>> ops.nms(segments, torch.tensor([0.9, 0.8, 0.7]), threshold=0.5)
        tensor([0, 2])
    """
    return _nms(segments, scores, threshold, groups, videos, max_keep, max_keep_per_video, *dialect[:3])
