import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from cbr_fast import ops
from cbr_fast.model import Recipe
from cbr_fast.model.network import Network
from cbr_fast.model.pieces import overhang
from cbr_fast.model.stage import Prediction
from cbr_fast.training import named_recipe
from cbr_fast.training.corpus import Corpus, Spans
from cbr_fast.training.losses import multi_task_loss
from cbr_fast.training.recipes import fit_recipe
from cbr_fast.training.sampling import BACKGROUND, IGNORED, JitteredSampler, Sample, label_windows
from cbr_fast.training.trainer import Trainer


def spans(*videos):
    return Spans.pack([np.array(video, dtype=float).reshape(-1, 2) for video in videos], 1)


def prepare(dataset, name):
    recipe = fit_recipe(named_recipe(name), dataset)
    network = Network(dataset.kind.width, len(dataset.classes), recipe, proposals_only=False)
    return recipe, network, Corpus(dataset, network, recipe.merge_rows, None)


def test_the_labelling_rules_of_section_3_6():
    windows = spans([[0, 10], [1, 9], [0, 5], [10, 20], [20, 30], [20, 40]], [[0, 10]])
    truths = spans([[0, 10], [22, 23], [50, 60]], [])
    # Above 0.5; above 0.5; exactly 0.5; only touching; a truth's best; second best; in another video.
    assert label_windows(windows, truths).tolist() == [0, 0, IGNORED, BACKGROUND, 1, IGNORED, BACKGROUND]


def test_the_paper_s_shares_of_background(dataset):
    recipe, network, corpus = prepare(dataset, "paper")
    for branch, class_count, background in [(network.proposer, None, 116), (network.classifier, 4, 26)]:
        sample = Trainer(branch, corpus, recipe, class_count).sampler.draw()
        assert (len(sample.truths), (sample.truths == BACKGROUND).sum()) == (128, background)


def test_the_paper_s_loss_by_hand():
    offsets = torch.tensor([[[9.0, 9], [1, 1]], [[9, 9], [9, 9]]])
    sample = Sample(torch.tensor([[2.0, 10], [30, 40]]), torch.tensor([0, 0]), torch.tensor([0, BACKGROUND]))
    loss = multi_task_loss(
        Prediction(torch.zeros(2, 3), offsets), sample, spans([[3, 12]]), torch.tensor([1]), Recipe()
    )
    assert loss.item() == pytest.approx(math.log(3) + 2 * (2 + 3) / 2)


def test_an_excerpt_pools_as_the_whole_video_does(dataset):
    recipe, network, corpus = prepare(dataset, "plus")
    windows, videos, _ = JitteredSampler(corpus, recipe).draw()
    part = corpus.excerpt(windows, videos, overhang(recipe, windows.diff()[:, 0]))
    stem = network.classifier.stem

    def pool(units, offsets, windows, videos):
        return ops.region_pool(
            stem(units.float(), offsets), windows, recipe.regions, videos=videos, offsets=offsets
        )

    assert len(part.units) < len(corpus.units)
    whole = corpus.read(torch.arange(len(corpus.units)))
    assert_close(pool(*part), pool(whole, corpus.offsets, windows, videos), atol=1e-4, rtol=0)


def test_ambiguous_spans_are_never_background(dataset):
    recipe, network, corpus = prepare(dataset, "paper")
    corpus.ambiguous = spans(*[[[0, length / 2]] for length in corpus.lengths.tolist()])
    windows, videos, truths = Trainer(network.proposer, corpus, recipe, None).sampler.draw()
    assert (windows[:, 0] >= corpus.lengths[videos] / 2)[truths == BACKGROUND].all()
