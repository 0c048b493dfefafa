"""The parts of the timeline that are pooled for a window."""

import math
from collections.abc import Sequence
from typing import NamedTuple


class Region(NamedTuple):
    """From ``s + start * L + start_shift`` to ``s + end * L + end_shift``, for a window ``[s, s + L)``.

    ``start`` and ``end`` are fractions of the window, and the shifts count rows. ``Region(0, 1)`` is the
    window itself, and ``Region(1, 1, end_shift=4)`` is the four rows after it.
    """

    start: float
    end: float
    start_shift: float = 0.0
    end_shift: float = 0.0


def context_regions(context: float) -> tuple[Region, Region, Region]:
    """The regions before, inside and after a window (Eq. 1), with ``context`` rows on either side."""
    if not context >= 0:
        raise ValueError(f"context must be 0 or more units, got {context}")
    return Region(0, 0, start_shift=-context), Region(0, 1), Region(1, 1, end_shift=context)


def flatten(regions: Sequence[Region]) -> list[float]:
    """In the order of the native ``Region``."""
    return [
        float(x)
        for start, end, start_shift, end_shift in regions
        for x in (start, start_shift, end, end_shift)
    ]


def count(flat: Sequence[float], most: int) -> int:
    if len(flat) % 4 or not 0 < len(flat) <= 4 * most or any(map(math.isnan, flat)):
        raise ValueError(f"regions must be 1 to {most} sets of four numbers, got {list(flat)}")
    return len(flat) // 4
