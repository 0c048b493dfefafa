"""All the weights of a detector, and the way from units to candidate detections (Figure 1)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cbr_fast.model.cascade import Clips, cascade, settle
from cbr_fast.model.recipe import Recipe
from cbr_fast.model.stage import Stage
from cbr_fast.model.stem import Stem


class Candidates(NamedTuple):
    segments: Tensor
    scores: Tensor
    labels: Tensor
    videos: Tensor


class Branch(nn.Module):
    """A stage with its own stem, so that the two stages can be trained apart."""

    def __init__(self, width: int, class_count: int, recipe: Recipe) -> None:
        super().__init__()
        self.stem = Stem(width, recipe)
        self.stage = Stage(self.stem.width, class_count, recipe)


class Network(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int, class_count: int, recipe: Recipe, proposals_only: bool) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))
        self.proposer = Branch(width, 1, recipe) if recipe.proposal_stage else None
        self.classifier = None if self.proposer and proposals_only else Branch(width, class_count, recipe)

    def branches(self) -> dict[str, Branch]:
        named = {"proposal": self.proposer, "detection": self.classifier}
        return {name: branch for name, branch in named.items() if branch is not None}

    def to_units(self, rows: Tensor, merge_rows: int) -> Tensor:
        """One video's rows, standardised, with each ``merge_rows`` of them averaged into a unit."""
        rows = rows.to(self.mean.dtype)
        if merge_rows > 1:
            whole = len(rows) // merge_rows * merge_rows
            rest = [rows[whole:].mean(dim=0, keepdim=True)] if whole < len(rows) else []
            rows = torch.cat(
                [rows[:whole].unflatten(0, (whole // merge_rows, merge_rows)).mean(dim=1), *rest]
            )
        return (rows - self.mean).div_(self.deviation)

    def forward(
        self, units: Tensor, offsets: Tensor, clips: Clips, recipe: Recipe, proposals: bool
    ) -> Candidates:
        if self.proposer is not None:
            stem, stage = self.proposer.stem, self.proposer.stage
            found = cascade(stage, stem(units, offsets), offsets, clips, recipe.proposal_steps, recipe)
        if self.classifier is not None and not (self.proposer and proposals):
            if self.proposer is not None:
                clips = clips._replace(
                    windows=settle(found.windows, clips.limits, recipe.round_between_steps)
                )
                clips = clips.select(~(found.scores[:, 0] <= recipe.proposal_threshold))
            stem, stage = self.classifier.stem, self.classifier.stage
            found = cascade(stage, stem(units, offsets), offsets, clips, recipe.detection_steps, recipe)

        if proposals:
            return Candidates(
                found.windows, found.scores.amax(dim=1), torch.zeros_like(found.labels), clips.videos
            )
        # Written so that NaN passes, to be reported and not to vanish.
        passing = ~(found.scores < recipe.min_score)
        if recipe.scoring == "softmax":
            passing &= found.labels[:, None] == torch.arange(passing.shape[1], device=passing.device)
        rows, labels = passing.nonzero(as_tuple=True)
        return Candidates(found.windows[rows], found.scores[rows, labels], labels, clips.videos[rows])
