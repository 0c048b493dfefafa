"""Cuts long videos into pieces that fit in memory, and still give the detections of the whole."""

import math
from typing import NamedTuple

from cbr_fast.model import CBR
from cbr_fast.model.stem import overhang
from cbr_fast.ops.sliding_windows import Span

BATCH_BYTES = {"cpu": 256 << 20, "cuda": 2 << 30}
_ALIGNMENT = 32  # the prefix table's block, so that a piece's sums round as the whole video's would


class Piece(NamedTuple):
    """Holds the units ``[first, last)`` of a video, and owns the windows that start in its span."""

    span: Span
    first: int
    last: int


def units_at_once(model: CBR) -> int:
    """How many units fit the working memory that a pack may have on the model's device."""
    architecture, branch = model.recipe.architecture, model.branches()[-1]
    windows = sum(1 / stride for _, stride in model.recipe.decoding.windows)
    values_a_unit = (
        model.width * (1 + 2 * architecture.merge_rows)
        + 6 * (architecture.stem_width + len(architecture.stem_dilations))
        + len(architecture.regions) * architecture.hidden
        + windows * (5 * branch.stage.head.out_features + 32)
    )
    return int(BATCH_BYTES[model.device.type] / (4 * values_a_unit))


def cut(model: CBR, length: float, most_units: int, longest_given: float = 0) -> list[Piece]:
    """The pieces of a video of ``length`` units. Given segments may be longer than any sliding window."""
    total = math.ceil(length)
    whole = [Piece(Span(length), 0, total)]
    if total <= most_units:
        return whole
    longest = max(model.reach, math.ceil(longest_given))
    margin = _align(model.reach + overhang(model.recipe.architecture, longest + 2 * model.reach + 2) + 2)
    size = _align(max(most_units - 2 * margin - longest, 2 * margin))
    if total <= size + 2 * margin + longest:
        return whole
    pieces = []
    for begin in range(0, total, size):
        first, last = max(begin - margin, 0), min(begin + size + longest + margin, total)
        pieces.append(Piece(Span(length, begin, begin + size, origin=first), first, last))
    return pieces


def _align(units: float) -> int:
    return math.ceil(units / _ALIGNMENT) * _ALIGNMENT
