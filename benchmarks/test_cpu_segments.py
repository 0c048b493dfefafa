from functools import partial

import baselines
import pytest
import torch
import workloads
from torch.testing import assert_close

from cbr_fast import ops


@pytest.fixture
def extension():
    return pytest.importorskip("nms_1d_cpu", reason="peer absent: nms_1d_cpu")


def test_match(race):
    windows, truths = workloads.segments(12_000)[0], workloads.segments(200, seed=1, units=12_000 / 3.5)[0]
    assert_close(ops.match(windows, truths)[0], baselines.match(windows, truths)[0])
    peers = {"broadcast PyTorch": partial(baselines.match, windows, truths)}
    race("`match`, 12,000 x 200", partial(ops.match, windows, truths), peers, 10)


def race_nms(race, extension, name, segments, scores, target, at_most=False):
    ours, peer = (
        partial(ops.nms, segments, scores, 0.5),
        partial(extension.nms, segments, scores, iou_threshold=0.5),
    )
    if len(scores.unique()) == len(scores):  # the extension leaves the order of ties open
        assert torch.equal(ours(), peer())
    race(name, ours, {"nms_1d_cpu": peer}, target, at_most)


def race_soft_nms(race, extension, name, segments, scores, keep, target, at_most=False):
    ours = partial(ops.soft_nms, segments, scores, max_keep=keep)
    peer = partial(baselines.extension_soft_nms, extension, segments, scores)
    if len(scores.unique()) == len(scores):
        (kept, decayed), (peer_kept, peer_decayed) = ours(), peer()
        assert torch.equal(kept[:200], peer_kept[:200])
        # The extension pads lengths by 1e-6, which can swap late picks whose scores are that close.
        assert_close(decayed, peer_decayed[:keep], atol=1e-4, rtol=0)
    race(name, ours, {"nms_1d_cpu": peer}, target, at_most)


@pytest.mark.parametrize(("count", "target"), [(2000, 5), (12_000, 30)])
def test_nms(race, extension, count, target):
    race_nms(race, extension, f"`nms`, {count:,} segments", *workloads.segments(count), target)


@pytest.mark.parametrize("count", [2000, 12_000])
@pytest.mark.parametrize("library", ["lsnms", "powerboxes"])
def test_nms_against_box_libraries(race, library, count):
    module = pytest.importorskip(library, reason=f"peer absent: {library}")
    segments, scores = workloads.segments(count)
    arguments = baselines.as_boxes(segments + 1).double().numpy(), scores.double().numpy(), 0.5, 0.0
    forms = [name for name in ("nms", "rtree_nms") if hasattr(module, name)]
    peers = {f"{library}.{form}": partial(getattr(module, form), *arguments) for form in forms}
    ours = partial(ops.nms, segments, scores, 0.5)
    for peer in peers.values():
        assert sorted(peer().tolist()) == sorted(ours().tolist())
    race(f"`nms`, {count:,} segments", ours, peers, 1)


@pytest.mark.parametrize(
    ("count", "keep", "target"), [(2000, 200, 50), (12_000, 200, 500), (2000, None, 3), (12_000, None, 3)]
)
def test_soft_nms(race, extension, count, keep, target):
    name = f"`soft_nms`, {count:,} segments, keeping {keep or 'all'}"
    race_soft_nms(race, extension, name, *workloads.segments(count), keep, target)


@pytest.mark.parametrize("op", ["nms", "soft_nms"])
@pytest.mark.parametrize("case", ["all overlap", "all scores tie"])
def test_worst_cases(race, extension, op, case):
    segments, scores = workloads.segments(12_000, units=1 if case == "all overlap" else None)
    scores = scores if case == "all overlap" else torch.full_like(scores, 0.5)
    name = f"`{op}`, 12,000 segments, {case}"
    if op == "nms":
        race_nms(race, extension, name, segments, scores, 4, at_most=True)
    else:
        race_soft_nms(race, extension, name, segments, scores, None, 4, at_most=True)
