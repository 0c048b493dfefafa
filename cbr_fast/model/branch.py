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
from cbr_fast.ops.linear import Linear
from cbr_fast.ops.sliding_windows import Windows

_MOST_AMBIGUOUS = 0.3  # a background window is ignored if more than this share of it is ambiguous
_AROUND = ops.Region(-0.5, 0), ops.Region(0, 1), ops.Region(1, 1.5)
_MOST_PENALTY = 0.9  # below 1, since an action may follow another of its class at once


class Branch(nn.Module):
    def __init__(self, width: int, class_count: int | None, architecture: Architecture) -> None:
        """``class_count`` is None for the proposal stage, which is blind to classes."""
        super().__init__()
        self.proposes, self.class_count = class_count is None, class_count or 1
        self.stem = Stem(width, architecture)
        self.stage = Stage(self.stem.width, self.class_count, architecture)
        self.unit_head = Linear(self.stem.width, self.class_count) if architecture.unit_scores else None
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

        units = augment(batch, sample, training).to(stage.bias.dtype)
        units = self.stem(units, packing, training.stem_dropout)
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
        units = self.stem(units.to(self.stage.bias.dtype), packing)
        steps = decoding.proposal_steps if self.proposes else decoding.detection_steps
        scored = cascade(self.stage, units, packing.starts, windows, steps, decoding.round_between_steps)
        if self.unit_head is None or not decoding.unit_exponent:
            return scored
        bounds, videos, _ = scored.windows
        by_unit = self.unit_head(units).to(scored.scores.dtype).sigmoid()
        means = ops.region_pool(by_unit, bounds, _AROUND, videos=videos, offsets=packing.starts)
        return scored._replace(scores=blend(scored.scores, means, decoding.unit_exponent))

    def _own(self, truths: Truths) -> Truths:
        return truths.class_blind() if self.class_count == 1 else truths


def blend(scores: Tensor, means: Tensor, exponent: float) -> Tensor:
    """A weighted geometric mean of the windows' scores (N, C) and of what their units say by themselves.

    The units speak for a window if they show the class inside it, and not before or after it. ``means``
    (N, 3 * C) holds their scores' means over those three regions.
    """
    by_region = means.unflatten(1, (3, -1))
    before, after = (1 - _MOST_PENALTY * by_region[:, ::2]).unbind(1)
    evidence = by_region[:, 1] * (before * after).sqrt()
    tiny = torch.finfo(scores.dtype).tiny
    return scores.clamp(min=tiny).log().lerp(evidence.clamp(min=tiny).log(), exponent).exp()
