"""What is done to each unit before pooling. Its cost does not grow with the number of windows."""

import math
from typing import TypeVar, cast

import torch
from torch import Tensor, nn

from cbr_fast import ops
from cbr_fast.model.packing import Packing
from cbr_fast.model.settings import Architecture
from cbr_fast.ops.convolve import convolve, tap_shifts
from cbr_fast.ops.linear import Linear

Length = TypeVar("Length", float, Tensor)


class Stem(nn.Module):
    """Narrows the features, then lets each unit see its neighbours, ever further off. Or does nothing."""

    taps: Tensor

    def __init__(self, width: int, architecture: Architecture) -> None:
        super().__init__()
        self.width = architecture.stem_width or width
        self.contexts, self.dilations = architecture.stem_contexts, architecture.stem_dilations
        self.narrow = Linear(width, self.width) if architecture.stem_width else nn.Identity()
        self.layers = nn.ModuleList(Linear(3 * self.width, self.width) for _ in self.contexts)
        self.convolutions = nn.ModuleList(Linear(3 * self.width, self.width) for _ in self.dilations)
        if self.dilations:
            self.mix, self.norm = Linear(self.width, self.width), nn.LayerNorm(self.width)
            self.register_buffer("taps", tap_shifts(self.dilations))

    def forward(self, units: Tensor, packing: Packing, dropout: float = 0.0) -> Tensor:
        """``dropout`` silences channels of the convolutions, for a whole video at a time."""
        units = self.narrow(units)
        if self.contexts:
            places = torch.arange(len(units), device=units.device)
            videos = packing.videos_at(places)
            own = (places - packing.starts[videos])[:, None] + torch.arange(2, device=units.device)
            for context, layer in zip(self.contexts, self.layers, strict=True):
                around = ops.window_pool(units, own, context, videos=videos, offsets=packing.starts)
                units = units + layer(around).relu()
        if not self.dilations:
            return units

        units, gains = self.mix(units.relu()), None
        if dropout:
            gains = units.new_empty(len(self.dilations), len(packing.lengths), self.width)
            gains = gains.bernoulli_(1 - dropout).div_(1 - dropout)
        pairs = zip(self.dilations, cast(list[Linear], self.convolutions), strict=True)
        layers = [(dilation, layer.weight, layer.bias) for dilation, layer in pairs]
        return self.norm(convolve(units, packing.starts, layers, self.taps, gains))


def overhang(architecture: Architecture, length: Length) -> Length:
    """How many units beyond either end of a window of this length can affect its prediction."""
    regions = architecture.regions
    lengths = max(max(-start, -end, start - 1, end - 1, 0) for start, end, _, _ in regions)
    shift = max(abs(shift) for region in regions for shift in region[2:])
    stem = sum(architecture.stem_dilations) + sum(map(math.ceil, architecture.stem_contexts))
    return lengths * length + shift + stem
