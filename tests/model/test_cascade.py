import math

import pytest
import references
import torch
from small_models import random_detector, random_features
from torch.testing import assert_close

from cbr_fast.model import Recipe
from cbr_fast.model.cascade import Clips, cascade
from cbr_fast.model.offsets import apply_offsets, encode_offsets
from cbr_fast.model.windows import sliding_windows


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


def clips_over(windows, rows):
    limits = torch.tensor([0.0, rows], dtype=torch.float64).expand(len(windows), 2)
    return Clips(windows, torch.zeros(len(windows), dtype=torch.int64), limits)


@pytest.mark.parametrize("steps", [0, 1, 3])
@pytest.mark.parametrize("every", [1, 30], ids=["project first", "pool first"])
def test_the_cascade_equals_the_literal_form(device, steps, every):
    detector = random_detector("paper")
    stage, units = detector.network.double().classifier.stage, random_features(40).double() * 3
    windows = sliding_windows(detector.recipe.windows, [40])[0][::every]
    expected = torch.tensor(
        [literal_cascade(stage, units, window, steps) for window in windows.tolist()], dtype=torch.float64
    )
    clips = Clips(*(part.to(device) for part in clips_over(windows, 40)))
    found = cascade(
        stage.to(device),
        units.to(device),
        torch.tensor([0, 40], device=device),
        clips,
        steps,
        detector.recipe,
    )
    best = found.scores.gather(1, found.labels[:, None])
    assert_close(torch.cat([found.windows, best, found.labels[:, None]], dim=1).cpu(), expected)
    assert steps == 0 or (found.windows.cpu() - windows).abs().max() > 1


def test_projecting_first_equals_the_training_form(device):
    detector = random_detector("plus")
    stage = detector.network.classifier.stage.to(device)
    units = random_features(50, stage.weight.shape[2]).to(device)
    windows = references.random_segments(60, 50, 20, seed=0).to(device)
    clips = Clips(*(part.to(device) for part in clips_over(windows, 50)))
    offsets = torch.tensor([0, 50], device=device)
    assert_close(*(stage.predictor(units, offsets, clips.videos, passes)(windows) for passes in (0, 9)))


@pytest.mark.parametrize("recipe", ["paper", "plus"])
def test_a_stage_never_waits_for_the_gpu(gpu, recipe):
    detector = random_detector(recipe)
    stage = detector.network.classifier.stage.to(gpu)
    clips = Clips(*(part.to(gpu) for part in clips_over(sliding_windows([(4, 1)], [40])[0], 40)))
    units, offsets = random_features(40, stage.weight.shape[2]).to(gpu), torch.tensor([0, 40], device=gpu)
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = cascade(stage, units, offsets, clips, 3, detector.recipe)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert found.windows.isfinite().all()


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
    recipe, window = Recipe(offsets=coding, frames_per_unit=16), torch.tensor([[2.0, 10]])
    encoded = encode_offsets(window, torch.tensor([truth]).float(), recipe)
    assert encoded[0].tolist() == pytest.approx(offsets)
    assert apply_offsets(window, encoded, recipe)[0].tolist() == pytest.approx(reached)


def test_sliding_windows_reach_each_video_s_end_once():
    windows, videos = sliding_windows([(2, 2), (4, 2), (8, 2), (16, 4)], [5, 0, 1.5])
    assert windows.tolist() == [[0, 2], [0, 4], [0, 5], [2, 4], [2, 5], [4, 5], [0, 1.5]]
    assert videos.tolist() == [0] * 6 + [2]
    assert sliding_windows([(2, 2), (4, 3)], [20], [(3, 7)])[0].tolist() == [[3, 7], [4, 6], [6, 8], [6, 10]]
