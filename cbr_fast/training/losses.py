"""The multi-task loss (Eq. 7)."""

import torch
from torch import Tensor
from torch.nn import functional

from cbr_fast import ops
from cbr_fast.model import Recipe
from cbr_fast.model.offsets import encode_offsets
from cbr_fast.model.stage import Prediction, offsets_of
from cbr_fast.training.corpus import Spans
from cbr_fast.training.sampling import Sample

# The quality target rises from 0 to 1 between these tIoU.
_WORTHLESS, _PERFECT = 0.3, 0.9


def multi_task_loss(
    prediction: Prediction, sample: Sample, truths: Spans, labels: Tensor, recipe: Recipe
) -> Tensor:
    """``labels`` are those of ``truths``. The targets are made on the CPU, where the sample is."""
    logits = prediction.logits
    positive = sample.truths >= 0
    matched = sample.truths.clamp(min=0)
    if recipe.scoring == "softmax":
        loss = functional.cross_entropy(
            logits, torch.where(positive, labels[matched] + 1, 0).to(logits.device)
        )
    else:
        targets = _quality_targets(sample, truths, labels, logits.shape[1]).to(logits)
        each = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        if (
            recipe.focus
        ):  # quality focal loss (Li et al., 2020); the floor keeps a fractional power's slope finite
            each = each * (logits.sigmoid() - targets).abs().clamp(min=1e-12) ** recipe.focus
        loss = each.sum() / len(logits)
    if recipe.offsets == "none":
        return loss
    wanted = encode_offsets(sample.windows, truths.segments[matched], recipe).to(logits)
    errors = (offsets_of(prediction, labels[matched].to(logits.device)) - wanted).abs().sum(dim=1)
    return loss + recipe.regression_weight * errors.where(positive.to(logits.device), 0).mean()  # Eq. 8


def _quality_targets(sample: Sample, truths: Spans, labels: Tensor, class_count: int) -> Tensor:
    """For each window and class, from its best tIoU with that class, so that actions may overlap."""
    present = torch.isin(truths.videos, sample.videos).nonzero()[:, 0]
    overlaps = ops.tiou(sample.windows, truths.segments[present]) * (
        sample.videos[:, None] == truths.videos[present]
    )
    best = overlaps.new_zeros(len(overlaps), class_count)
    best.scatter_reduce_(1, labels[present].expand_as(overlaps), overlaps, "amax")
    return ((best - _WORTHLESS) / (_PERFECT - _WORTHLESS)).clamp(0, 1)
