"""What a skilled user would write in plain PyTorch."""

import torch
from torch.nn import functional


def region_bounds(windows, context, firsts, lasts):
    """(N, 4) edges of before, inside and after, as rows of the packed features."""
    starts, ends = windows.long().unbind(1)
    edges = torch.stack([starts - context, starts, ends, ends + context], dim=1) + firsts
    return edges.clamp(firsts, lasts)


def prefix_rows(features):
    return functional.pad(features.cumsum(0), (0, 0, 1, 0))


def gather_means(prefix, edges):
    lengths = edges.diff().clamp(min=1)[..., None]
    return ((prefix[edges[:, 1:]] - prefix[edges[:, :-1]]) / lengths).flatten(1)


def bag_means(prefix, edges):
    rows = torch.stack([edges[:, 1:], edges[:, :-1]], dim=2).view(-1, 2)
    weights = 1 / edges.diff().clamp(min=1).view(-1, 1)
    weights = torch.cat([weights, -weights], dim=1)
    return functional.embedding_bag(rows, prefix, per_sample_weights=weights, mode="sum").view(len(edges), -1)


def window_pool(means, features, windows, context):
    return means(prefix_rows(features), region_bounds(windows, context, 0, len(features)))


def tiou(a, b):
    overlap = (torch.minimum(a[:, 1:], b[:, 1]) - torch.maximum(a[:, :1], b[:, 0])).clamp_(min=0)
    return overlap / (a[:, 1:] - a[:, :1] + (b[:, 1] - b[:, 0]) - overlap)


def match(windows, truths):
    return tiou(windows, truths).max(dim=1)


def literal_step(means, stage, weight, prefix, windows, firsts, lasts, product=functional.linear):
    pooled = means(prefix, region_bounds(windows, 4, firsts, lasts))
    return stage.head(product(pooled, weight, stage.bias).relu_())


def literal_cascade(step, stage, units, offsets, sliding, steps=3):
    """Returns a function that pools the features, then runs the MLP, at every step."""
    weight = stage.weight.transpose(0, 1).flatten(1)
    firsts, lasts = offsets[sliding.videos, None], offsets[sliding.videos + 1, None]
    length = sliding.limits[:, 1]

    def run():
        prefix, windows, scores = prefix_rows(units), sliding.bounds, 1
        for done in range(1, steps + 1):
            outputs = step(stage, weight, prefix, windows, firsts, lasts)
            scores = scores * outputs[:, :2].softmax(dim=1)[:, 1:]
            moved = windows - outputs[:, 2:]
            starts, ends = (moved.round() if done < steps else moved).unbind(1)
            starts = starts.minimum(length - 1).clamp(min=0)
            windows = torch.stack([starts, ends.maximum(starts + 1).minimum(length)], dim=1)
        return windows, scores

    return run


def assert_cascades_agree(ours, literal):
    """A bound that lands within rounding error of a half may round either way, and then goes its own way."""
    same = ((ours[0] - literal[0]).abs().amax(1) < 0.01) & ((ours[1] - literal[1]).abs().amax(1) < 0.001)
    assert same.double().mean() > 0.995


def as_boxes(segments):
    """Boxes of height 1, whose IoU is the segments' tIoU."""
    starts, ends = segments.unbind(1)
    return torch.stack([starts, torch.zeros_like(starts), ends, torch.ones_like(starts)], dim=1)


def extension_soft_nms(extension, segments, scores):
    """ActionFormer's call: Gaussian, sigma 0.5, down to 0.001."""
    rows = torch.empty(len(scores), 3)
    kept = extension.softnms(segments, scores, rows, iou_threshold=0.1, sigma=0.5, min_score=0.001, method=2)
    return kept, rows[: len(kept), 2]
