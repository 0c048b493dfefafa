"""One call of each op on the same four arguments, for tests that every op must pass."""

import torch
from references import generator, random_segments

from cbr_fast import ops


def _mlp(features, segments, scores, others):
    weight = features.new_ones(6, features.shape[-1])
    head = weight[:2, :1].expand(2, 2)
    return ops.pooled_mlp(
        ops.projected_sums(features, weight), segments, ops.context_regions(2), head[0], head, head[0]
    )


CALLS = {
    "segment_mean": lambda features, segments, scores, others: ops.segment_mean(features, segments),
    "window_pool": lambda features, segments, scores, others: ops.window_pool(
        ops.prefix_sums(features), segments, 2
    ),
    "pooled_mlp": _mlp,
    "roi_align": lambda features, segments, scores, others: ops.roi_align(features, segments, 3),
    "segment_max": lambda features, segments, scores, others: ops.segment_max(features, segments),
    "tiou": lambda features, segments, scores, others: ops.tiou(segments, others),
    "match": lambda features, segments, scores, others: ops.match(segments, others),
    "nms": lambda features, segments, scores, others: ops.nms(segments, scores, 0.4),
    "soft_nms": lambda features, segments, scores, others: ops.soft_nms(segments, scores),
    "segment_vote": lambda features, segments, scores, others: ops.segment_vote(
        others, segments, scores, 0.4
    ),
}


def clean_arguments(device, count=12, rows=40, width=4):
    """Small whole numbers, which every dtype holds exactly."""
    features = torch.randint(-4, 5, (rows, width), generator=generator(0)).float()
    scores = torch.randperm(count, generator=generator(1)).float() + 1
    segments, others = (random_segments(size, rows, 15, seed, grid=1) for seed, size in enumerate([count, 5]))
    return [tensor.to(device) for tensor in (features, segments, scores, others)]
