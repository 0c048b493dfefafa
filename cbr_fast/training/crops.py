"""The parts of the corpus that a step reads."""

import math

import torch

from cbr_fast.model.packing import AMBIGUOUS, Batch, Packing
from cbr_fast.model.sampling import Sample, uniform, weighted_choice
from cbr_fast.model.settings import Architecture, Training
from cbr_fast.model.stem import overhang
from cbr_fast.training.corpus import Corpus

_CROP_OVER_ACTION = 1.25  # a crop zooms out until it is this much longer than the action that it is for
_CLASS_BALANCE = 0.5  # 0 draws all actions alike, and 1 all classes


class Crops:
    """Random stretches of the videos, half of them at an action, each played a little faster or slower.

    Every batch has the same shapes and the same cost, and drawing one never waits for the device.
    """

    def __init__(self, corpus: Corpus, training: Training) -> None:
        self.corpus, self.unit_count = corpus, training.batch_units
        self.crop_units = min(training.crop_units, training.batch_units)
        self.most_stretch = 3**0.5 * training.stretch  # of the logarithm, which is drawn evenly
        mean_length = float(corpus.packing.lengths.clamp(max=self.crop_units).mean())
        self.count = math.ceil(self.unit_count / mean_length)
        is_action = corpus.truths.labels != AMBIGUOUS
        self.actions, labels = corpus.truths.segments[is_action], corpus.truths.labels[is_action]
        self.weights = labels.bincount()[labels] ** -_CLASS_BALANCE
        self.zooms = (self.actions.diff()[:, 0] * _CROP_OVER_ACTION / self.crop_units).clamp(min=1)
        longest_span = self.crop_units * float(self.zooms.max()) * math.exp(self.most_stretch)
        self.most_truths = corpus.most_truths_within(longest_span)

    def draw(self) -> Batch:
        whole, like, count = self.corpus.packing, self.actions, self.count
        chosen = weighted_choice(self.weights, count)
        anywhere = uniform(count, like) * whole.starts[-1]
        # The first crop's kind is drawn too, since there may be only one.
        at_action = (
            torch.arange(count, device=like.device) + torch.randint(2, (), device=like.device)
        ) % 2 == 0
        centres = self.actions[chosen].mean(dim=1).where(at_action, anywhere)
        videos = whole.videos_at(centres)
        lows, room = whole.starts[videos], whole.lengths[videos]

        zoom = self.zooms[chosen]
        paces = zoom * ((2 * uniform(count, like) - 1) * self.most_stretch).exp()
        lengths = (room / paces).clamp(max=self.crop_units)
        spans = lengths * paces
        leads = (0.1 + 0.8 * uniform(count, like)) * spans
        begins = (centres - leads).minimum(lows + room - spans).maximum(lows)

        # Crops that overflow the batch are cut short, and the last one is padded if it falls short.
        starts = torch.nn.functional.pad(lengths.ceil().long().cumsum(0), (1, 0)).clamp_(max=self.unit_count)
        starts[-1:].fill_(self.unit_count)
        crops = Packing(starts, lengths.minimum(starts.diff()))
        places = torch.arange(self.unit_count, device=like.device)
        owners = crops.videos_at(places)
        middles = begins[owners] + (places - starts[owners] + 0.5) * paces[owners]
        sources = middles.long().clamp_(lows[owners], whole.starts[1:][videos[owners]] - 1)
        units = self.corpus.units.index_select(0, sources).float()
        return Batch(units, crops, self.corpus.truths_in(begins, paces, crops, self.most_truths), zoom)


def excerpt(corpus: Corpus, sample: Sample, architecture: Architecture) -> tuple[Batch, Sample]:
    """The units that windows from all over the corpus need, each read once, and the windows within them."""
    whole, (bounds, videos) = corpus.packing, sample[:2]
    origins, margins = whole.starts[videos], overhang(architecture, bounds.diff()[:, 0])
    firsts = origins + (bounds[:, 0] - margins).floor().clamp(min=0).long()
    lasts = (origins + (bounds[:, 1] + margins).ceil().long()).minimum(whole.starts[videos + 1])
    firsts, order = firsts.sort(stable=True)
    reached = lasts[order].cummax(0).values
    opens = torch.cat([torch.tensor([True]), firsts[1:] >= reached[:-1]])
    begins, sizes = firsts[opens], reached[opens.roll(-1)] - firsts[opens]
    owners = torch.empty_like(order).scatter_(0, order, opens.cumsum(0) - 1)

    runs = Packing(torch.nn.functional.pad(sizes.cumsum(0), (1, 0)), sizes.double())
    sources = torch.arange(int(runs.starts[-1])) + (begins - runs.starts[:-1]).repeat_interleave(sizes)
    ones = torch.ones_like(runs.lengths)
    truths = corpus.truths_in(begins.double(), ones, runs, corpus.most_truths_within(int(sizes.max())))
    batch = Batch(corpus.units.index_select(0, sources).float(), runs, truths, ones)
    return batch, sample._replace(bounds=bounds + (origins - begins[owners])[:, None], videos=owners)
