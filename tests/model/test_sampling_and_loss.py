"""Targets, losses and augmentation, against values worked out by hand."""

import math

import pytest
import torch
from small_models import random_features, random_model
from torch.testing import assert_close

from cbr_fast import ops
from cbr_fast.model.augmentation import augment
from cbr_fast.model.branch import blend
from cbr_fast.model.packing import AMBIGUOUS, Batch, Packing, Truths
from cbr_fast.model.sampling import IGNORED, UNMATCHED, describe, jittered_sample, label_windows
from cbr_fast.model.scoring import BACKGROUND, QualityScoring
from cbr_fast.model.settings import Training


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def doubles(values):
    return torch.tensor(values, dtype=torch.float64)


def truths(*rows):
    return Truths(doubles(rows)[:, :2].contiguous(), doubles(rows)[:, 2].long())


def batch_of(lengths, *rows, units=None):
    packing = Packing(torch.tensor([0, *lengths]).cumsum(0), doubles(lengths))
    units = random_features(sum(lengths)) if units is None else units
    return Batch(units, packing, truths(*rows), torch.ones_like(packing.lengths))


def losses_with_outputs(model, outputs, batch, windows, matches, unit_logits=(0, 0, 0)):
    """The losses of a branch whose heads give these outputs for every window, and these for every unit."""
    branch = model.classifier
    with torch.no_grad():
        for layer, bias in [(branch.stage.head, outputs), (branch.unit_head, unit_logits)]:
            if layer is not None:
                layer.weight.zero_(), layer.bias.copy_(torch.tensor(bias))
    places = doubles(windows)
    videos = batch.packing.videos_at(places[:, 0])
    sample = describe(
        branch.stage, places, videos, torch.tensor(matches), batch.packing, batch.truths.actions()
    )
    losses = branch.losses(branch.lesson(batch, model.recipe, sample), model.recipe.training)
    return {name: loss.item() for name, loss in losses.items()}


def test_the_labelling_rules_of_section_3_6():
    windows = doubles([[0, 10], [1, 9], [0, 5], [10, 20], [20, 30], [20, 40]])
    # Above 0.5; above 0.5; exactly 0.5; only touching; an action's best; second best.
    expected = [0, 0, IGNORED, UNMATCHED, 1, IGNORED]
    assert label_windows(windows, doubles([[0, 10], [22, 23], [50, 60]])).tolist() == expected


def test_the_paper_s_shares_of_background():
    model, batch = random_model("paper"), batch_of([50, 50], [3, 12, 1], [60, 70, 2])
    for branch, background in [(model.proposer, 116), (model.classifier, 32)]:
        labels = branch.labelled_sampler(batch.packing, batch.truths, model.recipe).draw().labels
        assert (len(labels), (labels == BACKGROUND).sum()) == (128, background)


def test_the_paper_s_loss_by_hand():
    outputs = [0, 0, 0, 0, 9, 9, 1, 1, 9, 9.0]  # four logits, then the offsets of each class
    losses = losses_with_outputs(
        random_model("paper"), outputs, batch_of([50], [3, 12, 1]), [[2, 10], [30, 40]], [0, UNMATCHED]
    )
    assert losses == pytest.approx({"classification": math.log(4), "regression": 2 * (2 + 3) / 2})


def test_quality_rises_with_the_best_overlap_of_each_class():
    actions = truths([0, 10, 0], [0, 6, 2], [4, 10, 2], [20, 30, 1])
    targets = QualityScoring(3).targets(doubles([[0, 10], [0, 3], [20, 27.5]]), None, actions)
    assert_close(targets, torch.tensor([[1, 0, 0.5], [0, 0, 1 / 3], [0, 0.75, 0]]))


