"""Cascaded boundary regression (section 3.5)."""

from typing import NamedTuple

import torch
from torch import Tensor

from cbr_fast.model.offsets import apply_offsets
from cbr_fast.model.recipe import Recipe
from cbr_fast.model.stage import Stage, offsets_of


class Clips(NamedTuple):
    windows: Tensor  # (N, 2) float64, in units of their video
    videos: Tensor  # (N,)
    limits: Tensor  # (N, 2): what each window must stay within

    def select(self, chosen: Tensor) -> "Clips":
        return Clips(*(part[chosen] for part in self))


class Refined(NamedTuple):
    windows: Tensor
    scores: Tensor  # (N, classes)
    labels: Tensor  # (N,): the best class of the last step


def cascade(
    stage: Stage, units: Tensor, offsets: Tensor, clips: Clips, steps: int, recipe: Recipe
) -> Refined:
    """Feeds each window back through the same MLP ``steps`` times. Nothing here waits for the device."""
    steps = 0 if recipe.offsets == "none" else steps
    passes = max(steps, 1)
    predict = stage.predictor(units, offsets, clips.videos, passes)
    windows, scores = clips.windows, units.new_ones(())
    for step in range(passes):
        prediction = predict(windows)
        probabilities = stage.probabilities(prediction.logits)
        labels = probabilities.argmax(dim=1)
        # Eq. 5 and 6 multiply the steps' scores. A quality score is about its own window, so the last counts.
        scores = scores * probabilities if recipe.scoring == "softmax" else probabilities
        if step < steps:
            moved = apply_offsets(windows, offsets_of(prediction, labels), recipe)
            windows = settle(moved, clips.limits, rounded=recipe.round_between_steps and step < steps - 1)
    return Refined(windows, scores, labels)


def settle(windows: Tensor, limits: Tensor, rounded: bool) -> Tensor:
    """Keeps windows within their limits, and one unit long where there is room."""
    starts, ends = (windows.round() if rounded else windows).unbind(1)
    low, high = limits.unbind(1)
    starts = starts.minimum(high - 1).maximum(low)
    return torch.stack([starts, ends.maximum(starts + 1).minimum(high)], dim=1)
