"""The MLP of one stage (section 3.4)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from cbr_fast import ops
from cbr_fast.model.recipe import Recipe


class Prediction(NamedTuple):
    logits: Tensor  # (N, classes), with the background first under softmax scoring
    offsets: Tensor  # (N, classes, 2), or (N, 1, 2) where all classes share them


class Stage(nn.Module):
    def __init__(self, width: int, class_count: int, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.regions = [ops.Region(*region) for region in recipe.regions]
        self.logit_count = class_count + (recipe.scoring == "softmax")
        offset_count = class_count if recipe.scoring == "softmax" else 1
        bound = (len(self.regions) * width) ** -0.5
        # One block for each region, so that projecting all of them is one matrix product with no copy.
        self.weight = nn.Parameter(
            torch.empty(len(self.regions), recipe.hidden, width).uniform_(-bound, bound)
        )
        self.bias = nn.Parameter(torch.zeros(recipe.hidden))
        self.length_weight = nn.Parameter(torch.zeros(recipe.hidden)) if recipe.log_length else None
        self.head = nn.Linear(recipe.hidden, self.logit_count + 2 * offset_count)
        if recipe.scoring == "quality":  # most targets are 0, and starting near them keeps early steps small
            nn.init.constant_(self.head.bias[: self.logit_count], -3)

    def forward(self, pooled: Tensor, windows: Tensor) -> Prediction:
        """The literal form, on each window's pooled regions."""
        by_region = pooled.unflatten(1, (len(self.regions), -1)).transpose(0, 1)
        hidden = (by_region @ self.weight.mT).sum(dim=0) + self.bias
        if self.length_weight is not None:
            hidden = hidden + windows.diff().clamp(min=1).log().to(hidden.dtype) * self.length_weight
        hidden = nn.functional.dropout(hidden.relu(), self.recipe.dropout, self.training)
        return self._split(self.head(hidden))

    def predictor(
        self, units: Tensor, offsets: Tensor, videos: Tensor, passes: int
    ) -> Callable[[Tensor], Prediction]:
        """Maps one window for each of ``videos`` to its prediction; cheapest if called ``passes`` times."""
        # Projecting a unit costs what the first layer costs for a window, so the fewer of the two go through.
        if passes * len(videos) < len(units):
            table = ops.prefix_sums(units, offsets)
            return lambda windows: self(ops.region_pool(table, windows, self.regions, videos=videos), windows)
        projected = ops.projected_sums(units, self.weight.flatten(0, 1), offsets)
        layers = self.regions, self.bias, self.head.weight, self.head.bias
        return lambda windows: self._split(
            ops.pooled_mlp(projected, windows, *layers, length_weight=self.length_weight, videos=videos)
        )

    def probabilities(self, logits: Tensor) -> Tensor:
        """``Tensor[N, classes]``, without the background."""
        return logits.softmax(dim=1)[:, 1:] if self.recipe.scoring == "softmax" else logits.sigmoid()

    def _split(self, outputs: Tensor) -> Prediction:
        return Prediction(
            outputs[:, : self.logit_count], outputs[:, self.logit_count :].unflatten(1, (-1, 2))
        )


def offsets_of(prediction: Prediction, labels: Tensor) -> Tensor:
    """``Tensor[N, 2]``: each window's offsets for its class."""
    if prediction.offsets.shape[1] == 1:
        return prediction.offsets[:, 0]
    return prediction.offsets.take_along_dim(labels[:, None, None], dim=1)[:, 0]
