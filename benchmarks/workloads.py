"""Seeded inputs at the sizes that the benchmarks name."""

import torch

from cbr_fast import ops
from cbr_fast.data import Timing
from cbr_fast.model import Detector, Recipe
from cbr_fast.model.cascade import Clips
from cbr_fast.model.network import Network
from cbr_fast.model.stage import Stage
from cbr_fast.model.windows import sliding_windows
from cbr_fast.training import RECIPES
from cbr_fast.training.recipes import fit_stem_width, window_scales

PAPER = Recipe(windows=((1, 1), (2, 1), (4, 1), (8, 2), (16, 4), (32, 8)), frames_per_unit=16.0)
THUMOS_TIMING = Timing(stride=4, window=16, fps=30)
THUMOS_ACTION_SECONDS = (0.6, 22.0)  # what the default recipe fits its windows to on THUMOS-14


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
    return sliding_windows(PAPER.windows, [rows])[0].float().to(device)


def thumos_lengths():
    """213 videos of 84,391 units in all, spread as THUMOS-14's test videos roughly are."""
    weights = torch.randn(213, generator=seeded()).mul(0.8).exp()
    lengths = (weights / weights.sum() * 84_391).long()
    lengths[0] += 84_391 - lengths.sum()
    return lengths.tolist()


def proposal_job(lengths, device="cpu"):
    """The paper's proposal stage with random weights that move windows by a unit or two, and its input."""
    torch.manual_seed(0)
    stage = Stage(4096, 1, PAPER).requires_grad_(False).eval()
    stage.head.weight *= 10
    windows, videos = sliding_windows(PAPER.windows, lengths)
    ends = torch.tensor(lengths, dtype=torch.float64)[videos]
    clips = Clips(windows, videos, torch.stack([torch.zeros_like(ends), ends], dim=1))
    offsets = torch.tensor([0, *lengths]).cumsum(0).to(device)
    units = features(sum(lengths), 4096, device)
    return stage.to(device), units, offsets, Clips(*(part.to(device) for part in clips))


def default_detector(width, device="cpu", classes=20):
    """The default recipe as it would be fitted to THUMOS-14. The weights are random, except that the scores
    are shifted until 5% of all (window, class) pairs pass min_score, more than a trained model lets by."""
    torch.manual_seed(0)
    short, long = (seconds / THUMOS_TIMING.time_base().step for seconds in THUMOS_ACTION_SECONDS)
    recipe = RECIPES["plus"]
    fitted = {"windows": window_scales(short, long, recipe), "stem_width": fit_stem_width(width, classes)}
    recipe = recipe.updated(fitted | {"merge_rows": 1, "frames_per_unit": 4})
    network = Network(width, classes, recipe, proposals_only=False).requires_grad_(False).eval()
    stem, stage = network.classifier.stem, network.classifier.stage
    stage.head.weight[:classes] *= 20
    windows, _ = sliding_windows(recipe.windows, [1000])
    pooled = ops.region_pool(stem(features(1000, width), torch.tensor([0, 1000])), windows, stage.regions)
    stage.head.bias[:classes] += torch.tensor(recipe.min_score).logit() - stage(
        pooled, windows
    ).logits.quantile(0.95, dim=0)
    return Detector(network.to(device), recipe, tuple(map(str, range(classes))), THUMOS_TIMING)
