"""The MLP of one stage (section 3.4)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from cbr_fast import ops
from cbr_fast.model.offsets import offset_coding
from cbr_fast.model.scoring import SCORINGS
from cbr_fast.model.settings import Architecture
from cbr_fast.ops.linear import Linear, linear, needs_gradient


class Stage(nn.Module):
    """Maps a window to its outputs: the logits of its classes, and then its pairs of offsets."""

    def __init__(self, width: int, class_count: int, architecture: Architecture) -> None:
        super().__init__()
        self.regions = [ops.Region(*region) for region in architecture.regions]
        self.scoring = SCORINGS[architecture.scoring](class_count)
        self.coding = offset_coding(architecture)
        hidden, bound = architecture.hidden, (len(self.regions) * width) ** -0.5
        # One block for each region, so that projecting all of them is one matrix product with no copy.
        self.weight = nn.Parameter(torch.empty(len(self.regions), hidden, width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(hidden))
        self.length_weight = nn.Parameter(torch.zeros(hidden)) if architecture.log_length else None
        self.head = Linear(hidden, self.scoring.logit_count + 2 * self.scoring.offset_pairs)
        if self.scoring.initial_bias is not None:
            nn.init.constant_(self.head.bias[: self.scoring.logit_count], self.scoring.initial_bias)

    def forward(self, pooled: Tensor, lengths: Tensor, dropout: float = 0.0) -> Tensor:
        """The literal form, on each window's pooled regions (N, R * D) and its length (N, 1)."""
        hidden = linear(pooled, self.weight.transpose(0, 1).flatten(1), self.bias)
        if self.length_weight is not None:
            hidden = hidden + lengths.clamp(min=1).log().to(hidden.dtype) * self.length_weight
        outputs = self.head(nn.functional.dropout(hidden.relu(), dropout))
        return outputs.to(torch.promote_types(outputs.dtype, torch.float32))

    def predictor(self, units: Tensor, starts: Tensor, videos: Tensor, passes: int) -> Callable[..., Tensor]:
        """Maps one window for each of ``videos`` to its outputs; cheapest if called ``passes`` times."""
        # Projecting a unit costs what the first layer costs for a window, so the fewer of the two go through.
        # Only the literal form has a gradient.
        if needs_gradient(units, self.weight) or passes * len(videos) < len(units):
            table = ops.prefix_sums(units, starts)
            return lambda bounds: self(
                ops.region_pool(table, bounds, self.regions, videos=videos), lengths=bounds.diff()
            )
        projected = ops.projected_sums(units, self.weight.flatten(0, 1), starts)
        layers = self.regions, self.bias, self.head.weight, self.head.bias
        return lambda bounds: ops.pooled_mlp(
            projected, bounds, *layers, length_weight=self.length_weight, videos=videos
        )

    def logits(self, outputs: Tensor) -> Tensor:
        return outputs[:, : self.scoring.logit_count]

    def offsets(self, outputs: Tensor, labels: Tensor) -> Tensor:
        """``Tensor[N, 2]``: each window's offsets for the class in ``labels``."""
        pairs = outputs[:, self.scoring.logit_count :].unflatten(1, (-1, 2))
        return pairs[:, 0] if pairs.shape[1] == 1 else pairs.take_along_dim(labels[:, None, None], 1)[:, 0]
