"""Seeded inputs at the sizes that the benchmarks name. They need only torch; models.py has the rest."""

import torch

from cbr_fast.ops.sliding_windows import Span, sliding_windows

PAPER_WINDOWS = ((1, 1), (2, 1), (4, 1), (8, 2), (16, 4), (32, 8))


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def features(rows, width, device="cpu"):
    return torch.randn(rows, width, generator=seeded()).to(device)


def segments(count, device="cpu", seed=0, units=None):
    """1 to 32 units long, 3.5 to a unit unless ``units`` says otherwise, with distinct scores."""
    random = seeded(seed)
    starts = torch.rand(count, generator=random) * (units or count / 3.5)
    ends = starts + 1 + 31 * torch.rand(count, generator=random)
    scores = (torch.randperm(count, generator=random) + 1) / count
    return torch.stack([starts, ends], dim=1).to(device), scores.to(device)


def grouped_segments(device="cpu"):
    """213 videos x 20 classes, with 100 segments each."""
    groups = torch.arange(213 * 20, device=device).repeat_interleave(100)
    return *segments(len(groups), device, units=100 / 3.5), groups


def paper_windows(rows, device="cpu"):
    return sliding_windows(PAPER_WINDOWS, [Span(rows)]).bounds.float().to(device)


def thumos_lengths():
    """213 videos of 84,391 units in all, spread as THUMOS-14's test videos roughly are."""
    weights = torch.randn(213, generator=seeded()).mul(0.8).exp()
    lengths = (weights / weights.sum() * 84_391).long()
    lengths[0] += 84_391 - lengths.sum()
    return lengths.tolist()
