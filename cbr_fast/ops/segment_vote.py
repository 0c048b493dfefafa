"""Segment voting, which refines the bounds of what NMS kept."""

from typing import Any

from torch import Tensor

from cbr_fast.ops import _checks, suppression
from cbr_fast.ops._native import _C, allocate, launch, register, scratch


def _run(
    kept: Tensor,
    segments: Tensor,
    scores: Tensor,
    threshold: float,
    weigh_by_tiou: bool,
    allow_reversed: bool,
) -> Tensor:
    dtype = _checks.real_dtype(kept, segments)
    kept, segments = _checks.segments("kept", kept, dtype), _checks.segments("segments", segments, dtype)
    scores = _checks.numbers("scores", scores, dtype, segments.shape[0])
    voted, allowed = allocate(kept, *kept.shape), (allow_reversed, False)
    room = scratch(kept, _C.suppression_scratch_bytes(0))
    bad_rows = launch("segment_vote", kept, segments, scores, allowed, threshold, weigh_by_tiou, voted, room)
    for row, (bounds, weights) in zip(bad_rows, [(segments, scores), (kept, None)], strict=True):
        if row < bounds.shape[0]:
            raise suppression.bad_row(bounds, weights, row, allowed)
    return voted


def _shapes(kept: Tensor, segments: Tensor, *_: Any) -> Tensor:
    return kept.new_empty(kept.shape, dtype=_checks.real_dtype(kept, segments))


_segment_vote = register(
    "segment_vote(Tensor kept, Tensor segments, Tensor scores, float threshold, bool weigh_by_tiou, "
    "bool allow_reversed) -> Tensor",
    _run,
    _shapes,
    waits=True,
)


def segment_vote(
    kept: Tensor,
    segments: Tensor,
    scores: Tensor,
    threshold: float,
    *,
    weigh_by_tiou: bool = False,
    dialect: suppression.Dialect = suppression.PLAIN,
) -> Tensor:
    """Moves each kept segment to the weighted mean of the segments with tIoU >= ``threshold``. No gradient.

    One that nothing votes for stays where it is. Bad values are errors, as in `soft_nms`.

    Args:
        kept: ``Tensor[K, 2]``, ``[start, end)`` in any unit.
        segments: ``Tensor[N, 2]``, the voters, in the same unit.
        scores: ``Tensor[N]``, their weights.
        threshold: the least tIoU of a voter.
        weigh_by_tiou: also multiplies each weight by the tIoU.
        dialect: only ``allow_reversed`` matters.

    Returns:
        ``Tensor[K, 2]``.

    Examples:
        >>> import torch
        >>> from cbr_fast import ops
        >>> segments = torch.tensor([[0.0, 10], [1, 11], [20, 30]])
        >>> ops.segment_vote(segments[:1], segments, torch.tensor([0.75, 0.25, 0.5]), threshold=0.5)
        tensor([[ 0.2500, 10.2500]])
    """
    return _segment_vote(kept, segments, scores, threshold, weigh_by_tiou, dialect.allow_reversed)
