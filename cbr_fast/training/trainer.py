"""One optimisation step of one stage."""

import math

import torch
from torch import Tensor

from cbr_fast import ops
from cbr_fast.model import Recipe
from cbr_fast.model.network import Branch
from cbr_fast.model.pieces import overhang
from cbr_fast.training.augmentation import augment
from cbr_fast.training.corpus import Corpus, Excerpt
from cbr_fast.training.losses import multi_task_loss
from cbr_fast.training.sampling import JitteredSampler, LabelledSampler

_WARM_UP_SHARE = 0.1


class Trainer:
    def __init__(self, branch: Branch, corpus: Corpus, recipe: Recipe, class_count: int | None) -> None:
        """``class_count`` is None for the proposal stage, which is blind to classes."""
        self.branch, self.corpus, self.recipe = branch, corpus, recipe
        self.labels = corpus.labels if (class_count or 1) > 1 else torch.zeros_like(corpus.labels)
        # Section 3.6: ten times the actions for proposals, and as much as an average class for detection.
        background_share = 10 / 11 if class_count is None else 1 / (class_count + 1)
        self.sampler = (
            LabelledSampler(corpus, recipe, background_share)
            if recipe.sampling == "labelled"
            else JitteredSampler(corpus, recipe)
        )
        self.optimiser = torch.optim.Adam(branch.parameters(), fused=True)

    def step(self, progress: float) -> float:
        """Returns the loss. ``progress`` runs from 0 to 1."""
        self.optimiser.param_groups[0]["lr"] = self._learning_rate(progress)
        loss = self._loss()
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.item()

    def _learning_rate(self, progress: float) -> float:
        if self.recipe.schedule == "constant":
            return self.recipe.learning_rate
        if progress < _WARM_UP_SHARE:
            return self.recipe.learning_rate * progress / _WARM_UP_SHARE
        return (
            self.recipe.learning_rate
            * (1 + math.cos(math.pi * (progress - _WARM_UP_SHARE) / (1 - _WARM_UP_SHARE)))
            / 2
        )

    def _loss(self) -> Tensor:
        stem, stage, recipe = self.branch.stem, self.branch.stage, self.recipe
        sample = self.sampler.draw()
        excerpt = self.corpus.excerpt(
            sample.windows, sample.videos, overhang(recipe, sample.windows.diff()[:, 0])
        )
        excerpt = Excerpt(*(part.to(stage.bias.device) for part in excerpt))
        _, offsets, windows, videos = excerpt
        units = stem(augment(excerpt, recipe), offsets)
        pooled = ops.region_pool(units, windows, stage.regions, videos=videos, offsets=offsets)
        return multi_task_loss(stage(pooled, windows), sample, self.corpus.truths, self.labels, recipe)
