"""Which windows a training step learns from, and what each should predict."""

from typing import NamedTuple

import torch
from torch import Tensor

from cbr_fast import ops
from cbr_fast.model.packing import AMBIGUOUS, Batch, Packing, Truths
from cbr_fast.model.scoring import BACKGROUND
from cbr_fast.model.settings import Recipe
from cbr_fast.model.stage import Stage
from cbr_fast.ops.move_windows import move_windows
from cbr_fast.ops.sliding_windows import Span, sliding_windows

UNMATCHED, IGNORED = -1, -2

_MATCH_ABOVE = 0.3
_MOST_JITTER = 0.4  # the deviation of a bound, in lengths of its action


class Sample(NamedTuple):
    bounds: Tensor  # (N, 2), in units from the start of each window's video
    videos: Tensor  # (N,)
    labels: Tensor  # (N,): the class of each window's action, or BACKGROUND
    targets: Tensor  # for the stage's scoring
    offsets: Tensor  # (N, 2): zeros for background


def describe(
    stage: Stage, places: Tensor, videos: Tensor, matches: Tensor, packing: Packing, actions: Truths
) -> Sample:
    """The targets of windows at ``places`` in the packing, each matched with an action or UNMATCHED."""
    is_action, nearest = matches >= 0, matches.clamp(min=0)
    labels = actions.labels[nearest].where(is_action, BACKGROUND)
    origins = packing.starts[videos, None]
    bounds, truths = places - origins, actions.segments[nearest] - origins
    offsets = stage.coding.encode(bounds, truths) if stage.coding else torch.zeros_like(bounds)
    targets = stage.scoring.targets(places, labels, actions)
    return Sample(bounds, videos, labels, targets, offsets.where(is_action[:, None], 0))


def weighted_choice(weights: Tensor, count: int) -> Tensor:
    """Indices drawn in proportion to ``weights``. Unlike torch.multinomial, it accepts all zeros."""
    totals = weights.double().cumsum(0)
    return torch.searchsorted(totals[:-1], uniform(count, totals) * totals[-1], right=True)


def uniform(count: int, like: Tensor) -> Tensor:
    return torch.rand(count, dtype=torch.float64, device=like.device)


def jittered_sample(stage: Stage, batch: Batch, recipe: Recipe) -> Sample:
    """What the cascade meets: half are windows of any size and place, and half are actions with noisy bounds.

    Its shapes are fixed, and it never waits for the device.
    """
    packing, actions, count = batch.packing, batch.truths.actions(), recipe.training.batch_size
    videos = weighted_choice(packing.lengths, count)
    lengths, zoom = packing.lengths[videos], batch.zoom[videos]
    margin = recipe.training.window_growth**0.5
    shortest = (min(recipe.decoding.windows)[0] / margin / zoom).clamp(min=1)
    longest = (recipe.decoding.longest_window * margin / zoom).minimum(lengths).maximum(shortest)
    halves = shortest * (longest / shortest) ** uniform(count, lengths) / 2
    centres = packing.starts[videos] + lengths * uniform(count, lengths)
    places = torch.stack([centres - halves, centres + halves], dim=1)

    half = count // 2
    can_match = actions.segments.diff()[:, 0] > _MATCH_ABOVE  # no window is shorter than a unit
    chosen = actions.segments[weighted_choice(can_match, half)]
    spread = _MOST_JITTER * uniform(half, chosen)[:, None] * chosen.diff()
    is_real = chosen.diff() > 0
    places[:half] = (chosen + torch.randn_like(chosen) * spread).where(is_real, places[:half])
    videos[:half] = packing.videos_at(chosen[:, 0]).where(is_real[:, 0], videos[:half])

    starts = packing.starts[videos]
    limits = torch.stack([starts.double(), starts + packing.lengths[videos]], dim=1)
    places = move_windows(places, limits, rounded=recipe.decoding.round_between_steps)
    overlaps, nearest = ops.match(places, actions.segments)
    matches = nearest.where(overlaps > _MATCH_ABOVE, UNMATCHED)
    return describe(stage, places, videos, matches, packing, actions)


def label_windows(windows: Tensor, actions: Tensor) -> Tensor:
    """Section 3.6: for each window, the index of its action, UNMATCHED for background, or IGNORED."""
    overlaps, nearest = ops.match(windows, actions)
    matches = torch.where(overlaps > 0.5, nearest, torch.where(overlaps == 0, UNMATCHED, IGNORED))
    # Each action's best window is positive however small the overlap, if there is any.
    overlaps, best = ops.match(actions, windows)
    found = best >= 0
    closest = overlaps.new_zeros(len(matches)).scatter_reduce(0, best[found], overlaps[found], "amax")
    claims = (found & (overlaps == closest[best]) & (matches[best] < 0)).nonzero()[:, 0]
    return matches.scatter_reduce(0, best[claims], claims, "amin", include_self=False)


class LabelledSampler:
    """The paper's batches: labelled sliding windows, with a fixed share of background."""

    def __init__(
        self, stage: Stage, packing: Packing, truths: Truths, recipe: Recipe, background_share: float
    ) -> None:
        self.stage, self.packing, self.actions = stage, packing, truths.actions()
        spans = list(map(Span, packing.lengths.tolist()))
        bounds, self.videos, _ = sliding_windows(recipe.decoding.windows, spans, device=truths.labels.device)
        self.places = bounds + packing.starts[self.videos, None]
        self.matches = label_windows(self.places, self.actions.segments)
        is_clear = ops.match(self.places, truths.segments[truths.labels == AMBIGUOUS])[0] == 0
        positives = (self.matches >= 0).nonzero()[:, 0]
        negatives = ((self.matches == UNMATCHED) & is_clear).nonzero()[:, 0]

        count = recipe.training.batch_size
        background = min(max(round(count * background_share), 1), count - 1)
        if len(positives) and len(negatives):
            self.pools = [(positives, count - background), (negatives, background)]
        else:
            self.pools = [(max(positives, negatives, key=len), count)]

    def draw(self) -> Sample:
        drawn = [pool[torch.randint(len(pool), (size,), device=pool.device)] for pool, size in self.pools]
        chosen = torch.cat(drawn)
        windows = self.places[chosen], self.videos[chosen], self.matches[chosen]
        return describe(self.stage, *windows, self.packing, self.actions)
