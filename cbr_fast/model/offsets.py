"""Offset codings (section 3.3): how the step from a window to its truth is written as two numbers."""

import torch
from torch import Tensor

from cbr_fast.model.recipe import Recipe


def encode_offsets(windows: Tensor, truths: Tensor, recipe: Recipe) -> Tensor:
    if recipe.offsets == "parameterized":  # Eq. 2
        shift = (_centres(truths) - _centres(windows)) / windows.diff()
        return torch.cat([shift, (truths.diff() / windows.diff()).log()], dim=1)
    if recipe.offsets == "unit":  # Eq. 3
        starts, ends = truths.round().unbind(1)
        truths = torch.stack([starts, ends.maximum(starts + 1)], dim=1)
    return (windows - truths) / _units_per_offset(windows, recipe)  # Eq. 4


def apply_offsets(windows: Tensor, offsets: Tensor, recipe: Recipe) -> Tensor:
    offsets = offsets.to(windows.dtype)
    if recipe.offsets == "parameterized":
        centres = _centres(windows) + offsets[:, :1] * windows.diff()
        halves = windows.diff() * offsets[:, 1:].exp() / 2
        return torch.cat([centres - halves, centres + halves], dim=1)
    return windows - offsets * _units_per_offset(windows, recipe)


def _centres(segments: Tensor) -> Tensor:
    return segments.mean(dim=1, keepdim=True)


def _units_per_offset(windows: Tensor, recipe: Recipe) -> Tensor | float:
    if recipe.offsets == "relative":
        return windows.diff()
    if recipe.offsets == "frame":
        assert recipe.frames_per_unit is not None
        return 1 / recipe.frames_per_unit
    return 1.0
