"""Cuts long videos into pieces that fit in memory, and still give the detections of the whole."""

import math
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from cbr_fast.model.cascade import Clips
from cbr_fast.model.recipe import Recipe
from cbr_fast.model.windows import sliding_windows

Length = TypeVar("Length", float, Tensor)

_ALIGNMENT = 32  # the prefix table's block, so that a piece's sums round as the whole video's would


class Piece(NamedTuple):
    """Owns the windows that start in units ``[begin, end)`` of a video, and holds units ``[first, last)``."""

    video: int
    length: float  # of the whole video
    begin: int
    end: int
    first: int
    last: int


def longest_window(recipe: Recipe) -> int:
    """Also how far the cascade may move a bound outwards, which is what makes a piece's needs finite."""
    assert recipe.windows is not None
    return math.ceil(max(length for length, _ in recipe.windows))


def overhang(recipe: Recipe, length: Length) -> Length:
    """How many units beyond either end of a window of this length can affect its prediction."""
    lengths = max(max(-start, -end, start - 1, end - 1, 0) for start, end, _, _ in recipe.regions)
    units = max(abs(shift) for region in recipe.regions for shift in region[2:])
    return lengths * length + units + sum(map(math.ceil, recipe.stem_contexts))


def cut(video: int, length: float, recipe: Recipe, units_at_once: int) -> list[Piece]:
    longest, total = longest_window(recipe), math.ceil(length)
    margin = _align(longest + overhang(recipe, 3 * longest + 2) + 2)
    size = _align(max(units_at_once - 2 * margin - longest, 2 * margin))
    if total <= size + 2 * margin + longest:
        return [Piece(video, length, 0, total, 0, total)]
    return [
        Piece(
            video,
            length,
            begin,
            begin + size,
            max(begin - margin, 0),
            min(begin + size + longest + margin, total),
        )
        for begin in range(0, total, size)
    ]


def clips_of(pieces: Sequence[Piece], recipe: Recipe, device: torch.device) -> tuple[Clips, Tensor]:
    """The pieces' windows, with each piece as a packed video of its own, and the offsets of that packing."""
    assert recipe.windows is not None
    lengths = [piece.length for piece in pieces]
    windows, owners = sliding_windows(recipe.windows, lengths, [(piece.begin, piece.end) for piece in pieces])
    windows, owners = windows.to(device), owners.to(device)
    length, first = (
        torch.tensor([(p.length, p.first) for p in pieces], dtype=torch.float64).to(device)[owners].T
    )
    longest = longest_window(recipe)
    low = (windows[:, 0].floor() - longest).clamp(min=0)
    limits = torch.stack([low, (windows[:, 1].ceil() + longest).minimum(length)], dim=1)
    offsets = torch.tensor([0, *(piece.last - piece.first for piece in pieces)]).cumsum(0)
    return Clips(windows - first[:, None], owners, limits - first[:, None]), offsets.to(device)


def _align(units: float) -> int:
    return math.ceil(units / _ALIGNMENT) * _ALIGNMENT
