"""Which windows make up a training batch."""

from typing import NamedTuple

import torch
from torch import Tensor

from cbr_fast import ops
from cbr_fast.model import Recipe
from cbr_fast.model.cascade import settle
from cbr_fast.model.pieces import longest_window
from cbr_fast.model.windows import sliding_windows
from cbr_fast.training.corpus import Corpus, Spans

BACKGROUND, IGNORED = -1, -2


class Sample(NamedTuple):
    windows: Tensor
    videos: Tensor
    truths: Tensor  # the index of each window's truth, or BACKGROUND


def overlaps(windows: Tensor, videos: Tensor, spans: Spans) -> tuple[Tensor, Tensor]:
    return ops.match(windows, spans.segments, videos=videos, offsets=spans.offsets)


def label_windows(windows: Spans, truths: Spans) -> Tensor:
    """Section 3.6: for each window, the index of its truth, BACKGROUND, or IGNORED."""
    overlap, nearest = overlaps(windows.segments, windows.videos, truths)
    labels = torch.where(overlap > 0.5, nearest, torch.where(overlap == 0, BACKGROUND, IGNORED))
    # Each truth's best window is positive however small the overlap, if there is any.
    overlap, best = overlaps(truths.segments, truths.videos, windows)
    found = best >= 0
    closest = overlap.new_zeros(len(labels)).scatter_reduce(0, best[found], overlap[found], "amax")
    claims = (found & (overlap == closest[best]) & (labels[best] < 0)).nonzero()[:, 0]
    return labels.scatter_reduce(0, best[claims], claims, "amin", include_self=False)


class LabelledSampler:
    """The paper's batches: labelled sliding windows, with a fixed share of background."""

    def __init__(self, corpus: Corpus, recipe: Recipe, background_share: float) -> None:
        assert recipe.windows is not None
        windows, videos = sliding_windows(recipe.windows, corpus.lengths.tolist())
        offsets = torch.searchsorted(videos, torch.arange(len(corpus.lengths) + 1))
        self.all = Sample(windows, videos, label_windows(Spans(windows, videos, offsets), corpus.truths))
        clear = overlaps(windows, videos, corpus.ambiguous)[0] == 0
        positives = (self.all.truths >= 0).nonzero()[:, 0]
        negatives = ((self.all.truths == BACKGROUND) & clear).nonzero()[:, 0]
        count = (
            min(max(round(recipe.batch_size * background_share), 1), recipe.batch_size - 1)
            if len(negatives)
            else 0
        )
        self.pools = [
            (pool, size)
            for pool, size in [(positives, recipe.batch_size - count), (negatives, count)]
            if size
        ]

    def draw(self) -> Sample:
        chosen = torch.cat([pool[torch.randint(len(pool), (size,))] for pool, size in self.pools])
        return Sample(*(part[chosen] for part in self.all))


class JitteredSampler:
    """Windows of any overlap, and truths with their bounds shaken: what the cascade feeds back.

    They come from a few neighbourhoods, so that a batch reads few units and the stem's work is shared.
    """

    NEIGHBOURHOODS = 8
    MATCH_ABOVE = 0.3
    MOST_JITTER = 0.4  # the deviation of a bound, in lengths of its truth

    def __init__(self, corpus: Corpus, recipe: Recipe) -> None:
        assert recipe.windows is not None
        self.corpus, self.recipe = corpus, recipe
        self.sizes = torch.tensor([length for length, _ in recipe.windows], dtype=torch.float64)
        self.radius = float(max(longest_window(recipe) / 2, 64))
        centres = corpus.offsets[corpus.truths.videos] + corpus.truths.segments.mean(dim=1)
        self.truth_centres, self.by_centre = centres.sort(stable=True)

    def draw(self) -> Sample:
        corpus, count = self.corpus, self.recipe.batch_size
        truths = corpus.truths
        # Half of the neighbourhoods lie at a truth and half anywhere, whatever the share of background.
        half = self.NEIGHBOURHOODS // 2
        at_truths = self.truth_centres[torch.randint(len(self.truth_centres), (half,))]
        anchors = torch.cat([at_truths, _uniform(half) * corpus.offsets[-1]])
        homes = torch.searchsorted(corpus.offsets, anchors, right=True) - 1
        lows = (anchors - self.radius).maximum(corpus.offsets[homes])
        highs = (anchors + self.radius).minimum(corpus.offsets[homes] + corpus.lengths[homes])

        firsts = torch.searchsorted(self.truth_centres, lows)
        nearby = torch.searchsorted(self.truth_centres, highs, right=True) - firsts
        places = torch.multinomial(nearby.double(), count // 2, replacement=True)
        shaken = self.by_centre[firsts[places] + (_uniform(len(places)) * nearby[places]).long()]
        segments = truths.segments[shaken]
        spread = self.MOST_JITTER * _uniform(len(shaken))[:, None]
        jittered = segments + torch.randn_like(segments) * spread * segments.diff()

        places = torch.randint(len(anchors), (count - len(shaken),))
        centres = lows[places].lerp(highs[places], _uniform(len(places))) - corpus.offsets[homes[places]]
        sizes = self.sizes[torch.randint(len(self.sizes), places.shape)]
        sizes = sizes * self.recipe.window_growth ** (_uniform(len(places)) - 0.5)
        sliding = torch.stack([centres - sizes / 2, centres + sizes / 2], dim=1)

        videos = torch.cat([truths.videos[shaken], homes[places]])
        limits = torch.stack([torch.zeros(count, dtype=torch.float64), corpus.lengths[videos]], dim=1)
        windows = settle(torch.cat([jittered, sliding]), limits, self.recipe.round_between_steps)
        overlap, nearest = overlaps(windows, videos, truths)
        sample = Sample(windows, videos, nearest.where(overlap > self.MATCH_ABOVE, BACKGROUND))
        usable = overlaps(windows, videos, corpus.ambiguous)[0] <= overlap.clamp(min=self.MATCH_ABOVE)
        return Sample(*(part[usable] for part in sample)) if usable.any() else sample


def _uniform(count: int) -> Tensor:
    return torch.rand(count, dtype=torch.float64)
