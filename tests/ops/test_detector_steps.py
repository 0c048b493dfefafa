"""The kernels that only the detector uses, against slow and obvious forms."""

import math
import random

import pytest
import torch
from references import generator
from torch.testing import assert_close

from cbr_fast.ops.move_windows import move_windows
from cbr_fast.ops.sliding_windows import Span, sliding_windows
from cbr_fast.ops.standardise import standardise


def standardised(videos, mean, scale, limit, merge):
    counts = torch.tensor([0, *map(len, videos)])
    offsets = counts.cumsum(0), (-(-counts // merge)).cumsum(0)
    placed = [tensor.to(mean.device) for tensor in offsets]
    return standardise(torch.cat(videos), mean, scale, limit, *placed, int(offsets[1][-1]), merge)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize(("width", "merge"), [(3, 1), (70, 3)])
def test_standardise_equals_the_reference(device, dtype, width, merge):
    videos = [torch.randn(rows, width, generator=generator(rows)).to(dtype) for rows in (7, 0, 1, 12)]
    mean, scale = torch.randn(2, width, generator=generator(0)).double()
    units = [
        part.mean(dim=0)
        for rows in videos
        if len(rows)
        for part in ((rows - mean) * scale).clamp(-1, 1).split(merge)
    ]
    found = standardised([rows.to(device) for rows in videos], mean.to(device), scale.to(device), 1, merge)
    assert_close(found.cpu().double(), torch.stack(units), atol=1e-6, rtol=0)


def test_the_limit_hides_no_infinity(device):
    rows = torch.tensor([[1, math.inf], [-math.inf, 9], [math.nan, 1]], device=device)
    found = standardised([rows], rows.new_zeros(2), rows.new_tensor([0, 1]), 6, 1)
    assert found.nan_to_num(-1).tolist() == [[0, -1], [-1, 6], [-1, 1]]


@pytest.mark.parametrize("merge", [1, 3])
def test_the_gradient_of_standardise(merge):
    videos = [torch.randn(rows, 2, generator=generator(rows)).double().requires_grad_() for rows in (4, 5)]
    mean, scale = torch.tensor([[0.5, -0.5], [2, 0.3]]).double()
    assert torch.autograd.gradcheck(lambda *parts: standardised(parts, mean, scale, 1, merge), videos)


def test_sliding_windows_reach_each_video_s_end_once(device):
    scales = [(2, 2), (4, 2), (8, 2), (16, 4)]
    bounds, videos, limits = sliding_windows(scales, [Span(5), Span(0), Span(1.5)], device=device)
    assert bounds.tolist() == [[0, 2], [0, 4], [0, 5], [2, 4], [2, 5], [4, 5], [0, 1.5]]
    assert videos.tolist() == [0] * 6 + [2]
    assert limits.tolist() == [[0, 5]] * 6 + [[0, 1.5]]


def test_a_span_owns_the_windows_that_start_in_it(device):
    bounds, _, limits = sliding_windows([(2, 2), (4, 3)], [Span(11, 3, 7, origin=1)], reach=4, device=device)
    assert (bounds + 1).tolist() == [[3, 7], [4, 6], [6, 8], [6, 10]]
    assert (limits + 1).tolist() == [[0, 11], [0, 10], [2, 11], [2, 11]]


@pytest.mark.parametrize("seed", range(5))
def test_sliding_windows_equal_the_sorted_reference(device, seed):
    choose = random.Random(seed)
    scales = sorted((choose.uniform(3, 9), choose.choice([0.3, 0.6, 0.9, 1, 2, 1 / 3])) for _ in range(4))
    lengths, expected = [choose.uniform(10, 40) for _ in range(3)], []
    for video, total in enumerate(lengths):
        for size, stride in scales:
            starts = (step * stride for step in range(math.ceil((total - size) / stride) + 1))
            expected += [[video, start, min(start + size, total)] for start in starts]
    bounds, videos, _ = sliding_windows(scales, list(map(Span, lengths)), device=device)
    assert torch.column_stack([videos, bounds]).tolist() == sorted(expected)


@pytest.mark.parametrize(
    ("offsets", "rule", "rounded", "moved"),
    [
        ([1.25, -2], ("units", 1), False, [2.75, 12]),
        ([1.25, -2.5], ("units", 1), True, [3, 12]),
        ([16, 8], ("units", 1 / 16), False, [3, 9.5]),
        ([-0.5, 0.25], ("lengths", 1), False, [7, 8.5]),
        ([0.5, math.log(0.5)], ("parameterized", 1), False, [8.5, 11.5]),
        ([9, -99], ("units", 1), False, [1, 20]),
        ([-99, 99], ("units", 1), False, [19, 20]),
        ([-2, 5], ("units", 1), False, [6, 7]),
    ],
)
def test_a_window_moves_by_its_best_class_s_offsets(device, offsets, rule, rounded, moved):
    window, limits = torch.tensor([[[4, 10]], [[1, 20]]], device=device)
    outputs = torch.tensor([[99, 0.1, 0.7, 0.7, 5, 5, *offsets, -5, -5]], device=device)  # background first
    assert move_windows(window, limits, outputs, 3, *rule, rounded=rounded)[0].tolist() == pytest.approx(
        moved
    )


def test_without_outputs_windows_only_settle(device):
    windows = torch.tensor([[2.4, 2.6], [-1, 3], [0, 9], [math.nan, 1]], device=device)
    limits = windows.new_tensor([[0, 5], [0, 5], [0, 0.5], [0, 5]])
    assert move_windows(windows, limits, rounded=True).nan_to_num(-1).tolist() == [
        [2, 3],
        [0, 3],
        [0, 0.5],
        [-1, 1],
    ]
    with pytest.raises(ValueError, match="cannot hold 2 logits"):
        move_windows(windows, limits, windows.new_zeros(4, 5), 2)


@pytest.mark.parametrize("name", ["nms", "soft_nms", "segment_vote"])
def test_ops_that_wait_stay_out_of_cuda_graphs(name):
    assert torch.Tag.cudagraph_unsafe in getattr(torch.ops.cbr_fast, name).default.tags
    assert torch.Tag.cudagraph_unsafe not in torch.ops.cbr_fast.tiou.default.tags


def test_opcheck_of_the_detector_s_steps():
    rows, offsets = torch.randn(6, 2, generator=generator(0)), torch.tensor([0, 6])
    scaling = rows[0].clone(), rows[1].clone(), 6.0
    torch.library.opcheck(
        torch.ops.cbr_fast.standardise, (rows.clone().requires_grad_(), *scaling, offsets, offsets // 2, 3, 2)
    )
    torch.library.opcheck(
        torch.ops.cbr_fast.move_windows, (rows, rows + 1, rows.repeat(1, 2), 1, "units", 1.0, True)
    )
