import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from cbr_fast.compat import actionformer, opentad, tridet
from cbr_fast.compat.extensions import nms_1d_cpu

X = torch.tensor([[0.0, 10], [1, 11], [20, 30]]), torch.tensor([0.9, 0.8, 0.7])
LABELS = torch.tensor([4, 4, 4])
TOOLBOXES = (actionformer, tridet, opentad)
f32 = np.float32


def softnms(segments, scores, threshold=0.5, sigma=0.5, min_score=0.001, method=2, **extra):
    dets = torch.full((len(scores), 3), -1.0)
    kept = nms_1d_cpu.softnms(
        segments,
        scores,
        dets,
        iou_threshold=threshold,
        sigma=sigma,
        min_score=min_score,
        method=method,
        **extra,
    )
    return kept.tolist(), dets


def slow_softnms(segments, scores, threshold, sigma, min_score, method, t1=0.0, t2=0.0):
    """Pairs of index and score, in float32 as the extension computes them."""
    starts, ends = segments.numpy().T
    lengths = ends - starts + f32(1e-6)
    live, picks = dict(enumerate(scores.numpy())), []
    while live:
        best = max(live, key=live.get)
        picks.append((best, live.pop(best)))
        for other in list(live):
            shared = max(f32(0), min(ends[best], ends[other]) - max(starts[best], starts[other]))
            tiou = shared / (lengths[best] + lengths[other] - shared)
            onset = {2: 0, 3: f32(t1) + f32(t2) * lengths[best]}.get(method, f32(threshold))
            gaussian = np.exp(-tiou * tiou / f32(sigma))
            if tiou >= onset:
                live[other] *= {0: f32(0), 1: 1 - tiou, 2: gaussian, 3: gaussian}.get(method, f32(1))
            if live[other] < f32(min_score):
                del live[other]
    return picks


def candidates(seed, count=60, scale=1.0):
    """Whole-numbered bounds, so that many overlaps fall exactly on a threshold."""
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 60, count)
    segments = np.column_stack([starts, starts + rng.integers(1, 40, count)]) * scale
    return (
        torch.tensor(segments).float(),
        torch.tensor(rng.random(count)).float(),
        torch.tensor(rng.integers(0, 4, count)),
    )


@pytest.mark.parametrize(
    ("segments", "threshold", "expected"),
    [
        (X[0].tolist(), 0.5, [0, 2]),
        (X[0].tolist(), 0.0, [0]),
        ([[0, 20], [0, 10]], 0.5, [0, 1]),  # the epsilon survives in float32 at this scale
        ([[0, 32], [0, 16]], 0.5, [0]),
        ([[5, 5], [5, 5]], 0.5, [0, 1]),
        ([[0, 10], [10, 0], [9, 1]], 0.1, [0, 1, 2]),
        ([[0, 10, 99], [1, 11, 0]], 0.5, [0]),
        ([], 0.5, []),
    ],
)
def test_nms(segments, threshold, expected):
    kept = nms_1d_cpu.nms(torch.tensor(segments).float(), X[1][: len(segments)], iou_threshold=threshold)
    assert kept.dtype == torch.int64 and kept.tolist() == expected


def test_softnms_serves_both_signatures():
    for extra in ({}, {"t1": 0.0, "t2": 0.0}):
        kept, dets = softnms(*X, **extra)
        assert kept == [0, 2, 1]
        assert_close(dets, torch.tensor([[0, 10, 0.9], [20, 30, 0.7], [1, 11, 0.209719]]))


def test_softnms_keeps_its_first_pick_and_leaves_later_rows():
    kept, dets = softnms(*X, min_score=0.95)
    assert kept == [0]
    assert_close(dets, torch.tensor([[0, 10, 0.9], [-1, -1, -1], [-1, -1, -1]]))


@pytest.mark.parametrize("min_score", [0.0, -1.0])
def test_suppressed_rows_stay_at_zero_without_a_floor(min_score):
    kept, dets = softnms(*X, min_score=min_score, method=0)
    assert kept == [0, 2, 1] and dets[2, 2] == 0


@pytest.mark.parametrize("method", [0, 1, 2, 3, 9])
@pytest.mark.parametrize("seed", range(4))
def test_softnms_equals_the_reference(method, seed):
    segments, scores, _ = candidates(seed, scale=0.01 if method == 3 else 1)
    options = {"threshold": 0.5, "sigma": 0.4, "min_score": 0.05, "method": method, "t1": 0.3, "t2": 0.4}
    indices, decayed = zip(*slow_softnms(segments, scores, **options), strict=True)
    kept, dets = softnms(segments, scores, **options)
    assert kept == list(indices)
    assert_close(dets[: len(kept), 2], torch.tensor(decayed), rtol=1e-5, atol=0)
    assert_close((segments, scores), candidates(seed, scale=0.01 if method == 3 else 1)[:2])


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="row 1"):
        softnms(X[0], torch.tensor([0.9, math.nan, 0.7]))
    with pytest.raises(ValueError, match=r"dets must have shape \(3, 3\), got \(2, 3\)"):
        nms_1d_cpu.softnms(*X, torch.empty(2, 3), 0.5, 0.5, 0.0, 2)
    with pytest.raises(ValueError, match=r"cls_idxs must have shape \(3,\), got \(2,\)"):
        opentad.batched_nms(*X, LABELS[:2], multiclass=False)


