"""Makes training features as unreliable as those of unseen videos.

An encoder is surest on the videos that it was tuned on, and any detector can learn a few videos by heart.
Noise that differs from unit to unit would only average out in pooling, so all of these change slowly.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from cbr_fast import ops
from cbr_fast.model import Recipe
from cbr_fast.training.corpus import Excerpt

_UNITS_A_MIXTURE_LASTS = 16


def augment(excerpt: Excerpt, recipe: Recipe) -> Tensor:
    units = excerpt.units.to(torch.float32, copy=True)
    count, width = units.shape
    like_units: dict[str, Any] = {"device": units.device, "dtype": units.dtype}
    runs = torch.repeat_interleave(excerpt.offsets.diff(), output_size=count)
    run_count = len(excerpt.offsets) - 1

    if recipe.noise:
        # In proportion to how much windows differ, so that a faint signal in noisy rows is not drowned.
        means = ops.segment_mean(units, excerpt.windows, videos=excerpt.videos, offsets=excerpt.offsets)
        shifts = torch.randn(run_count, width, **like_units) * recipe.noise * means.std(dim=0, correction=0)
    if recipe.mixing:
        knots = torch.randn(1, 1, count // _UNITS_A_MIXTURE_LASTS + 2, **like_units)
        shares = functional.interpolate(knots, size=count, mode="linear").view(count, 1).abs() * recipe.mixing
        units.lerp_(units.roll(int(torch.randint(count, ())), dims=0), shares.clamp(max=1))
    if recipe.noise:
        units += shifts[runs]
    if recipe.gain:
        units *= (torch.randn(run_count, 1, **like_units) * recipe.gain).exp()[runs]
    return units