def test_the_default_losses_by_hand():
    """The first window has tIoU 0.6, so its target is 0.5, which a logit of 0 meets exactly."""
    batch = batch_of([20, 20], [24, 34, 1])
    losses = losses_with_outputs(
        random_model(), [0, 0, 0, 0.5, 0.0], batch, [[24, 30], [0, 10]], [0, UNMATCHED]
    )
    missed_by_half = math.log(2) * 0.5
    expected = {
        "classification": 5 * missed_by_half / 2,
        "regression": 2 * (0.5 + 4 / 6) / 2,
        "units": 3 * math.log(2),
    }
    assert losses == pytest.approx(expected)


@pytest.mark.parametrize("focus", [0, 1, 2])
def test_the_focal_loss_by_hand(focus):
    """Both logits stand for a probability of 0.75, against the targets 0.5 and 0."""
    loss = QualityScoring(2).losses(torch.full((1, 2), math.log(3)), torch.tensor([[0.5, 0]]), focus)
    entropies = -(math.log(0.75) + math.log(0.25)) / 2, -math.log(0.25)
    assert loss.item() == pytest.approx(entropies[0] * 0.25**focus + entropies[1] * 0.75**focus)


def test_the_unit_loss_by_hand():
    """Every unit is given a probability of 0.75 for class 1, which covers 2.5 of 10, and 0.5 for the rest."""
    batch = batch_of([10], [2, 4.5, 1])
    losses = losses_with_outputs(random_model(), [0.0] * 5, batch, [[2, 4]], [0], [0, math.log(3), 0])
    expected = 2 * math.log(2) - (2.5 * math.log(0.75) + 7.5 * math.log(0.25)) / 10
    assert losses["units"] == pytest.approx(expected)


def test_a_window_s_targets_count_from_its_own_video():
    batch = batch_of([20, 20], [2, 6, 0], [24, 34, 2])
    windows, videos, matches = (
        doubles([[26, 34], [10, 20]]),
        torch.tensor([1, 0]),
        torch.tensor([1, UNMATCHED]),
    )
    sample = describe(random_model().classifier.stage, windows, videos, matches, batch.packing, batch.truths)
    assert sample.bounds.tolist() == [[6, 14], [10, 20]]
    assert sample.labels.tolist() == [2, BACKGROUND]
    assert sample.offsets.tolist() == [[2 / 8, 0], [0, 0]]
    assert_close(sample.targets, torch.tensor([[0, 0, (0.8 - 0.3) / 0.6], [0, 0, 0]]))


def test_a_jittered_window_belongs_to_an_action_above_tiou_0_3():
    model, batch = random_model(batch_size=4000), batch_of([40], [15, 25, 1])
    sample = jittered_sample(model.classifier.stage, batch, model.recipe)
    overlaps = ops.tiou(sample.bounds, batch.truths.segments)[:, 0]
    assert (
        0.29 < overlaps[sample.labels == BACKGROUND].max() <= 0.3 < overlaps[sample.labels == 1].min() < 0.31
    )


def test_units_speak_for_a_window_that_holds_all_of_their_action():
    before_inside_after = torch.tensor([[0, 0.64, 0], [1, 0.64, 1], [0, 0.64, 5 / 6], [0, 0, 0]])
    blended = blend(torch.full((4, 1), 0.25), before_inside_after, exponent=0.5)
    assert blended[:, 0].tolist() == pytest.approx([0.4, 0.4 * 0.1**0.5, 0.4 * 0.5**0.5, 0], abs=1e-6)


def test_the_share_of_each_unit_that_is_covered():
    by_class, ambiguous = truths(
        [0.5, 2.25, 0], [2, 3, 1], [2, 2.5, 1], [2, 5, AMBIGUOUS], [4, 4, 0]
    ).coverage(5, 2)
    assert by_class.T.tolist() == [[0.5, 1, 0.25, 0, 0], [0, 0, 1, 0, 0]]
    assert ambiguous[:, 0].tolist() == [0, 0, 0, 1, 1]


