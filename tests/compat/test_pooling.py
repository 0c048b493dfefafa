import math

import pytest
import torch
from torch.testing import assert_close

from cbr_fast.compat.extensions import Align1D
from cbr_fast.compat.extensions import boundary_max_pooling_cuda as boundary


def slow_align(features, rois, bins, ratio):
    length = features.shape[2]
    pooled = features.new_zeros(len(rois), features.shape[1], bins)
    for r, (batch, start, end) in enumerate(rois.tolist()):
        width = max(end - start, 1) / bins
        samples = ratio if ratio > 0 else math.ceil(width)
        for step in range(bins * samples):
            time = start + (step + 0.5) * width / samples
            if -1 <= time <= length:
                time = min(max(time, 0), length - 1)
                low, high = (
                    features[int(batch), :, math.floor(time)],
                    features[int(batch), :, math.ceil(time)],
                )
                pooled[r, :, step // samples] += low.lerp(high, time % 1) / samples
    return pooled


def slow_boundary(features, segments):
    _, channels, length = features.shape
    pooled = features.new_zeros(len(features), channels, segments.shape[1])
    for b, c, n in torch.ones_like(pooled).nonzero().tolist():
        bounds = segments[b, n, :2] if c < channels // 2 else segments[b, n, 2:]
        left, right = (min(max(int(bound), 0), length - 1) for bound in bounds)
        values = features[b, c, left : max(left, right) + 1]
        pooled[b, c, n] = values[values.argmax()]
    return pooled


def test_align_example():
    assert Align1D.forward(torch.arange(8.0).view(1, 1, 8), torch.tensor([[0.0, 1, 5]]), 2, 0).tolist() == [
        [[2, 4]]
    ]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("ratio", [0, -1, 3])
def test_align_equals_the_reference(device, dtype, ratio):
    torch.manual_seed(0)
    features = torch.randn(11, 3, 2, dtype=dtype).permute(2, 1, 0).requires_grad_()
    rois = torch.rand(15, 3, dtype=dtype) * torch.tensor([2, 19, 19]) - torch.tensor([0, 4, 4])
    expected = slow_align(features, rois, 4, ratio)
    upstream = torch.randn_like(expected)
    expected.backward(upstream)
    pooled = Align1D.forward(features.to(device), rois.to(device), 4, ratio)
    gradient = Align1D.backward(upstream.to(device), rois.to(device), 4, 2, 3, 11, ratio)
    assert_close((pooled, gradient), (expected, features.grad), check_device=False)
    assert pooled.is_contiguous() and gradient.is_contiguous()


def test_align_without_rois_and_outside_the_batch():
    features = torch.ones(2, 3, 5)
    assert Align1D.forward(features, torch.empty(0, 3), 4, 0).shape == (0, 3, 4)
    assert_close(
        Align1D.backward(torch.empty(0, 3, 4), torch.empty(0, 3), 4, 2, 3, 5, 0), torch.zeros(2, 3, 5)
    )
    assert Align1D.forward(features, torch.tensor([[2.0, 0, 3], [-1, 0, 3]]), 4, 0).isnan().all()


def test_boundary_example():
    features, segments = torch.tensor([[[1.0, 5, 2, 0], [3, 0, 4, 9]]]), torch.tensor([[[0.0, 2, 1, 2]]])
    assert boundary.forward(features, segments).tolist() == [[[5], [4]]]
    assert boundary.backward(torch.ones(1, 2, 1), features, segments).tolist() == [
        [[0, 1, 0, 0], [0, 0, 1, 0]]
    ]


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("count", [1, 6, 14])
def test_boundary_equals_the_reference(device, dtype, count):
    torch.manual_seed(count)
    features = torch.randint(-3, 3, (9, 4, 3)).to(dtype).permute(2, 1, 0).requires_grad_()  # with ties
    segments = (torch.rand(3, count, 4) * 15 - 3).to(dtype)
    expected = slow_boundary(features, segments)
    upstream = torch.randint_like(expected, 1, 9)
    expected.backward(upstream)
    given = features.to(device), segments.to(device)
    with torch.no_grad():
        pooled, gradient = boundary.forward(*given), boundary.backward(upstream.to(device), *given)
    assert_close((pooled, gradient), (expected, features.grad), check_device=False)
    assert pooled.is_contiguous() and gradient.is_contiguous()


def test_boundary_reaches_rows_that_half_precision_cannot_name():
    features = torch.zeros(1, 2, 2050, dtype=torch.float16)
    features[..., -1] = 1
    assert boundary.forward(features, torch.full((1, 1, 4), 4096, dtype=torch.float16)).tolist() == [
        [[1], [1]]
    ]


def test_boundary_without_segments():
    features, segments = torch.ones(2, 4, 5), torch.empty(2, 0, 4)
    assert boundary.forward(features, segments).shape == (2, 4, 0)
    assert_close(boundary.backward(torch.empty(2, 4, 0), features, segments), torch.zeros(2, 4, 5))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: boundary.forward(torch.ones(1, 3, 5), torch.ones(1, 2, 4)),
            "even number of channels, got 3",
        ),
        (lambda: boundary.forward(torch.ones(2, 4, 5), torch.ones(1, 2, 4)), r"\(2, N, 4\), got \(1, 2, 4\)"),
        (lambda: Align1D.forward(torch.ones(1, 3, 5), torch.ones(2, 2), 4, 0), r"\(R, 3\), got \(2, 2\)"),
    ],
)
def test_bad_shapes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
