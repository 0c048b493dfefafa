"""Makes training features as unreliable as those of unseen videos.

An encoder is surest on the videos that it was tuned on, and any detector can learn a few videos by heart.
Noise that differs from unit to unit would only average out in pooling, so all of these change slowly.
"""

import torch
from torch import Tensor
from torch.nn import functional

from cbr_fast import ops
from cbr_fast.model.packing import Batch
from cbr_fast.model.sampling import Sample
from cbr_fast.model.settings import Training

_UNITS_A_MIXTURE_LASTS = 16
# Video features need much of this and sensors little, so each video draws a strength from 0 to this.
_STRONGEST = 1.6


def augment(batch: Batch, sample: Sample, training: Training) -> Tensor:
    units, packing = batch.units, batch.packing
    if not (training.mixing or training.noise or training.gain):
        return units
    count, width = units.shape
    places = torch.arange(count, device=units.device)
    videos = packing.videos_at(places)
    strengths = units.new_empty(len(packing.lengths), 1).uniform_(0, _STRONGEST)

    if training.mixing:
        knots = units.new_empty(1, 1, count // _UNITS_A_MIXTURE_LASTS + 2).normal_(0, training.mixing)
        shares = functional.interpolate(knots, size=count, mode="linear").view(count, 1).abs()
        others = units.index_select(0, (places - torch.randint(count, (), device=units.device)) % count)
        units = units.lerp(others, (shares * strengths[videos]).clamp(max=1).to(units.dtype))
    if training.noise:
        # In proportion to how much windows differ, so that a faint signal in noisy rows is not drowned.
        unmixed = batch.units.detach()
        means = ops.segment_mean(unmixed, sample.bounds, videos=sample.videos, offsets=packing.starts)
        spread = (means - means.mean(dim=0)).square().mean(dim=0).sqrt()
        shifts = units.new_empty(len(strengths), width).normal_(0, training.noise) * strengths * spread
        units = units + shifts[videos]
    if training.gain:
        units = units * (torch.randn_like(strengths) * training.gain * strengths).exp()[videos]
    return units
