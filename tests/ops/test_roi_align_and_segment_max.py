import math

import pytest
import references
import torch
from references import generator, on, random_batch
from torch.testing import assert_close

from cbr_fast import ops

NAN, INF = math.nan, math.inf


def assert_same_values_and_gradient(device, op, reference, width, grid, *arguments, **options):
    features, segments, packing = random_batch([9, 0, 30, 1], width, 25, seed=width, grid=grid)
    features = features.round() if grid else features  # so that maxima tie
    given = features.clone().to(device).requires_grad_()
    expected = reference(features.requires_grad_(), segments, *arguments, **options, **packing)
    pooled = op(given, segments.to(device), *arguments, **options, **on(device, packing))
    upstream = torch.randn(expected.shape, generator=generator(0), dtype=torch.float64)
    expected.backward(upstream)
    pooled.backward(upstream.to(device))
    assert_close(pooled.cpu(), expected)
    assert_close(given.grad.cpu(), features.grad)


@pytest.mark.parametrize(("width", "grid"), [(1, 1), (6, None), (131, 0.5)])
@pytest.mark.parametrize(
    ("bins", "samples", "aligned"), [(1, 0, True), (4, 0, False), (3, 2, True), (2, 5, False)]
)
def test_roi_align_matches_the_reference(device, width, grid, bins, samples, aligned):
    assert_same_values_and_gradient(
        device, ops.roi_align, references.roi_align, width, grid, bins, samples, aligned=aligned
    )


@pytest.mark.parametrize(("width", "grid"), [(1, 1), (6, None), (131, 0.5)])
def test_segment_max_matches_the_reference(device, width, grid):
    assert_same_values_and_gradient(device, ops.segment_max, references.segment_max, width, grid)


@pytest.mark.parametrize(
    ("segment", "aligned", "bins"),
    [
        ([1, 5], True, [1.5, 3.5]),
        ([1, 5], False, [2, 4]),
        ([3, 3], True, [0, 0]),
        ([3, 3], False, [3.25, 3.75]),
        ([-1e30, 1e30], True, [0, 0]),
        ([0, INF], True, [NAN, NAN]),
        ([NAN, 1], False, [NAN, NAN]),
    ],
)
def test_roi_align_by_table(device, segment, aligned, bins):
    ramp = torch.arange(8.0, device=device)[:, None]
    pooled = ops.roi_align(ramp, torch.tensor([segment], device=device), 2, aligned=aligned)
    assert_close(pooled.cpu().flatten(), torch.tensor(bins, dtype=torch.float32), equal_nan=True)


@pytest.mark.parametrize(
    ("segment", "maximum"),
    [
        ([0, 1], -INF),
        ([0, 2], -5),
        ([1.9, 2.1], -2),
        ([2, 2], 0),
        ([2, 5], NAN),
        ([4, INF], 7),
        ([NAN, 1], NAN),
    ],
)
def test_segment_max_by_table(device, segment, maximum):
    features = torch.tensor([-INF, -5, -2, NAN, 7], device=device)[:, None]
    pooled = ops.segment_max(features, torch.tensor([segment], device=device))
    assert pooled.item() == pytest.approx(maximum, nan_ok=True)


def test_second_derivative_of_roi_align(device):
    features = torch.randn(4, 1, dtype=torch.float64, generator=generator(0)).to(device).requires_grad_()
    segments = torch.tensor([[0.3, 3.1]], device=device)
    assert torch.autograd.gradgradcheck(
        lambda rows: ops.roi_align(rows, segments, 2), features, nondet_tol=1e-12
    )
