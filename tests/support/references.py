"""Slow, obvious versions of the ops, and seeded inputs for them. All work on the CPU."""

import math

import torch


def generator(seed):
    return torch.Generator().manual_seed(seed)


def random_segments(count, span, longest, seed, grid=None, dtype=torch.float32):
    """Some stick out of [0, span]. A grid makes ties and empty segments common."""
    random = generator(seed)
    starts = torch.rand(count, generator=random, dtype=torch.float64) * (span + 4) - 3
    segments = torch.stack([starts, starts + torch.rand(count, generator=random) * longest], dim=1)
    return (segments if grid is None else (segments / grid).round() * grid).to(dtype)


def random_batch(lengths, width, count, seed, grid=None):
    """Packed float64 features and segments, and the keyword arguments that go with them."""
    random = generator(seed)
    features = torch.randn(sum(lengths), width, generator=random, dtype=torch.float64)
    segments = random_segments(count, max(lengths), max(lengths), seed + 1, grid, torch.float64)
    videos = torch.randint(len(lengths), (count,), generator=random)
    return features, segments, {"videos": videos, "offsets": torch.tensor([0, *lengths]).cumsum(0)}


def on(device, options):
    return {name: value.to(device) if torch.is_tensor(value) else value for name, value in options.items()}


def for_each_segment(pool_one, features, segments, videos=None, offsets=None):
    def rows_of(i):
        return features if videos is None else features[offsets[videos[i]] : offsets[videos[i] + 1]]

    return torch.stack([pool_one(rows_of(i), *bounds) for i, bounds in enumerate(segments.tolist())])


def mean(rows, start, end):
    edges = torch.arange(len(rows) + 1, dtype=torch.float64)
    covered = (edges[1:].clamp(max=end) - edges[:-1].clamp(min=start)).clamp(min=0)
    return (covered / covered.sum() if covered.sum() > 0 else covered) @ rows.double()


def region_pool(features, windows, regions, **packing):
    def pool_one(rows, start, end):
        length = end - start
        return torch.cat(
            [mean(rows, start + a * length + c, start + b * length + d) for a, b, c, d in regions]
        )

    return for_each_segment(pool_one, features, windows, **packing)


def segment_max(features, segments, **packing):
    def pool_one(rows, start, end):
        touched = [k for k in range(len(rows)) if min(k + 1, end) > max(k, start)]
        return rows[touched].max(dim=0).values if touched else rows.sum(0) * 0

    return for_each_segment(pool_one, features, segments, **packing)


def roi_align(features, segments, bins, samples, aligned, **packing):
    def sample(rows, position):
        if not -1 <= position <= len(rows) or len(rows) == 0:
            return rows.sum(0) * 0
        position = min(max(position, 0), len(rows) - 1)
        return torch.lerp(rows[math.floor(position)], rows[math.ceil(position)], position % 1)

    def pool_one(rows, start, end):
        size = (end - start if aligned else max(end - start, 1)) / bins
        if size <= 0:
            return rows.sum(0).expand(bins, -1) * 0
        count, start = samples or math.ceil(size), start - 0.5 * aligned
        points = [[start + b * size + (i + 0.5) * size / count for i in range(count)] for b in range(bins)]
        return torch.stack([sum(sample(rows, point) for point in part) / count for part in points])

    return for_each_segment(pool_one, features, segments, **packing)


def tiou(a, b):
    overlap = torch.minimum(a[:, None, 1], b[:, 1]) - torch.maximum(a[:, None, 0], b[:, 0])
    union = (a[:, None, 1] - a[:, None, 0]) + (b[:, 1] - b[:, 0]) - overlap
    return torch.where(overlap > 0, overlap / torch.where(overlap > 0, union, 1), 0)


def match(windows, truths):
    best, index = torch.cat([windows.new_zeros(len(windows), 1), tiou(windows, truths)], dim=1).max(dim=1)
    return best, index - 1


def greedy(segments, scores, rescore, groups=None, videos=None, max_keep=None, max_keep_per_video=None):
    """Picks the best, lets rescore(tIoU, scores) change its rivals' scores, and repeats. NaN drops out."""
    groups, videos = (torch.zeros(len(scores)) if ids is None else ids for ids in (groups, videos))
    rivals = (groups[:, None] == groups) & (videos[:, None] == videos)
    overlaps, scores, picks = tiou(segments, segments), scores.clone(), []
    while not scores.isnan().all():
        best = int((scores == scores[~scores.isnan()].max()).nonzero()[0])
        taken = (
            sum(videos[index] == videos[best] for index, _ in picks) if max_keep_per_video is not None else 0
        )
        if max_keep_per_video is None or taken < max_keep_per_video:
            picks.append((best, scores[best].item()))
        scores = torch.where(rivals[best], rescore(overlaps[best], scores), scores)
        scores[best] = math.nan
    return [index for index, _ in picks[:max_keep]], [score for _, score in picks[:max_keep]]


def nms(segments, scores, threshold, **options):
    def rescore(overlaps, scores):
        return scores.masked_fill(overlaps > threshold, math.nan)

    return greedy(segments, scores, rescore, **options)[0]


def soft_nms(segments, scores, sigma=0.5, min_score=0.001, method="gaussian", threshold=0.0, **options):
    def drop_low(scores):
        return scores.masked_fill(scores < min_score, math.nan)

    def rescore(overlaps, scores):
        gaussian = (-(overlaps * overlaps) / sigma).double().exp().to(scores.dtype)
        weights = {"gaussian": gaussian, "linear": 1 - overlaps, "hard": 0}[method]
        return drop_low(torch.where(overlaps > threshold, scores * weights, scores))

    return greedy(segments, drop_low(scores), rescore, **options)