@pytest.mark.parametrize("toolbox", TOOLBOXES)
class TestBatchedNms:
    @pytest.mark.parametrize("soft", [True, False])
    @pytest.mark.parametrize("multiclass", [True, False])
    @pytest.mark.parametrize("cap", [7, 1000, 0, -1])
    def test_equals_one_pass_for_each_class(self, toolbox, device, soft, multiclass, cap):
        segments, scores, labels = candidates(5)
        picks = []
        for rows in (
            [(labels == label).nonzero()[:, 0] for label in range(4)] if multiclass else [torch.arange(60)]
        ):
            found = slow_softnms(segments[rows], scores[rows], 0.5, 0.6, 0.1, 2 if soft else 0)
            picks += [(int(rows[index]), score) for index, score in found]
        picks = sorted(picks, key=lambda pick: -pick[1])[:cap]
        kept = [index for index, _ in picks]
        expected = segments[kept], torch.tensor([score for _, score in picks]), labels[kept]
        given = [tensor.to(device) for tensor in (segments, scores, labels)]
        found = toolbox.batched_nms(*given, 0.5, 0.1, cap, soft, multiclass, 0.6, 0.75 if multiclass else 0)
        assert_close(found, [tensor.to(device) for tensor in expected], rtol=1e-5, atol=0)

    def test_the_floor_is_strict_for_hard_nms_and_spares_each_class_in_soft(self, toolbox):
        given = X[0], torch.tensor([0.5, 0.25, 0.125]), torch.tensor([0, 1, 2])
        assert toolbox.batched_nms(*given, 0.5, 0.25, 9, use_soft_nms=False)[2].tolist() == [0]
        assert toolbox.batched_nms(*given, 0.5, 0.25, 9)[2].tolist() == [0, 1, 2]

    def test_voting(self, toolbox):
        segments = torch.tensor([[0.0, 10], [0, 8], [1, 10]])
        expected = torch.tensor([[0.290323, 9.410138] if toolbox is actionformer else [0.291667, 9.333333]])
        assert_close(toolbox.seg_voting(segments[:1], segments, X[1], 0.7), expected)
        found = toolbox.batched_nms(
            segments, X[1], LABELS, 0.5, 0.001, 1, multiclass=False, voting_thresh=0.7
        )
        assert_close(found[0], expected)

    def test_reversed_and_empty_segments_pass_through_voting(self, toolbox):
        segments = torch.tensor([[0.0, 10], [10, 0], [5, 5]])
        found = toolbox.batched_nms(
            segments, X[1], LABELS, 0.5, 0.001, 9, multiclass=False, voting_thresh=0.7
        )
        assert_close(found, (segments, X[1], LABELS))

    def test_float_labels_keep_their_dtype(self, toolbox):
        labels = torch.tensor([0.0, -0.0, 3.0])
        assert_close(toolbox.batched_nms(*X, labels, 0.5, 0.0, 9, use_soft_nms=False)[2], labels[[0, 2]])

    def test_empty(self, toolbox):
        empty = torch.empty(0, 2), torch.empty(0), torch.empty(0, dtype=torch.int32)
        assert_close(toolbox.batched_nms(*empty, 0.5, 0.0, 9), empty)

    @pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
    def test_other_dtypes_and_views_that_need_gradients(self, toolbox, dtype):
        table = torch.column_stack(X).to(dtype).requires_grad_()
        options = {"multiclass": False, "voting_thresh": 0.7}
        found = toolbox.batched_nms(table[:, :2], table[:, 2], LABELS, 0.5, 0.001, 9, **options)
        expected = toolbox.batched_nms(*X, LABELS, 0.5, 0.001, 9, **options)
        assert_close(found, expected, check_dtype=False, rtol=0.01, atol=0)
        assert found[0].dtype == found[1].dtype == (torch.float32 if toolbox is opentad else dtype)
        assert not any(tensor.requires_grad for tensor in found)


def test_opentad_passes_its_method_on():
    segments, scores, labels = candidates(1, scale=0.01)
    expected = [score for _, score in slow_softnms(segments, scores, 0.0, 0.5, 0.0, 3, 0.5, 0.4)]
    found = opentad.batched_nms(segments, scores, labels, multiclass=False, method=3, t1=0.5, t2=0.4)
    assert_close(found[1], torch.tensor(expected))


@pytest.mark.parametrize(
    ("cap", "hard", "soft"), [(1, [0], [0]), (0, [0, 2], [0, 2, 1]), (-1, [0, 2], [0, 2, 1])]
)
def test_single_ops_ignore_classes_and_have_no_cap_at_zero(cap, hard, soft):
    labels = torch.arange(3)
    assert actionformer.NMSop.apply(*X, labels, 0.5, 0.0, cap)[2].tolist() == hard
    assert opentad.SoftNMSop.apply(*X, labels, 0.5, 0.5, 0.001, 2, cap, 0, 0)[2].tolist() == soft
