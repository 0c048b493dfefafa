"""Videos laid end to end, which is how every part of the model sees them."""

from typing import NamedTuple

import torch
from torch import Tensor

AMBIGUOUS = -1  # the label of a span that is neither action nor background


class Packing(NamedTuple):
    starts: Tensor  # (V + 1,) int64: video v has the units starts[v]:starts[v + 1]
    lengths: Tensor  # (V,) float64; short of that by a fraction where the last unit lacks rows

    def videos_at(self, places: Tensor) -> Tensor:
        """The video that holds each place, counted in units from the start of the first."""
        return torch.searchsorted(self.starts[1:-1], places.contiguous(), right=True)


class Truths(NamedTuple):
    """Counted from the start of the first packed video, so that no two videos' segments can overlap.

    There is always at least one. Empty segments stand for nothing, and give a batch a fixed shape.
    """

    segments: Tensor  # (M, 2) float64
    labels: Tensor  # (M,) int64: a class, or AMBIGUOUS

    def actions(self) -> "Truths":
        """With the ambiguous spans made empty."""
        return Truths(self.segments * (self.labels != AMBIGUOUS)[:, None], self.labels.clamp(min=0))

    def class_blind(self) -> "Truths":
        return Truths(self.segments, self.labels.clamp(max=0))

    def coverage(self, unit_count: int, class_count: int) -> tuple[Tensor, Tensor]:
        """The share of each unit that each class covers, (U, C), and that is only ambiguous, (U, 1)."""
        columns = class_count + 1
        whole = self.segments.floor()
        signs = 1 - 2 * torch.arange(2, device=whole.device)
        late = (self.segments - whole) * signs
        cells = whole.long() * columns + (self.labels[:, None] - AMBIGUOUS)
        changes = whole.new_zeros((unit_count + 2) * columns)
        changes.index_add_(0, cells.flatten(), (signs - late).flatten())
        changes.index_add_(0, cells.flatten() + columns, late.flatten())
        # A GPU sums along the last axis in parallel, and along any other a row at a time.
        shares = changes.view(-1, columns)[:unit_count].T.cumsum(1).T
        shares = shares.to(torch.float32, memory_format=torch.contiguous_format).clamp(0, 1)
        ambiguous, by_class = shares[:, :1], shares[:, 1:]
        return by_class, (ambiguous - by_class.amax(dim=1, keepdim=True)).clamp(min=0)


class Batch(NamedTuple):
    """What one training step sees."""

    units: Tensor  # (U, D), standardised
    packing: Packing
    truths: Truths
    zoom: Tensor  # (V,) float64: above 1 for a crop that skips units in order to hold a very long action
