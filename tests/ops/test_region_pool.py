import math

import pytest
import references
import torch
from references import generator, on, random_batch, random_segments
from torch.testing import assert_close

from cbr_fast import ops

REGIONS = [*ops.context_regions(4), ops.Region(-1, 0), ops.Region(0, 0.25), ops.Region(0.75, 1.25, -0.5, 2)]
NAN, INF = math.nan, math.inf


def column(*values):
    return torch.tensor(values, dtype=torch.float32)[:, None]


@pytest.mark.parametrize(
    ("segment", "mean"),
    [
        ([0, 4], 3.75),
        ([1, 2], 2),
        ([0.5, 2], 2.5 / 1.5),
        ([2.25, 2.2501], 4),
        ([-9, 2], 1.5),
        ([3, 99], 8),
        ([-INF, INF], 3.75),
        ([2, 2], 0),
        ([3, 1], 0),
        ([4, 9], 0),
        ([NAN, 2], NAN),
    ],
)
def test_segment_mean_by_table(device, segment, mean):
    pooled = ops.segment_mean(column(1, 2, 4, 8).to(device), torch.tensor([segment, [0, 1]], device=device))
    assert_close(pooled.cpu(), column(mean, 1), equal_nan=True)


def test_window_pool_is_before_inside_after(device):
    windows = torch.tensor([[2, 3], [0, 5]], device=device)
    pooled = ops.window_pool(column(1, 2, 4, 8, 16).to(device), windows, 2)
    assert_close(pooled.cpu(), torch.tensor([[1.5, 4, 12], [0, 6.2, 0]]))


@pytest.mark.parametrize("grid", [None, 1])
@pytest.mark.parametrize(
    ("lengths", "width"),
    [([200], 3), ([32, 0, 64, 1, 1, 95], 8), ([33, 70, 25], 130), ([5, 40], 516), ([2500, 900], 2)],
)
def test_values_and_gradient_match_the_reference(device, lengths, width, grid):
    features, windows, packing = random_batch(lengths, width, 40, seed=width, grid=grid)
    expected = references.region_pool(features.requires_grad_(), windows, REGIONS, **packing)
    upstream = torch.randn(expected.shape, generator=generator(0))
    given = features.detach().float().to(device).requires_grad_()
    pooled = ops.region_pool(given, windows.to(device), REGIONS, **on(device, packing))
    pooled.backward(upstream.to(device))
    expected.backward(upstream.double())
    assert_close(pooled.cpu().double(), expected, atol=1e-5, rtol=0)
    assert_close(given.grad.cpu().double(), features.grad, atol=1e-5, rtol=0)


def test_more_regions_than_one_launch_takes(device):
    features, windows, _ = random_batch([50], 2, 5, seed=0)
    regions = [ops.Region(k / 70, (k + 1) / 70) for k in range(70)]
    pooled = ops.region_pool(features.to(device), windows.to(device), regions)
    assert_close(pooled.cpu(), references.region_pool(features, windows, regions))


def test_accurate_at_a_million_rows(device):
    rows = 1_000_000
    features = torch.rand(rows, 4, generator=generator(0)) * 0.2 + 0.8
    starts = torch.randint(rows - 40, (600,), generator=generator(1))
    segments = torch.stack([starts, starts + torch.tensor([1, 2, 33]).repeat(200)], dim=1)
    segments = torch.cat([segments, torch.tensor([[0, rows], [rows - 1, rows]])])
    expected = torch.stack([features[start:end].double().mean(0) for start, end in segments])
    pooled = ops.segment_mean(features.to(device), segments.to(device))
    assert_close(pooled.cpu().double(), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("poison", [NAN, INF, 1e30])
@pytest.mark.parametrize("first_length", [7, 32, 45, 2100])
def test_one_video_never_reaches_another(device, poison, first_length):
    features, windows, packing = random_batch([first_length, 100], 4, 30, seed=3)
    features, windows, packing = features.float().to(device), windows.to(device) % 100, on(device, packing)
    clean = ops.window_pool(features, windows, 4, **packing)
    features[:first_length] = poison
    pooled = ops.window_pool(features.requires_grad_(), windows, 4, **packing)
    second = packing["videos"] == 1
    assert torch.equal(pooled[second], clean[second])
    pooled.backward(torch.where(second, 0.0, poison)[:, None].expand_as(pooled))
    assert not features.grad[first_length:].any()


def test_a_table_gives_the_same_values_and_gradient(device):
    features, windows, packing = random_batch([40, 50], 3, 20, seed=4)
    features, windows, packing = features.to(device).requires_grad_(), windows.to(device), on(device, packing)
    direct = ops.window_pool(features, windows, 2, **packing)
    reused = ops.window_pool(
        ops.prefix_sums(features, packing["offsets"]), windows, 2, videos=packing["videos"]
    )
    assert torch.equal(direct, reused)
    assert_close(*(torch.autograd.grad(pooled.square().sum(), features) for pooled in (direct, reused)))


def test_second_derivative(device):
    features = torch.randn(5, 1, dtype=torch.float64, generator=generator(0)).to(device).requires_grad_()
    windows = random_segments(2, 5, 4, seed=1).to(device)
    assert torch.autograd.gradgradcheck(
        lambda rows: ops.window_pool(rows, windows, 1), features, nondet_tol=1e-12
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_every_sixteen_bit_value_is_read_and_rounded_as_torch_does(device, dtype):
    values = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    first_row = torch.tensor([[0, 1]], device=device)
    assert_close(
        ops.segment_max(values[None].to(device), first_row).cpu()[0], values, atol=0, rtol=0, equal_nan=True
    )
    neighbours = torch.stack([values, values.roll(1)])[:, ::61]  # their mean is a tie between the two
    halfway = ops.segment_mean(neighbours.to(device), 2 * first_row)
    assert_close(halfway.cpu()[0], (neighbours.float().sum(0) / 2).to(dtype), atol=0, rtol=0, equal_nan=True)


def test_coordinates_are_not_narrowed_to_the_features(device):
    features = torch.zeros(5000, 1, dtype=torch.float16, device=device)
    features[4099] = 1
    assert ops.segment_mean(features, torch.tensor([[4099, 4100]], device=device)).item() == 1


def test_an_unknown_video_gives_nan(device):
    videos, offsets = torch.tensor([-1, 0, 1], device=device), torch.tensor([0, 2], device=device)
    segments = torch.tensor([[0, 2]] * 3, device=device)
    pooled = ops.segment_mean(column(1, 3).to(device), segments, videos=videos, offsets=offsets)
    assert_close(pooled.cpu(), column(NAN, 2, NAN), equal_nan=True)
