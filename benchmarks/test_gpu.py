"""The ops on a GPU. Imports only torch and NumPy; the peers are optional.

`--rehearse` runs the same code on the CPU.
"""

from functools import partial

import baselines
import pytest
import torch
import workloads
from torch.testing import assert_close

from cbr_fast import ops
from cbr_fast.ops import crossover


def replayed(call, device):
    """The call as a CUDA graph. A small op then shows its kernels without the Python around them."""
    if device.type != "cuda":
        return call
    for _ in range(3):  # a compiled peer compiles now
        call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    return graph.replay


@pytest.fixture
def pooling(gpu):
    return workloads.features(2304, 2048, gpu), workloads.paper_windows(2304, gpu), 4


@pytest.mark.parametrize("as_graph", [False, True], ids=["called", "replayed"])
def test_window_pool_against_a_copy(race, gpu, pooling, as_graph):
    moved = pooling[0].numel() + ops.window_pool(*pooling).numel()
    # A copy reads half of its traffic and writes half. Its data is random, since zeros can move faster.
    source, target = pooling[0].new_empty(2, moved // 2).normal_()
    ours, copy = partial(ops.window_pool, *pooling), partial(target.copy_, source)
    peers = {"a copy of the bytes it must move": copy}
    name = f"`window_pool`, 2,304 x 2,048{', by graph replay' * as_graph}"
    race(name, replayed(ours, gpu) if as_graph else ours, peers, 0.7)


@pytest.mark.parametrize("as_graph", [False, True], ids=["called", "replayed"])
@pytest.mark.parametrize("op", ["window_pool", "tiou", "match"])
def test_against_the_compiled_form(race, gpu, pooling, op, as_graph):
    if op == "window_pool":
        size, arguments, plain = (
            "2,304 x 2,048",
            pooling,
            partial(baselines.window_pool, baselines.gather_means),
        )
    else:
        truths = workloads.segments(200, gpu, seed=1, units=12_000 / 3.5)[0]
        size, arguments, plain = (
            "12,000 x 200",
            (workloads.segments(12_000, gpu)[0], truths),
            getattr(baselines, op),
        )
    calls = partial(getattr(ops, op), *arguments), partial(torch.compile(plain), *arguments)
    tolerance = {"atol": 1e-3, "rtol": 0} if op == "window_pool" else {}
    assert_close(*(call()[0] if op == "match" else call() for call in calls), **tolerance)
    ours, peer = (replayed(call, gpu) if as_graph else call for call in calls)
    race(f"`{op}`, {size}{', by graph replay' * as_graph}", ours, {"torch.compile": peer}, 1)


def test_roi_align(race, pooling):
    vision = pytest.importorskip("torchvision.ops", reason="peer absent: torchvision")
    features, windows, _ = pooling
    picture, boxes = features.T[None, :, None].contiguous(), [baselines.as_boxes(windows)]
    ours = partial(ops.roi_align, features, windows, 4)
    peer = partial(vision.roi_align, picture, boxes, (1, 4), aligned=True)
    assert_close(ours().view(-1, 4, 2048), peer()[:, :, 0].mT, atol=1e-2, rtol=0)
    race("`roi_align`, 2,304 x 2,048", ours, {"torchvision's roi_align": peer}, 1)


def test_nms(race, gpu):
    vision = pytest.importorskip("torchvision.ops", reason="peer absent: torchvision")
    segments, scores = workloads.segments(12_000, gpu)
    ours, peer = (
        partial(ops.nms, segments, scores, 0.5),
        partial(vision.nms, baselines.as_boxes(segments), scores, 0.5),
    )
    assert torch.equal(ours(), peer())
    race("`nms`, 12,000 segments", ours, {"torchvision's nms": peer}, 1)


def test_grouped_nms(race, gpu):
    vision = pytest.importorskip("torchvision.ops", reason="peer absent: torchvision")
    segments, scores, groups = workloads.grouped_segments(gpu)
    ours = partial(ops.nms, segments, scores, 0.5, groups)
    peer = partial(vision.batched_nms, baselines.as_boxes(segments), scores, groups, 0.5)
    assert torch.equal(ours(), peer())
    race("`nms`, 213 x 20 groups of 100", ours, {"torchvision's batched_nms": peer}, 5)


def test_grouped_soft_nms(race, gpu):
    extension = pytest.importorskip("nms_1d_cpu", reason="peer absent: nms_1d_cpu")
    segments, scores, groups = workloads.grouped_segments(gpu)
    ours = partial(ops.soft_nms, segments, scores, groups=groups)
    parts = list(zip(segments.cpu().split(100), scores.cpu().split(100), strict=True))

    def peer():
        return [baselines.extension_soft_nms(extension, *part)[1] for part in parts]

    assert_close(ours()[1][:100_000].cpu(), torch.cat(peer()).topk(100_000).values, atol=1e-4, rtol=0)
    race("`soft_nms`, 213 x 20 groups of 100", ours, {"nms_1d_cpu, on the CPU": peer}, 50)


def in_order_with_equal_scores():
    segments, scores = workloads.segments(12_000)
    return segments[segments[:, 0].argsort()], torch.ones_like(scores), None


def with_one_over_all():
    segments, scores = workloads.segments(12_000)
    segments[0] = torch.tensor([0, segments.max()])
    return segments, scores, None


TIMELINES = {
    "213 x 20 groups of 100": workloads.grouped_segments,
    "500,000 segments": lambda: (*workloads.segments(500_000), None),
    "12,000 segments, crowded": lambda: (*workloads.segments(12_000, units=50), None),
    "12,000 segments, in order with equal scores": in_order_with_equal_scores,
    "12,000 segments, one over all others": with_one_over_all,
}


@pytest.mark.parametrize("size", TIMELINES)
@pytest.mark.parametrize("op", ["nms", "soft_nms"])
def test_suppression_against_our_cpu_kernel(race, gpu, op, size):
    """Needs no peer, so that a machine with none still gives these two kernels a figure."""
    segments, scores, groups = TIMELINES[size]()
    on_cpu = partial(getattr(ops, op), segments, scores, 0.5, groups=groups)
    groups = None if groups is None else groups.to(gpu)
    on_gpu = partial(getattr(ops, op), segments.to(gpu), scores.to(gpu), 0.5, groups=groups)
    assert_close(on_gpu(), on_cpu(), atol=0, rtol=0, check_device=False)
    race(f"`{op}`, {size}", on_gpu, {"our CPU kernel": on_cpu}, 1)


def test_the_gradient_of_window_pool(race, pooling):
    def gradient_by(pool):
        features = pooling[0].detach().requires_grad_()
        pooled = pool(features, *pooling[1:])
        return partial(torch.autograd.grad, pooled, features, pooled.detach(), retain_graph=True)

    ours, peer = map(gradient_by, (ops.window_pool, partial(baselines.window_pool, baselines.gather_means)))
    assert_close(ours(), peer(), atol=1e-2, rtol=1e-3)
    race("The gradient of `window_pool`, 2,304 x 2,048", ours, {"autograd of the plain form": peer}, 1)


def by_way_of_the_cpu(call, *tensors):
    results = call(*(tensor.cpu() for tensor in tensors))
    return [result.to(tensors[0].device) for result in (results if isinstance(results, tuple) else [results])]


def fused_step(rows, segments, scores):
    """Three regions, a hidden layer of 8 and 4 outputs, with weights cut from the rows."""
    table, layers = ops.projected_sums(rows, rows[:24]), (rows[0, :8], rows[:4, :8], rows[0, :4])
    return ops.pooled_mlp(table, segments, ops.context_regions(4), *layers)


AGAINST_THE_CPU = {
    "window_pool": lambda rows, segments, scores: ops.window_pool(rows, segments, 4),
    "roi_align": lambda rows, segments, scores: ops.roi_align(rows, segments, 4),
    "segment_max": lambda rows, segments, scores: ops.segment_max(rows, segments),
    "pooled_mlp": fused_step,
    "tiou": lambda segments, scores: ops.tiou(segments, segments[:200]),
    "match": lambda segments, scores: ops.match(segments, segments[:200]),
    "nms": lambda segments, scores: ops.nms(segments, scores, 0.5),
    "soft_nms": ops.soft_nms,
    "segment_vote": lambda segments, scores: ops.segment_vote(segments[:200], segments, scores, 0.5),
}


@pytest.mark.parametrize("count", [100, 12_000, 100_000])
@pytest.mark.parametrize("op", AGAINST_THE_CPU)
def test_no_op_is_slower_than_our_cpu_kernel_and_the_copies(race, gpu, op, count):
    call, tensors = AGAINST_THE_CPU[op], workloads.segments(count, gpu)
    if op in ("window_pool", "roi_align", "segment_max", "pooled_mlp"):
        tensors = workloads.features(count // 3, 64, gpu), *tensors
    peers = {"our CPU kernel and the copies": partial(by_way_of_the_cpu, call, *tensors)}
    race(f"`{op}`, {count:,} segments", partial(call, *tensors), peers, 1)


@pytest.mark.parametrize("factor", [0.5, 2], ids=["half", "twice"])
@pytest.mark.parametrize("op", crossover.CUDA_SIZES)
def test_the_crossover_chooses_the_quicker_way(race, gpu, monkeypatch, op, factor):
    """A miss at half the limit says to lower it, and one at twice the limit says to raise it."""
    count = int(crossover.CUDA_SIZES[op].start * factor)
    tensors = workloads.segments(count, gpu)

    def forced(sizes):
        monkeypatch.setitem(crossover.CUDA_SIZES, op, sizes)
        return AGAINST_THE_CPU[op](*tensors)

    on_cuda, on_cpu = partial(forced, range(count + 1)), partial(forced, range(0))
    assert_close(on_cuda(), on_cpu(), atol=0, rtol=0)
    chosen, other = (on_cuda, on_cpu) if factor > 1 else (on_cpu, on_cuda)
    race(f"`{op}`, {count:,} segments, by the chosen way", chosen, {"the other way": other}, 1)
