"""What is done to each unit before pooling. Its cost does not grow with the number of windows."""

import torch
from torch import Tensor, nn

from cbr_fast import ops
from cbr_fast.model.recipe import Recipe


class Stem(nn.Module):
    """Narrows the features, then lets each unit see its neighbours, ever further off. Or does nothing."""

    def __init__(self, width: int, recipe: Recipe) -> None:
        super().__init__()
        self.width = recipe.stem_width or width
        self.contexts = recipe.stem_contexts
        self.narrow = nn.Linear(width, self.width) if recipe.stem_width else nn.Identity()
        self.layers = nn.ModuleList(nn.Linear(3 * self.width, self.width) for _ in self.contexts)

    def forward(self, units: Tensor, offsets: Tensor) -> Tensor:
        units = self.narrow(units)
        if not self.contexts:
            return units
        rows = torch.arange(len(units), device=units.device)
        videos = torch.searchsorted(offsets, rows, right=True) - 1
        windows = (rows - offsets[videos])[:, None] + torch.arange(2, device=units.device)
        for context, layer in zip(self.contexts, self.layers, strict=True):
            units = (
                units + layer(ops.window_pool(units, windows, context, videos=videos, offsets=offsets)).relu()
            )
        return units
