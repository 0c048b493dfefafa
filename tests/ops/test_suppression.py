import math
from functools import partial

import native_build
import pytest
import references
import torch
from references import generator, on, random_segments
from torch.testing import assert_close

from cbr_fast import ops
from cbr_fast.ops import _native

NAN, INF = math.nan, math.inf


@pytest.fixture
def example(device):
    return torch.tensor([[0.0, 10], [1, 11], [20, 30]], device=device), torch.tensor(
        [0.9, 0.8, 0.7], device=device
    )


def random_case(seed):
    """Varies what the kernels branch on: size, density, ties, one very long segment, groups and limits."""
    random = generator(seed)
    count = [1, 17, 64, 65, 150, 300][seed % 6]
    dtype = torch.float64 if seed % 5 == 0 else torch.float32
    segments = random_segments(
        count, [10, 200, 2000][seed // 2 % 3], 20, seed, [None, 1][seed // 6 % 2], dtype
    )
    if seed % 7 < 2:
        segments[count // 2] = torch.tensor([-5, 3000])
    scores = torch.rand(count, generator=random, dtype=dtype)
    options = {}
    if seed % 4 >= 2:
        options["groups"] = torch.tensor([-(2**62), 5, 2**40])[torch.randint(3, (count,), generator=random)]
    if seed % 5 >= 3:
        options["videos"] = torch.randint(-1, 3, (count,), generator=random)
    if seed % 7 >= 3:
        options["max_keep" if seed % 7 < 5 else "max_keep_per_video"] = [3, 40][seed // 7 % 2]
    return segments, (scores * 4).round() / 4 if seed // 12 % 2 else scores, options


@pytest.mark.parametrize("seed", range(48))
def test_nms_matches_the_reference(device, seed):
    segments, scores, options = random_case(seed)
    threshold = [0.0, 0.3, 0.5, 0.7, 1.0, 0.05, -0.1][seed % 11 % 7]
    kept = ops.nms(segments.to(device), scores.to(device) - 0.5, threshold, **on(device, options))
    assert kept.tolist() == references.nms(segments, scores - 0.5, threshold, **options)


@pytest.mark.parametrize("seed", range(48))
def test_soft_nms_matches_the_reference(device, seed):
    segments, scores, options = random_case(seed)
    options |= [
        {},
        {"sigma": 0.1, "min_score": 0.25},
        {"method": "linear", "threshold": 0.3},
        {"method": "hard", "threshold": 0.5, "min_score": 0.0},
        {"threshold": 0.4},
    ][seed % 11 % 5]
    kept, decayed = ops.soft_nms(segments.to(device), scores.to(device), **on(device, options))
    expected, expected_scores = references.soft_nms(segments, scores, **options)
    assert kept.tolist() == expected
    tolerance = 1e-6 if scores.dtype == torch.float32 else 1e-13
    assert decayed.tolist() == pytest.approx(expected_scores, rel=tolerance, abs=0)


def test_groups_larger_than_a_block_of_threads(device):
    segments, scores = random_segments(2200, 600, 30, seed=0), torch.rand(2200, generator=generator(1))
    scores[:1500] = torch.linspace(1, 0, 1500)
    segments[:1500] = segments[:1500].sort(dim=0).values  # a chain, in which each verdict waits for the last
    given = segments.to(device), scores.to(device)
    assert ops.nms(*given, 0.6).tolist() == references.nms(segments, scores, 0.6)
    assert (
        ops.soft_nms(*given, max_keep=25)[0].tolist() == references.soft_nms(segments, scores, max_keep=25)[0]
    )


def on_the_cpu(call, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_native, "uses_cuda_kernels", lambda device: False)
        return call(*arguments, **options)


@pytest.mark.parametrize("seed", range(16))
def test_large_groups_give_the_bits_of_the_cpu(device, seed):
    """Several blocks share a group in NMS, and several warps in soft-NMS."""
    random, count = generator(seed), [700, 1500][seed % 2]
    dtype = torch.float64 if seed % 3 == 0 else torch.float32
    segments = random_segments(count, [40, 400, 4000][seed // 2 % 3], 30, seed, [None, 1][seed // 8], dtype)
    segments += 1.7e9 * (seed == 6)  # a clock's time, which float32 cannot hold
    if seed % 5 == 1:
        segments[count // 2] = torch.tensor([-5, 5000])
    scores = torch.rand(count, generator=random, dtype=dtype).mul([1e6, 20][seed // 4 % 2]).round()
    options = [
        {},
        {"max_keep": 50},
        {"groups": (torch.rand(count, generator=random) ** 8 * 5).long()},
        {"videos": (torch.rand(count, generator=random) < 0.1).long(), "max_keep_per_video": 60},
        {"dialect": ops.Dialect(True, 1e-6, keep_first=True)},
    ][seed % 5]
    threshold, method = [0.5, 0.0, 0.9, 0.2][seed % 4], ["gaussian", "linear", "hard"][seed % 7 % 3]
    hard = partial(ops.nms, threshold=threshold)
    soft = partial(ops.soft_nms, min_score=scores.max().item() / 5, method=method, threshold=threshold / 2)
    for call in (hard, soft):
        found = call(segments.to(device), scores.to(device), **on(device, options))
        assert_close(found, on_the_cpu(call, segments, scores, **options), atol=0, rtol=0, check_device=False)


@pytest.fixture
def whole_device(device, request):
    """The stand-in has one multiprocessor, unless it is given more."""
    if "on_host" not in request.node.name:
        yield device
        return
    core = request.getfixturevalue("host_core")
    with native_build.multiprocessors(core, 12):
        yield device


@pytest.mark.parametrize("seed", range(6))
def test_more_shares_than_a_warp_sees_give_the_bits_of_the_cpu(whole_device, seed):
    """In soft-NMS. Long segments and a crowded stretch make it choose fewer, larger shares."""
    count, dtype = (20_000, torch.float32) if seed == 0 else (9_000, torch.float64)
    segments = random_segments(count, count, [8, 8, 450, 1200, 8, 8][seed], seed, None, dtype)
    if seed == 4:
        segments[:2000] = segments[:2000] / count * 8 + count / 2
    scores = torch.rand(count, generator=generator(seed), dtype=dtype)
    options = {"min_score": 0.6} if seed in (0, 1) else {"min_score": 0.5, "max_keep": 60}
    if seed == 5:
        options |= {"min_score": 2, "dialect": ops.Dialect(keep_first=True)}
    found = ops.soft_nms(segments.to(whole_device), scores.to(whole_device), **options)
    expected = on_the_cpu(ops.soft_nms, segments, scores, **options)
    assert len(expected[0]) > 0
    assert_close(found, expected, atol=0, rtol=0, check_device=False)


@pytest.mark.parametrize("count", [2, 33, 1024, 1025, 4097, 17_000])
def test_the_order_is_that_of_a_stable_sort(whole_device, count):
    starts = torch.randperm(count, generator=generator(0)).to(whole_device) * 2.0
    segments = torch.stack([starts, starts + 1], dim=1)
    scores = torch.randint(-9, 9, (count,), generator=generator(1)).to(whole_device).double()
    assert torch.equal(ops.nms(segments, scores, 0.5), scores.argsort(descending=True, stable=True))


@pytest.mark.parametrize(("count", "dtype"), [(100_000, torch.float32), (1_100_000, torch.float64)], ids=str)
def test_a_group_too_large_for_one_level_of_the_tournament(device, count, dtype):
    """A lane of CUDA's soft-NMS then answers for several tiles, and in the second case for more than 32."""
    segments = random_segments(count, count // 3, 30, 0, None, dtype)
    scores = torch.rand(count, generator=generator(1), dtype=dtype)
    scores[segments[:, 0] < 100] += 1  # so that the first picks decay each other
    found = ops.soft_nms(segments.to(device), scores.to(device), max_keep=100)
    expected = on_the_cpu(ops.soft_nms, segments, scores, max_keep=100)
    assert_close(found, expected, atol=0, rtol=0, check_device=False)


def test_negative_padding_raises_the_overlap(device):
    segments, scores = torch.tensor([[0.0, 10], [6, 16]], device=device), torch.ones(2, device=device)
    assert ops.nms(segments, scores, 0.6, dialect=ops.Dialect(padding=-5)).tolist() == [0]  # 4 / 6


def test_the_gaussian_decay_is_within_a_rounding_of_exp(device):
    overlaps = torch.rand(500, generator=generator(0))
    segments = torch.stack([torch.zeros(1000), torch.cat([torch.ones(500), overlaps])], dim=1)
    scores, groups = torch.ones(1000), torch.arange(1000) % 500
    squares = ops.tiou(segments[:1].to(device), segments[500:].to(device))[0].cpu().square()
    for sigma in (2.0, 2**-3, 2**-7):
        kept, decayed = ops.soft_nms(segments.to(device), scores.to(device), sigma, 0, groups.to(device))
        weights = decayed[kept.argsort()][500:].cpu().double()
        assert_close(weights, (-squares.double() / sigma).exp(), rtol=1.1 * 2**-24, atol=2**-149)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_segments_that_do_not_overlap_keep_their_scores_exactly(device, dtype):
    segments = torch.tensor([[0, 1], [1, 2], [5, 6]], dtype=dtype, device=device)
    scores = torch.tensor([0.9, 0.8, 0.7], dtype=dtype, device=device)
    assert torch.equal(ops.soft_nms(segments, scores, dialect=ops.Dialect(inclusive=True))[1], scores)


@pytest.mark.parametrize(("per_length", "kept"), [(0.02, 300), (-0.02, 2)])
def test_a_threshold_that_depends_on_length_holds_at_any_distance(device, per_length, kept):
    starts = torch.arange(300.0, device=device) * 3
    segments, scores = torch.stack([starts, starts + 1], dim=1), torch.linspace(1, 0.5, 300, device=device)
    segments[0] = segments[0].flip(0)  # it overlaps nothing, and its length counts as 0
    dialect = ops.Dialect(allow_reversed=True, threshold_per_length=per_length)
    assert ops.soft_nms(segments, scores, method="hard", dialect=dialect)[0].tolist() == list(range(kept))


@pytest.mark.parametrize("soft", [False, True])
def test_many_groups_on_threads_equal_one_at_a_time(soft):
    segments, scores = random_segments(60_000, 500, 30, seed=0), torch.rand(60_000, generator=generator(1))
    groups = torch.randint(3, (60_000,), generator=generator(2))

    def suppress(rows, groups=None):
        if soft:
            kept, decayed = ops.soft_nms(segments[rows], scores[rows], 5.0, 0.01, groups)
        else:
            kept = ops.nms(segments[rows], scores[rows], 0.97, groups)
            decayed = scores[rows][kept]
        return list(zip((-decayed).tolist(), rows[kept].tolist(), strict=True))

    apart = [pick for group in range(3) for pick in suppress((groups == group).nonzero()[:, 0])]
    assert suppress(torch.arange(60_000), groups) == sorted(apart)


def test_the_worked_example(example):
    assert ops.nms(*example, 0.5).tolist() == [0, 2]
    assert ops.nms(*example, 0).tolist() == [0, 2]
    kept, scores = ops.soft_nms(*example, sigma=0.5)
    assert kept.tolist() == [0, 2, 1]
    assert scores.tolist() == pytest.approx([0.9, 0.7, 0.209719], abs=1e-6)
    assert ops.soft_nms(*example, min_score=0.95)[0].tolist() == []
    assert ops.soft_nms(example[0].long(), example[1], min_score=0.7)[0].tolist() == [0, 2]
    assert ops.nms(*example, 0.5, max_keep=0).tolist() == ops.soft_nms(*example, max_keep=0)[0].tolist() == []


def test_equal_scores_keep_index_order(device):
    starts = torch.randperm(100, generator=generator(0)).to(device) * 2.0
    segments, scores = torch.stack([starts, starts + 1], dim=1), torch.zeros(100, device=device)
    scores[::2] = -0.0
    for groups in (None, starts.long() % 3):
        assert ops.nms(segments, scores, 0.5, groups).tolist() == list(range(100))
        assert ops.soft_nms(segments, scores, min_score=0, groups=groups)[0].tolist() == list(range(100))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64])
def test_a_tiou_equal_to_the_threshold_does_not_suppress(device, dtype):
    segments, scores = (
        torch.tensor([[0, 10], [0, 3]], dtype=dtype, device=device),
        torch.ones(2, device=device),
    )
    assert ops.nms(segments, scores, 0.3).tolist() == [0, 1]
    assert ops.nms(segments, scores, 0.3, dialect=ops.Dialect(inclusive=True)).tolist() == [0]


@pytest.mark.parametrize(
    ("segment", "score", "cause"),
    [
        ([NAN, 1], 1, "NaN"),
        ([0, INF], 1, "infinite"),
        ([-3e38, 3e38], 1, "overflow"),
        ([0, 1], NAN, "NaN"),
        ([5, 4], 1, "ends before"),
    ],
)
def test_a_bad_row_is_named(example, segment, score, cause):
    segments, scores = example
    segments[1], scores[1] = torch.tensor(segment), score
    for call in (
        lambda: ops.nms(*example, 0.5),
        lambda: ops.soft_nms(*example),
        lambda: ops.segment_vote(segments[:1], *example, 0.5),
    ):
        with pytest.raises(ValueError, match=f"row 1 .*{cause}"):
            call()


def test_dialects(example):
    segments, scores = example
    assert ops.nms(*example, 0, dialect=ops.Dialect(inclusive=True)).tolist() == [0]
    first = ops.Dialect(keep_first=True)
    assert ops.soft_nms(*example, min_score=0.95, dialect=first)[0].tolist() == [0]
    groups = torch.tensor([0, 0, 1], device=segments.device)
    assert ops.soft_nms(*example, min_score=0.95, groups=groups, dialect=first)[0].tolist() == [0, 2]
    assert ops.soft_nms(*example, dialect=ops.Dialect(threshold_per_length=0.09))[0].tolist() == [0, 1, 2]
    segments[1] = segments[1].flip(0)
    lenient = ops.Dialect(allow_reversed=True)
    assert ops.nms(*example, 0, dialect=lenient).tolist() == [0, 1, 2]
    assert torch.equal(ops.soft_nms(*example, dialect=lenient)[1], scores)


@pytest.mark.parametrize("weigh_by_tiou", [False, True])
def test_voting_matches_the_reference(device, weigh_by_tiou):
    segments, scores = random_segments(150, 30, 12, seed=0, grid=1), torch.rand(150, generator=generator(1))
    segments[3] = 7
    kept = segments[:40]
    overlaps = references.tiou(kept, segments)
    weights = (overlaps >= 0.5) * scores * (overlaps if weigh_by_tiou else 1)
    total = weights.sum(1, keepdim=True)
    assert (total == 0).any()  # zero-length segments, which must stay finite
    voted = ops.segment_vote(
        kept.to(device), segments.to(device), scores.to(device), 0.5, weigh_by_tiou=weigh_by_tiou
    )
    assert_close(voted.cpu(), torch.where(total > 0, weights @ segments / total, kept))
