import itertools

import numpy as np
import pytest
import torch

from cbr_fast.errors import InputError
from cbr_fast.metrics import MeanAveragePrecision

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_takes_tensors(device, dtype):
    segments = torch.tensor([[40, 50], [0, 10]], dtype=dtype, device=device, requires_grad=True)
    labels = torch.tensor([7, 7], device=device)
    metric = MeanAveragePrecision()
    metric.update(segments, segments[:, 0], labels, segments[1:], labels[1:])
    score = metric.compute()
    assert (score.average, list(score.by_class)) == (0.5, ["7"])


def test_videos_stay_apart_and_may_be_empty():
    metric = MeanAveragePrecision()
    metric.update([[0, 10]], [0.9], [0], [], [])
    metric.update([], [], [], [[0, 10]], [0])
    assert metric.compute().average == 0


def test_the_order_of_updates_never_matters():
    videos = [([[0, 10]], [1], [0], [[start, start + 10]], [0]) for start in (0, 20, 40)]
    figures = set()
    for order in itertools.permutations(videos):
        metric = MeanAveragePrecision()
        for video in order:
            metric.update(*video)
        figures.add(metric.compute().average)
    assert len(figures) == 1


def test_a_reused_buffer_does_not_change_what_was_added():
    buffer = np.array([[0.0, 10.0]])
    metric = MeanAveragePrecision(protocol="thumos14")
    metric.update(buffer, [1], [3], [[0, 10]], [3])
    metric.update([[41, 49]], [2], [3], [], [], ambiguous=[[40, 50]])
    buffer += 100
    assert metric.compute().average == metric.compute().average == 1


def test_a_refused_update_adds_nothing_and_reset_forgets():
    metric = MeanAveragePrecision()
    metric.update([[0, 10]], [1], [0], [[0, 10]], [0])
    with pytest.raises(InputError, match="Row 0 of the truths"):
        metric.update([[0, 10]], [2], [0], [[0, np.nan]], [0])
    assert metric.compute().average == 1
    metric.reset()
    with pytest.raises(InputError, match="nothing to score"):
        metric.compute()
