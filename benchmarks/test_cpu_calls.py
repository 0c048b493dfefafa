"""The time of one call where there is no peer: small ops, and the module in a user's own loop."""

from functools import partial

import pytest
import torch
import workloads

from cbr_fast import CBR, ops

SMALL_CALLS = {
    "tiou": lambda features, segments, scores: ops.tiou(segments, segments),
    "match": lambda features, segments, scores: ops.match(segments, segments),
    "nms": lambda features, segments, scores: ops.nms(segments, scores, 0.5),
    "soft_nms": lambda features, segments, scores: ops.soft_nms(segments, scores),
    "segment_vote": lambda features, segments, scores: ops.segment_vote(segments, segments, scores, 0.5),
    "prefix_sums": lambda features, segments, scores: ops.prefix_sums(features),
    "segment_mean": lambda features, segments, scores: ops.segment_mean(features, segments),
    "window_pool": lambda features, segments, scores: ops.window_pool(features, segments, 4),
    "segment_max": lambda features, segments, scores: ops.segment_max(features, segments),
    "roi_align": lambda features, segments, scores: ops.roi_align(features, segments, 4),
}


@pytest.mark.parametrize("name", SMALL_CALLS)
def test_small_op(race, name):
    arguments = workloads.features(100, 64), *workloads.segments(100, units=70)
    race(f"`{name}`, 100 segments or rows", partial(SMALL_CALLS[name], *arguments), {}, None)


def test_small_fused_step(race):
    regions, segments = ops.context_regions(4), workloads.segments(100, units=70)[0]
    table = ops.projected_sums(workloads.features(100, 64), workloads.features(3 * 64, 64))
    layers = torch.zeros(64), workloads.features(4, 64), torch.zeros(4)
    race(
        "`pooled_mlp`, 100 segments or rows",
        partial(ops.pooled_mlp, table, segments, regions, *layers),
        {},
        None,
    )


@pytest.mark.parametrize("rows", [1000, 10_000])
def test_module(race, rows):
    model, features = CBR(512, 20, (4, 128)), workloads.features(2 * rows, 512).requires_grad_()
    segments = workloads.segments(rows // 50, units=rows - 32)[0]
    targets = [{"segments": segments, "labels": torch.arange(len(segments)) % 20}] * 2

    def step():
        sum(model(features.split(rows), targets).values()).backward()

    race(f"`CBR` forward and backward, 2 x {rows:,} x 512", step, {}, None)
