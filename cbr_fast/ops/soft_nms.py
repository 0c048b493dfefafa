"""Soft non-maximum suppression (Bodla et al., 2017)."""

import ctypes
import math
from typing import Any

import torch
from torch import Tensor

from cbr_fast.ops import _checks, _native, crossover, suppression
from cbr_fast.ops.suppression import DECAYS, PLAIN, Dialect


def _run(
    segments: Tensor,
    scores: Tensor,
    method: str,
    threshold: float,
    sigma: float,
    min_score: float,
    groups: Tensor | None,
    videos: Tensor | None,
    max_keep: int | None,
    max_keep_per_video: int | None,
    inclusive: bool,
    padding: float,
    allow_reversed: bool,
    keep_first: bool,
    threshold_per_length: float,
) -> tuple[Tensor, Tensor]:
    if method not in DECAYS:
        raise ValueError(f"method must be one of {DECAYS}, got {method!r}")
    if method == "gaussian" and not sigma > 0:
        raise ValueError(f"sigma must be positive, got {sigma}")
    # Decay would raise a negative score.
    if not min_score >= 0 or math.isnan(threshold):
        raise ValueError(
            f"min_score must be 0 or more and threshold a number, got {min_score} and {threshold}"
        )
    dtype, score_dtype = _checks.real_dtype(segments, scores), _checks.feature_dtype(scores)
    segments = _checks.segments("segments", segments, dtype)
    count = segments.shape[0]
    if scores.dtype == torch.float32 and dtype == torch.float64:
        min_score = ctypes.c_float(min_score).value  # float32 0.7 is under the double 0.7
    scores = _checks.numbers("scores", scores, dtype, count)
    groups, videos = _checks.ids("groups", groups, count), _checks.ids("videos", videos, count)
    limits = suppression.keep_limits(max_keep, max_keep_per_video)
    rule = (DECAYS.index(method), threshold, threshold_per_length, inclusive, padding, sigma, min_score)
    inputs, allowed = (segments, scores, groups, videos), (allow_reversed, False)
    kept, decayed = crossover.run("soft_nms", inputs, allowed, rule, limits, keep_first)
    return kept, _checks.plain(decayed, score_dtype)


def _shapes(segments: Tensor, scores: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    size = torch.library.get_ctx().new_dynamic_size()
    decayed = scores.new_empty(size, dtype=_checks.feature_dtype(scores))
    return scores.new_empty(size, dtype=torch.int64), decayed


_soft_nms = _native.register(
    "soft_nms(Tensor segments, Tensor scores, str method, float threshold, float sigma, float min_score, "
    "Tensor? groups, Tensor? videos, SymInt? max_keep, SymInt? max_keep_per_video, bool inclusive, "
    "float padding, bool allow_reversed, bool keep_first, float threshold_per_length) -> (Tensor, Tensor)",
    _run,
    _shapes,
    waits=True,
)


def soft_nms(
    segments: Tensor,
    scores: Tensor,
    sigma: float = 0.5,
    min_score: float = 0.001,
    groups: Tensor | None = None,
    max_keep: int | None = None,
    *,
    method: str = "gaussian",
    threshold: float = 0.0,
    videos: Tensor | None = None,
    max_keep_per_video: int | None = None,
    dialect: Dialect = PLAIN,
) -> tuple[Tensor, Tensor]:
    """Picks the best segment, lowers the scores of those that overlap it, and repeats. No gradient.

    Args:
        segments: ``Tensor[N, 2]``, ``[start, end)`` in any unit. A bound that is not finite, or an end
            before its start, is an error.
        scores: ``Tensor[N]``, all finite.
        sigma: the width of the Gaussian decay.
        min_score: a segment is dropped once its score is under this.
        groups: ``Tensor[N]`` of any integers, such as classes. Groups never affect each other.
        max_keep: caps the whole result, and stops the work early.
        method: a score is multiplied by ``exp(-tIoU**2 / sigma)`` (``"gaussian"``), ``1 - tIoU``
            (``"linear"``) or 0 (``"hard"``).
        threshold: only a tIoU above this decays a score.
        videos: ``Tensor[N]`` of any integers. Videos never affect each other either.
        max_keep_per_video: caps each video, over all its groups.
        dialect: other detectors' variants of the rules.

    Returns:
        The kept indices (``Tensor[K]``, int64) and their decayed scores, by descending score, and the lower
        index first on a tie.

    Examples:
        >>> import torch
        >>> from cbr_fast import ops
        >>> segments = torch.tensor([[0.0, 10], [1, 11], [20, 30]])
        >>> ops.soft_nms(segments, torch.tensor([0.9, 0.8, 0.7]), sigma=0.5)
        (tensor([0, 2, 1]), tensor([0.9000, 0.7000, 0.2097]))
    """
    rule = method, threshold, sigma, min_score
    return _soft_nms(segments, scores, *rule, groups, videos, max_keep, max_keep_per_video, *dialect)
