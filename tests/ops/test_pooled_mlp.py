import importlib
import math

import pytest
import references
import torch
from references import generator, on, random_batch
from torch.testing import assert_close

from cbr_fast import ops


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 2e-5), (torch.float64, 1e-10), (torch.bfloat16, 0.05)]
)
@pytest.mark.parametrize(
    ("hidden", "outputs", "region_count"), [(7, 1, 1), (200, 4, 3), (64, 32, 32), (132, 33, 7)]
)
def test_equals_pooling_then_the_layers(device, monkeypatch, dtype, tolerance, hidden, outputs, region_count):
    monkeypatch.setattr(importlib.import_module("cbr_fast.ops.pooled_mlp"), "_HIDDEN_VALUES_AT_ONCE", 1000)
    features, windows, packing = random_batch([70, 3, 45], 5, 12, seed=hidden)
    regions = [ops.Region(k / 4 - 0.5, k / 4, -1, 0.5) for k in range(region_count)]
    shapes = (hidden, region_count, 5), (hidden,), (hidden,), (outputs, hidden), (outputs,)
    layers = [torch.randn(shape, generator=generator(1), dtype=torch.float64) / 5 for shape in shapes]
    weight, bias, length_weight, head_weight, head_bias = layers
    pooled = references.region_pool(features, windows, regions, **packing)
    lengths = windows.diff().clamp(min=1).log()
    expected = (
        pooled @ weight.flatten(1).T + bias + lengths * length_weight
    ).relu() @ head_weight.T + head_bias

    weight, bias, length_weight, *head = (layer.to(device) for layer in layers)
    packing = on(device, packing)
    table = ops.projected_sums(
        features.to(device, dtype), weight.transpose(0, 1).flatten(0, 1), packing["offsets"]
    )
    output = ops.pooled_mlp(
        table, windows.to(device), regions, bias, *head, length_weight=length_weight, videos=packing["videos"]
    )
    assert_close(output.cpu().double(), expected, atol=tolerance, rtol=0)


def test_a_nan_window_gives_nan_in_its_row_alone(device):
    ones = torch.ones(4, 4, device=device)
    windows = torch.tensor([[0, 2], [math.nan, 1]], device=device)
    output = ops.pooled_mlp(
        ops.projected_sums(ones, ones), windows, [ops.Region(0, 1)], ones[0], ones, ones[0]
    )
    assert output[0].tolist() == [21] * 4
    assert output[1].isnan().all()
