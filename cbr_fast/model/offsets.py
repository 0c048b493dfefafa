"""Offset codings (section 3.3): how the step from a window to its truth is written as two numbers."""

from typing import NamedTuple

import torch
from torch import Tensor

from cbr_fast.model.settings import Architecture


class OffsetCoding(NamedTuple):
    """`encode` gives the offsets that `move_windows` undoes when it has this ``move`` and scale."""

    move: str
    units_per_offset: float = 1.0
    rounds_truths: bool = False

    def encode(self, windows: Tensor, truths: Tensor) -> Tensor:
        if self.rounds_truths:  # Eq. 3
            starts, ends = truths.round().unbind(1)
            truths = torch.stack([starts, ends.maximum(starts + 1)], dim=1)
        if self.move == "parameterized":  # Eq. 2
            shift = (truths - windows).mean(dim=1, keepdim=True) / windows.diff()
            return torch.cat([shift, (truths.diff() / windows.diff()).log()], dim=1)
        one_offset = windows.diff() if self.move == "lengths" else self.units_per_offset
        return (windows - truths) / one_offset  # Eq. 4


def offset_coding(architecture: Architecture) -> OffsetCoding | None:
    return {
        "unit": OffsetCoding("units", rounds_truths=True),
        "frame": OffsetCoding("units", 1 / architecture.frames_per_unit),
        "relative": OffsetCoding("lengths"),
        "parameterized": OffsetCoding("parameterized"),
        "none": None,
    }[architecture.offsets]
