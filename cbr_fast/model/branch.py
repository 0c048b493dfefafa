"""One stage with a stem of its own: its losses (Eq. 7), and its scores for windows."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cbr_fast import ops
from cbr_fast.model.augmentation import augment
from cbr_fast.model.cascade import Scored, cascade
from cbr_fast.model.packing import Batch, Packing, Truths
from cbr_fast.model.sampling import LabelledSampler, Sample, jittered_sample
from cbr_fast.model.scoring import BACKGROUND
from cbr_fast.model.settings import Architecture, Decoding, Recipe, Training
from cbr_fast.model.stage import Stage
from cbr_fast.model.stem import Stem
from cbr_fast.ops.linear import Linear
from cbr_fast.ops.sliding_windows import Windows

_MOST_AMBIGUOUS = 0.3  # a background window is ignored if more than this share of it is ambiguous
_AROUND = ops.Region(-0.5, 0), ops.Region(0, 1), ops.Region(1, 1.5)
_MOST_PENALTY = 0.9  # below 1, since an action may follow another of its class at once


class Lesson(NamedTuple):
    """All of a training step that does not depend on the weights."""

    units: Tensor  # (U, D), augmented
    packing: Packing
    sample: Sample  # with the offsets that the stage should give
    lengths: Tensor  # (N, 1): the windows' lengths before any zoom
    is_action: Tensor  # (N,)
    is_used: Tensor  # (N,): false for background that may be an action
    unit_targets: Tensor  # (U, C)
    unit_weights: Tensor  # (U, 1)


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

    def lesson(self, batch: Batch, recipe: Recipe, sample: Sample | None = None) -> Lesson:
        """Without a ``sample``, one is drawn from the batch."""
        stage, packing = self.stage, batch.packing
        batch = batch._replace(truths=self._own(batch.truths))
        if sample is None and recipe.training.sampling == "labelled":
            sample = self.labelled_sampler(packing, batch.truths, recipe).draw()
        sample = sample or jittered_sample(stage, batch, recipe)
        bounds, videos = sample.bounds, sample.videos

        units, zoom = augment(batch, sample, recipe.training), batch.zoom[videos, None]
        if stage.coding and stage.coding.move == "units":
            sample = sample._replace(offsets=sample.offsets * zoom)
        by_class, ambiguous = batch.truths.coverage(len(units), self.class_count)
        doubt = ops.segment_mean(ambiguous, bounds, videos=videos, offsets=packing.starts)[:, 0]
        is_action = sample.labels != BACKGROUND
        is_used = is_action | (doubt <= _MOST_AMBIGUOUS)
        return Lesson(
            units, packing, sample, bounds.diff() * zoom, is_action, is_used, by_class, 1 - ambiguous
        )

    def losses(self, lesson: Lesson, training: Training) -> dict[str, Tensor]:
        """Scalars whose sum is the loss."""
        stage, packing, sample = self.stage, lesson.packing, lesson.sample
        units = self.stem(lesson.units.to(stage.bias.dtype), packing, training.stem_dropout)
        pooled = ops.region_pool(
            units, sample.bounds, stage.regions, videos=sample.videos, offsets=packing.starts
        )
        outputs = stage(pooled, lesson.lengths, training.dropout)

        each = stage.scoring.losses(stage.logits(outputs), sample.targets, training.focus)
        losses = {"classification": (each * lesson.is_used).mean()}
        if stage.coding:  # Eq. 8
            errors = (
                stage.offsets(outputs, sample.labels.clamp(min=0)) - sample.offsets.to(outputs.dtype)
            ).abs()
            losses["regression"] = training.regression_weight * (errors.sum(dim=1) * lesson.is_action).mean()
        if self.unit_head is not None:
            logits = self.unit_head(units).to(outputs.dtype)
            targets, weights = lesson.unit_targets.to(logits.dtype), lesson.unit_weights.to(logits.dtype)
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
