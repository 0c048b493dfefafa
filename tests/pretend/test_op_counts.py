"""What single ops ask of a GPU."""

import math
from functools import partial

import pytest
import torch
from pretend_gpu import counting
from references import generator, on, random_segments
from torch.testing import assert_close

from cbr_fast import ops
from cbr_fast.ops import crossover
from cbr_fast.ops.convolve import convolve, tap_shifts
from cbr_fast.ops.linear import linear

COUNT = 700  # enough for every launch that a call can make
CALLS = {"nms": partial(ops.nms, threshold=0.5), "soft_nms": partial(ops.soft_nms, min_score=0.5)}
IDS = torch.arange(COUNT)
OPTIONS = {
    "plain": {},
    "groups": {"groups": IDS % 7},
    "everything": {"groups": IDS % 7, "videos": IDS % 3, "max_keep": 50, "max_keep_per_video": 20},
}


@pytest.fixture(params=["cuda", "cpu"])
def way(request, monkeypatch, cuda_kernels):
    for op in CALLS:
        monkeypatch.setitem(crossover.CUDA_SIZES, op, range(COUNT + 1 if request.param == "cuda" else 0))
    return request.param


def random_input(dtype=torch.float32):
    scores = torch.rand(COUNT, generator=generator(1), dtype=dtype)
    return random_segments(COUNT, 200, 20, 0, None, dtype), scores


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_nms_takes_twelve_launches_and_one_wait_either_way(way, call, options, dtype):
    segments, scores = random_input(dtype)
    given, given_options = (segments.cuda(), scores.cuda()), on("cuda", options)
    with counting() as ledger:
        found = call(*given, **given_options)
    assert len(ledger.of("launch")) <= 12 and len(ledger.of("wait")) == 1
    assert any(entry.what.startswith("cbr ") for entry in ledger) == (way == "cuda")
    parts = found if isinstance(found, tuple) else (found,)
    expected = call(segments, scores, **options)
    assert all(part.is_cuda for part in parts)
    assert_close([part.cpu() for part in parts], expected if len(parts) > 1 else [expected], atol=0, rtol=0)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_first_bad_row_is_named_either_way(way, call):
    segments, scores = random_input()
    segments[600], scores[300] = math.inf, math.nan
    with pytest.raises(ValueError, match="row 300 has a NaN"):
        call(segments.cuda(), scores.cuda())


def test_voting_waits_once(cuda_kernels):
    segments, scores = (tensor.cuda() for tensor in random_input())
    with counting() as ledger:
        ops.segment_vote(segments[:9], segments, scores, 0.5)
    assert len(ledger.of("launch")) <= 4 and len(ledger.of("wait")) == 1


def test_the_gradient_of_pooling_is_allowed_where_results_must_be_deterministic(cuda_kernels):
    segments, features = random_input()[0][:40], torch.ones(230, 4, requires_grad=True)
    expected = torch.autograd.grad(ops.window_pool(features, segments, 2).sum(), features)[0]
    features, segments = features.detach().cuda().requires_grad_(), segments.cuda()
    torch.use_deterministic_algorithms(True)
    try:
        with counting() as ledger:
            ops.window_pool(features, segments, 2).sum().backward()
    finally:
        torch.use_deterministic_algorithms(False)
    assert not ledger.of("wait")
    assert_close(features.grad.cpu(), expected)


def test_the_products_go_to_torch_and_never_wait():
    random = generator(0)
    given = [torch.randn(shape, generator=random) for shape in [(30, 4), (4, 12), (4,), (1, 2, 4)]]
    given += [torch.tensor([0, 9, 30]), tap_shifts([3])]

    def run(units, weight, bias, gains, offsets, shifts):
        return linear(convolve(units, offsets, [(3, weight, bias)], shifts, gains), weight[:, :4], bias)

    on_gpu = [tensor.cuda() for tensor in given]
    with counting() as ledger:
        found = run(*on_gpu)
    assert not [entry for entry in ledger if entry.kind == "wait" or entry.what.startswith("cbr ")]
    assert_close(found.cpu(), run(*given))
