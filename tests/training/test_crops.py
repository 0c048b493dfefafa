import numpy as np
import pytest
import torch
from torch.testing import assert_close

from cbr_fast import Timing, ops
from cbr_fast.data import Dataset
from cbr_fast.model import named_recipe
from cbr_fast.model.scaling import Scaling
from cbr_fast.model.settings import Training
from cbr_fast.training.corpus import Corpus
from cbr_fast.training.crops import Crops, excerpt
from cbr_fast.training.start import new_model


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def self_describing(actions_by_video):
    """A corpus whose first two columns say which class covers each row, and whose third names its video."""
    features, targets = {}, {}
    for index, (rows, actions) in enumerate(actions_by_video):
        values = np.tile(np.float32([0, 0, index]), (rows, 1))
        for start, end, label in actions:
            values[start:end, label] = 1
        table = np.array(actions).reshape(-1, 3)
        features[str(index)], targets[str(index)] = values, {"segments": table[:, :2], "labels": table[:, 2]}
    return Corpus(Dataset.from_arrays(features, targets, Timing(rate=1), ["a", "b"]), Scaling(3, 1), None)


MIXED = [
    (900, [[0, 40, 0], [20, 500, 1], [100, 130, 0], [870, 900, 0]]),
    (30, [[5, 25, 1]]),
    (3, []),
    (400, []),
]


@pytest.mark.parametrize("stretch", [0, 0.2])
def test_a_crop_s_truths_describe_its_units(stretch):
    crops, seen = Crops(self_describing(MIXED), Training(steps=1, stretch=stretch)), set()
    for _ in range(30):
        units, packing, truths, _ = crops.draw()
        assert units.shape == (1024, 3) and len(truths.labels) == crops.count * crops.most_truths
        covered = truths.coverage(1024, 2)[0]
        for start, length in zip(packing.starts.tolist(), packing.lengths.long().tolist(), strict=False):
            own = slice(start, start + length)
            assert len(units[own, 2].unique()) <= 1
            assert (covered[own] - units[own, :2]).abs().sum() < 2  # only units at a bound may differ
            seen.update(units[own, 2].tolist())
    assert seen >= {0, 1, 3}


def test_the_stretch_has_the_deviation_that_was_asked_for():
    crops = Crops(self_describing([(4000, [[1990, 2010, 0]])]), Training(steps=1, stretch=0.2))
    lengths = torch.cat([crops.draw().truths.segments.diff()[:, 0] for _ in range(200)])
    assert 0.5 < (lengths > 0).float().mean() < 0.6  # half of the crops lie at the action
    assert (lengths[lengths > 14] / 20).log().std().item() == pytest.approx(0.2, rel=0.1)


def test_a_very_long_action_fits_a_crop_of_the_usual_size():
    crops = Crops(self_describing([(90_000, [[100, 102, 0], [30_000, 50_000, 1]])]), Training(steps=1))
    batches = [crops.draw() for _ in range(40)]
    assert all(len(batch.units) == 1024 for batch in batches)
    zoomed = torch.cat([b.truths.segments.diff().view(crops.count, -1) * b.zoom[:, None] for b in batches])
    assert zoomed.max().item() == pytest.approx(20_000) and zoomed.sub(2).abs().min() < 1e-6


def test_an_excerpt_pools_as_the_whole_video_does(dataset):
    settings = {"sampling": "labelled", "batch_size": 6, "stem_dilations": [1, 3], "stem_contexts": [2]}
    model = new_model(dataset, named_recipe("plus", settings), proposals=False)
    corpus, branch = Corpus(dataset, model.scaling, None), model.classifier
    sample = branch.labelled_sampler(corpus.packing, corpus.truths, model.recipe).draw()
    batch, moved = excerpt(corpus, sample, model.recipe.architecture)

    def pool(units, packing, truths, windows):
        both = torch.cat([branch.stem(units.float(), packing), truths.coverage(len(units), 4)[0]], dim=1)
        return ops.region_pool(
            both, windows.bounds, branch.stage.regions, videos=windows.videos, offsets=packing.starts
        )

    assert len(batch.units) < len(corpus.units) / 2
    assert_close(
        pool(*batch[:3], moved), pool(corpus.units, corpus.packing, corpus.truths, sample), atol=1e-4, rtol=0
    )
