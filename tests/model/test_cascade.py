import math

import pytest
import references
import torch
from small_models import random_features, random_model
from torch.testing import assert_close

from cbr_fast.model.cascade import cascade
from cbr_fast.ops.move_windows import move_windows
from cbr_fast.ops.sliding_windows import Span, sliding_windows

pytestmark = pytest.mark.usefixtures("no_gradients")


@pytest.fixture
def no_gradients():
    with torch.no_grad():
        yield


def literal_cascade(stage, units, window, steps):
    """Section 3.5 for one window: pool, run the MLP, move, and multiply the scores."""
    (start, end), scores = window, 1
    for step in range(max(steps, 1)):
        parts = (start - 4, start), (start, end), (end, end + 4)
        pooled = torch.cat([references.mean(units, *part) for part in parts])
        outputs = stage.head((stage.weight.transpose(0, 1).flatten(1) @ pooled + stage.bias).relu())
        probabilities = outputs[:4].softmax(0)[1:]
        scores, label = scores * probabilities, int(probabilities.argmax())
        if steps:
            start, end = start - outputs[4 + 2 * label].item(), end - outputs[5 + 2 * label].item()
            if step < steps - 1:
                start, end = round(start), round(end)
            start = min(max(start, 0), len(units) - 1)
            end = min(max(end, start + 1), len(units))
    return [start, end, scores[label].item(), label]


@pytest.mark.parametrize("steps", [0, 1, 3])
@pytest.mark.parametrize("every", [1, 30], ids=["project first", "pool first"])
def test_the_cascade_equals_the_literal_form(device, steps, every):
    model = random_model("paper").double()
    stage, units = model.classifier.stage, random_features(40).double() * 3
    windows = sliding_windows(model.recipe.decoding.windows, [Span(40)], device=device)
    windows = windows.select(slice(None, None, every))
    expected = [literal_cascade(stage, units, window, steps) for window in windows.bounds.tolist()]
    found = cascade(
        stage.to(device), units.to(device), torch.tensor([0, 40], device=device), windows, steps, True
    )
    best, labels = found.windows.bounds, found.logits[:, 1:].argmax(dim=1, keepdim=True)
    rows = torch.cat([best, found.scores.gather(1, labels), labels], dim=1)
    assert_close(rows.cpu(), torch.tensor(expected, dtype=torch.float64))
    assert steps == 0 or (best - windows.bounds).abs().max() > 1


def test_projecting_first_equals_the_training_form(device):
    stage = random_model("plus").classifier.stage.to(device)
    units = random_features(50, stage.weight.shape[2]).to(device)
    windows = references.random_segments(60, 50, 20, seed=0).to(device)
    starts, videos = torch.tensor([0, 50], device=device), torch.zeros(60, dtype=torch.int64, device=device)
    assert_close(*(stage.predictor(units, starts, videos, passes)(windows) for passes in (0, 9)))


@pytest.mark.parametrize("recipe", ["paper", "plus"])
def test_a_stage_never_waits_for_the_gpu(gpu, recipe):
    stage = random_model(recipe).classifier.stage.to(gpu)
    windows = sliding_windows([(4, 1)], [Span(40)], device=gpu)
    units, starts = random_features(40, stage.weight.shape[2]).to(gpu), torch.tensor([0, 40], device=gpu)
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = cascade(stage, units, starts, windows, 3, True)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert found.windows.bounds.isfinite().all()


@pytest.mark.parametrize(
    ("coding", "truth", "offsets", "reached"),
    [
        ("unit", [3.4, 12.6], [-1, -3], [3, 13]),
        ("unit", [3.1, 3.3], [-1, 6], [3, 4]),
        ("frame", [3.5, 12.5], [-24, -40], [3.5, 12.5]),
        ("parameterized", [6, 10], [0.25, math.log(0.5)], [6, 10]),
        ("relative", [4, 14], [-0.25, -0.5], [4, 14]),
    ],
)
def test_offset_codings(coding, truth, offsets, reached):
    coding, window = random_model(offsets=coding).classifier.stage.coding, torch.tensor([[2.0, 10]])
    encoded = coding.encode(window, torch.tensor([truth]).float())
    assert encoded[0].tolist() == pytest.approx(offsets)
    outputs, limits = torch.cat([torch.zeros(1, 1), encoded], dim=1), torch.tensor([[0, 99]])
    moved = move_windows(window, limits, outputs, 1, coding.move, coding.units_per_offset)
    assert moved[0].tolist() == pytest.approx(reached)


def test_only_proposals_above_the_threshold_reach_the_second_stage():
    model = random_model("paper")
    units, packing = model.scaling(random_features(40) * 3, [40])
    proposed = model.score(units, packing, [Span(40)], proposals=True).scores[:, 0]
    threshold = proposed.sort().values[-11].item()
    model = random_model("paper", proposal_threshold=threshold)
    assert len(model.score(units, packing, [Span(40)], proposals=False).scores) == 10


@pytest.mark.parametrize(("threshold", "passes"), [(0.1, True), (0.124, True), (0.125, False)])
def test_the_second_stage_gets_the_moved_proposals_whose_product_is_above_the_threshold(threshold, passes):
    """Each of three steps gives a probability of 0.5, so 0.125 in all, and moves the end by 1.2 units."""
    model = random_model("paper", windows=[[4, 10]], proposal_threshold=threshold, detection_steps=0)
    head = model.proposer.stage.head
    head.weight.zero_(), head.bias.copy_(torch.tensor([0, 0, 0, -1.2]))
    units, packing = model.scaling(random_features(24), [24])
    bounds = model.score(units, packing, [Span(24)], proposals=False).windows.bounds
    assert bounds.tolist() == ([[0, 7], [10, 17], [20, 24]] if passes else [])
