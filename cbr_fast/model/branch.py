"""One stage with a stem of its own: its losses (Eq. 7), and its scores for windows."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbr_fast import ops
from cbr_fast.model.augmentation import augment
from cbr_fast.model.cascade import Scored, cascade
from cbr_fast.model.packing import Batch, Packing, Truths
from cbr_fast.model.sampling import LabelledSampler, Sample, jittered_sample
from cbr_fast.model.scoring import BACKGROUND
from cbr_fast.model.settings import Architecture, Decoding, Recipe
from cbr_fast.model.stage import Stage
from cbr_fast.model.stem import Stem
from cbr_fast.ops.sliding_windows import Windows

_MOST_AMBIGUOUS = 0.3  # a background window with more of this teaches nothing


class Branch(nn.Module):
    def __init__(self, width: int, class_count: int | None, architecture: Architecture) -> None:
        """``class_count`` is None for the proposal stage, which is blind to classes."""
        super().__init__()
        self.proposes, self.class_count = class_count is None, class_count or 1
        self.stem = Stem(width, architecture)
        self.stage = Stage(self.stem.width, self.class_count, architecture)
        self.unit_head = nn.Linear(self.stem.width, self.class_count) if architecture.unit_scores else None
        if self.unit_head is not None:
            nn.init.constant_(self.unit_head.bias, -2)

    def labelled_sampler(self, packing: Packing, truths: Truths, recipe: Recipe) -> LabelledSampler:
        # Section 3.6: ten times the actions for proposals, and as much as an average class for detection.
        background_share = 10 / 11 if self.proposes else 1 / (self.class_count + 1)
        return LabelledSampler(self.stage, packing, self._own(truths), recipe, background_share)

    def losses(self, batch: Batch, recipe: Recipe, sample: Sample | None = None) -> dict[str, Tensor]:
        """Scalars whose sum is the loss. Without a ``sample``, one is drawn from the batch."""
        stage, training, packing = self.stage, recipe.training, batch.packing
        batch = batch._replace(truths=self._own(batch.truths))
        if sample is None and training.sampling == "labelled":
            sample = self.labelled_sampler(packing, batch.truths, recipe).draw()
        sample = sample or jittered_sample(stage, batch, recipe)
        bounds, videos = sample.bounds, sample.videos

        units = self.stem(augment(batch, sample, training), packing)
        pooled = ops.region_pool(units, bounds, stage.regions, videos=videos, offsets=packing.starts)
        zoom = batch.zoom[videos, None]
        outputs = stage(pooled, bounds.diff() * zoom, training.dropout)

        by_class, ambiguous = batch.truths.coverage(len(units), self.class_count)
        doubt = ops.segment_mean(ambiguous, bounds, videos=videos, offsets=packing.starts)[:, 0]
        is_action = sample.labels != BACKGROUND
        is_used = is_action | (doubt <= _MOST_AMBIGUOUS)
        each = stage.scoring.losses(stage.logits(outputs), sample.targets, training.focus)
        losses = {"classification": (each * is_used).mean()}
        if stage.coding:  # Eq. 8
            wanted = sample.offsets * zoom if stage.coding.move == "units" else sample.offsets
            errors = (stage.offsets(outputs, sample.labels.clamp(min=0)) - wanted.to(outputs.dtype)).abs()
            losses["regression"] = training.regression_weight * (errors.sum(dim=1) * is_action).mean()
        if self.unit_head is not None:
            logits = self.unit_head(units).to(outputs.dtype)
            targets, weights = by_class.to(logits.dtype), (1 - ambiguous).to(logits.dtype)
            total = functional.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")
            losses["units"] = total / len(units)
        return losses

    def score(self, units: Tensor, packing: Packing, windows: Windows, decoding: Decoding) -> Scored:
        units = self.stem(units, packing)
        steps = decoding.proposal_steps if self.proposes else decoding.detection_steps
        scored = cascade(self.stage, units, packing.starts, windows, steps, decoding.round_between_steps)
        if self.unit_head is None or not decoding.unit_exponent:
            return scored
        # What the units say by themselves holds down windows that only have the right surroundings.
        bounds, videos, _ = scored.windows
        by_unit = self.unit_head(units).to(scored.scores.dtype).sigmoid()
        means = ops.segment_mean(by_unit, bounds, videos=videos, offsets=packing.starts)
        tiny = torch.finfo(means.dtype).tiny
        ratios = means.clamp(min=tiny) / scored.scores.clamp(min=tiny)
        return scored._replace(scores=scored.scores * ratios**decoding.unit_exponent)

    def _own(self, truths: Truths) -> Truths:
        return truths.class_blind() if self.class_count == 1 else truths
