import math

import pytest
import references
import torch
from references import generator, random_segments
from torch.testing import assert_close

from cbr_fast import ops


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(
    ("count", "truth_count", "grid"), [(1, 1, None), (150, 36, 1), (67, 131, None), (5, 0, 1)]
)
def test_both_equal_the_reference_to_the_bit(device, dtype, count, truth_count, grid):
    windows = random_segments(count, 60, 12, seed=1, grid=grid, dtype=dtype)
    truths = random_segments(truth_count, 60, 12, seed=2, grid=grid, dtype=dtype)
    given = windows.to(device), truths.to(device)
    assert torch.equal(ops.tiou(*given).cpu(), references.tiou(windows, truths))
    assert_close(ops.match(*given), references.match(windows, truths), atol=0, rtol=0, check_device=False)


def test_empty_reversed_and_nan_segments(device):
    segments = torch.tensor([[0, 10], [4, 4], [8, 2], [math.nan, 5], [0, 10]], device=device)
    overlaps = ops.tiou(segments, segments).cpu()
    assert overlaps[:3, :3].tolist() == [[1, 0, 0], [0, 0, 0], [0, 0, 0]]
    assert overlaps[3].isnan().all() and overlaps[:, 3].isnan().all()
    best, index = ops.match(segments, segments.flip(0)[1:])
    assert best.tolist() == pytest.approx([1, 0, 0, math.nan, 1], nan_ok=True)
    assert index.tolist() == [3, -1, -1, -1, 3]
    assert ops.match(segments[:1], torch.tensor([[0, math.nan], [0, 5]], device=device))[1].item() == 1


def test_packed_match_stays_within_each_video(device):
    windows, truths = random_segments(200, 30, 9, seed=1, grid=1), random_segments(50, 30, 9, seed=2, grid=1)
    videos, offsets = torch.randint(3, (200,), generator=generator(0)), torch.tensor([0, 15, 15, 50])
    videos[:100] = 2
    best, index = ops.match(
        windows.to(device), truths.to(device), videos=videos.to(device), offsets=offsets.to(device)
    )
    for video in range(3):
        expected, local = references.match(
            windows[videos == video], truths[offsets[video] : offsets[video + 1]]
        )
        assert torch.equal(best.cpu()[videos == video], expected)
        assert torch.equal(index.cpu()[videos == video], torch.where(local < 0, -1, local + offsets[video]))


def test_large_integer_coordinates_are_not_narrowed(device):
    segments = torch.tensor([[2**40, 2**40 + 2], [2**40 + 1, 2**40 + 2]], device=device)
    assert ops.tiou(segments, segments)[0, 1].item() == 0.5


@pytest.mark.parametrize("grid", [None, 1])
def test_tiou_gradient(device, grid):
    pair = [random_segments(9, 10, 6, seed, grid, torch.float64).requires_grad_() for seed in (1, 2)]
    upstream = torch.randn(9, 9, generator=generator(0), dtype=torch.float64)
    ours = torch.autograd.grad(ops.tiou(*(part.to(device) for part in pair)).cpu(), pair, upstream)
    assert_close(ours, torch.autograd.grad(references.tiou(*pair), pair, upstream))


def test_match_among_more_truths_than_16_bits_count(device):
    truths = torch.arange(140_000.0)[:, None] % 135_000 + torch.tensor([0, 2])  # the last repeat the first
    wanted = torch.tensor([0, 4_999, 65_535, 65_536, 131_072, 134_999])
    best, index = ops.match(truths[wanted].to(device), truths.to(device))
    assert index.tolist() == wanted.tolist() and best.tolist() == [1] * 6
