"""What is done to each unit before pooling. Its cost does not grow with the number of windows."""

import math
from typing import TypeVar

import torch
from torch import Tensor, nn

from cbr_fast import ops
from cbr_fast.model.packing import Packing
from cbr_fast.model.settings import Architecture

Length = TypeVar("Length", float, Tensor)


class Stem(nn.Module):
    """Narrows the features, then lets each unit see its neighbours, ever further off. Or does nothing."""

    taps: Tensor

    def __init__(self, width: int, architecture: Architecture) -> None:
        super().__init__()
        self.width = architecture.stem_width or width
        self.contexts, dilations = architecture.stem_contexts, architecture.stem_dilations
        self.narrow = nn.Linear(width, self.width) if architecture.stem_width else nn.Identity()
        self.layers = nn.ModuleList(nn.Linear(3 * self.width, self.width) for _ in self.contexts)
        self.convolutions = nn.ModuleList(nn.Linear(3 * self.width, self.width) for _ in dilations)
        if dilations:
            self.mix, self.norm = nn.Linear(self.width, self.width), nn.LayerNorm(self.width)
            taps = torch.tensor([[[-step, 0, step]] for step in dilations])
            self.register_buffer("taps", taps)

    def forward(self, units: Tensor, packing: Packing, dropout: float = 0.0) -> Tensor:
        """``dropout`` silences channels of the convolutions, for a whole video at a time."""
        units = self.narrow(units)
        if not (self.layers or self.convolutions):
            return units
        places = torch.arange(len(units), device=units.device)
        videos = packing.videos_at(places)
        firsts = packing.starts[videos]
        if self.layers:
            own = (places - firsts)[:, None] + torch.arange(2, device=units.device)
            for context, layer in zip(self.contexts, self.layers, strict=True):
                around = ops.window_pool(units, own, context, videos=videos, offsets=packing.starts)
                units = units + layer(around).relu()
        if not self.convolutions:
            return units

        # Gathering the taps lets packed videos share one matrix product. Each video repeats its end units.
        lasts = packing.starts[1:][videos] - 1
        neighbours = (places[:, None] + self.taps).clamp_(firsts[:, None], lasts[:, None])
        units = self.mix(units.relu())
        if dropout:
            kept = units.new_empty(len(self.convolutions), len(packing.lengths), self.width)
            kept = kept.bernoulli_(1 - dropout).div_(1 - dropout).index_select(1, videos)
        for index, convolution in enumerate(self.convolutions):
            gathered = units.index_select(0, neighbours[index].flatten()).view(len(units), 3 * self.width)
            change = convolution(gathered).relu_()
            units = units.addcmul(change, kept[index]) if dropout else units + change
        return self.norm(units)


def overhang(architecture: Architecture, length: Length) -> Length:
    """How many units beyond either end of a window of this length can affect its prediction."""
    regions = architecture.regions
    lengths = max(max(-start, -end, start - 1, end - 1, 0) for start, end, _, _ in regions)
    shift = max(abs(shift) for region in regions for shift in region[2:])
    stem = sum(architecture.stem_dilations) + sum(map(math.ceil, architecture.stem_contexts))
    return lengths * length + shift + stem