def test_a_short_window_in_a_long_ambiguous_span_teaches_nothing():
    batch = batch_of([100], [10, 90, AMBIGUOUS], [40, 50, 0])

    def classification(window, match=UNMATCHED):
        return losses_with_outputs(random_model(), [0.0] * 5, batch, [window], [match])["classification"]

    assert classification([20, 22]) == classification([5, 15]) == 0
    assert classification([3.1, 13.1]) == 0  # 31% of it is ambiguous, and 29% of the next
    assert classification([2.9, 12.9]) == pytest.approx(3 * math.log(2) * 0.5)
    assert classification([40, 60], match=1) > 0  # a window at an action counts, whatever else it covers
    units = losses_with_outputs(random_model(), [0.0] * 5, batch, [[0, 5]], [UNMATCHED])["units"]
    assert units == pytest.approx(3 * math.log(2) * 30 / 100)


def test_the_paper_never_draws_ambiguous_background():
    model, batch = random_model("paper"), batch_of([100], [0, 50, AMBIGUOUS], [60, 70, 0])
    sample = model.proposer.labelled_sampler(batch.packing, batch.truths, model.recipe).draw()
    assert (sample.bounds[sample.labels == BACKGROUND] >= 50).all()


def test_jittered_windows_stay_in_their_videos_and_half_lie_at_actions():
    model, batch = (
        random_model(batch_size=1000),
        batch_of([300, 0, 500], [0, 0, 0], [310, 320, 2], [9, 99, AMBIGUOUS]),
    )
    bounds, videos, labels, _, offsets = jittered_sample(model.classifier.stage, batch, model.recipe)
    assert bounds.min() >= 0 and (bounds[:, 1] <= batch.packing.lengths[videos]).all()
    assert set(labels.tolist()) == {BACKGROUND, 2} and 450 < (labels == 2).sum() < 520
    assert_close((bounds - offsets * bounds.diff())[labels == 2].mean(dim=0), doubles([10, 20]))
    assert (videos[500:] == 0).float().mean() == pytest.approx(3 / 8, abs=0.06)


def augmented(units, **strengths):
    """2,000 videos of 8 units, each with one window."""
    model, batch = random_model(), batch_of([8] * 2000, [0, 0, 0], units=units)
    sample = jittered_sample(model.classifier.stage, batch, model.recipe)
    sample = sample._replace(bounds=doubles([[0, 8]] * 2000), videos=torch.arange(2000))
    return augment(batch, sample, Training(steps=1, **strengths)).view(2000, 8, -1)


TYPICAL_STRENGTH = 1.6 / 3**0.5


def test_noise_shifts_each_video_in_proportion_to_how_windows_differ():
    units = torch.tensor([[3.0, 5], [-3, 5]]).repeat_interleave(8000, dim=0)
    shifts = augmented(units, noise=0.5) - units.view(2000, 8, 2)
    assert (shifts.diff(dim=1) == 0).all()
    assert shifts[:, 0].std(dim=0).tolist() == pytest.approx([0.5 * 3 * TYPICAL_STRENGTH, 0], rel=0.07)


def test_gain_scales_each_video_by_one_factor():
    logarithms = augmented(torch.ones(16000, 2), gain=0.3).log().flatten(1)
    assert (logarithms.diff() == 0).all()
    assert logarithms.std().item() == pytest.approx(0.3 * TYPICAL_STRENGTH, rel=0.07)


def test_mixing_blends_in_other_units():
    units = torch.eye(2).repeat(8000, 1)[torch.randperm(16000)]
    mixed = augmented(units, mixing=0.4).view(16000, 2)
    assert mixed.min() >= 0 and mixed.sum(dim=1).sub(1).abs().max() < 1e-6
    # Half of the partners are the same; the mean share is 0.4 x 0.8 x 0.8, less about a fifth by smoothing.
    assert (mixed - units).abs().mean().item() == pytest.approx(0.5 * 0.21, rel=0.15)
    assert torch.equal(augmented(units).view(16000, 2), units)
