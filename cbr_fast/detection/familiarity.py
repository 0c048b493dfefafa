"""Notices features that lie far from a model's training features, as they do when they are in other units."""

import math

import numpy as np
import torch
from torch import Tensor

from cbr_fast.model.scaling import Scaling

_ROWS_SAMPLED, _COLUMNS_SAMPLED = 32, 128
_FAR, _MOST_FAR = 3.0, 0.25  # at most this share of values may lie this many deviations from their means
# Features are also far if they are under this share of the usual size, unless that is just a quiet video,
# whose values lie within this many deviations of their means.
_LEAST_SIZE, _NEAR = 0.2, 0.5


class Familiarity:
    def __init__(self, scaling: Scaling) -> None:
        mean, scale = torch.stack([scaling.mean, scaling.scale]).float().numpy(force=True)
        varying = np.flatnonzero(scale)
        self.columns = np.sort(np.random.default_rng(0).permutation(varying)[:_COLUMNS_SAMPLED])
        self.scale, self.centre = scale[self.columns], (mean * scale)[self.columns]
        self.usual_square = np.square(self.centre).sum() + len(self.columns)
        # A module that takes features as they come has no statistics to compare with.
        self.can_judge = len(self.columns) > 0 and (mean.any() or (scale != 1).any())

    def is_far(self, rows: Tensor) -> bool:
        """Rows that are already on a GPU are not judged, since that would wait for it."""
        if not (self.can_judge and rows.is_cpu and rows.numel()):
            return False
        sample = rows[:: math.ceil(rows.shape[0] / _ROWS_SAMPLED)].float().numpy().take(self.columns, axis=1)
        with np.errstate(all="ignore"):
            scaled = sample * self.scale
            apart = np.abs(scaled - self.centre)
            is_small = np.vdot(scaled, scaled) < _LEAST_SIZE**2 * self.usual_square * len(sample)
            is_wide = np.count_nonzero(apart > _FAR) > _MOST_FAR * apart.size
            return bool(is_wide or (is_small and apart.mean() > _NEAR))
