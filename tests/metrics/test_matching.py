"""The native matching against slow references that follow each protocol's wording."""

import numpy as np
import pytest

from cbr_fast.errors import InputError
from cbr_fast.metrics.matching import (
    IGNORED,
    NEVER_REACHED,
    UNMATCHED,
    Rows,
    first_hit_ranks,
    match_detections,
)

THRESHOLDS = [0.5, 0.1, 0.3, 0.75, 1.0]
CLASSES = 3


def random_rows(rng, most, scored=False):
    """Tenths of a second and few scores, so that ties and borderline overlaps are common."""
    count = rng.integers(most + 1)
    starts = rng.integers(12, size=count)
    segments = np.column_stack([starts, starts + rng.integers(-1, 8, size=count)]) / 10
    scores = rng.integers(6, size=count) / 5 if scored else None
    return Rows(rng.integers(3, size=count), segments, rng.integers(CLASSES, size=count), scores)


def long_video(rng, most, scored=False):
    """One class in one video, with so many rows that only those near a segment are tried."""
    starts = rng.integers(600, size=most)
    lengths = rng.integers(-1, 8, size=most) * rng.choice([1, 20], size=most, p=[0.95, 0.05])
    scores = rng.integers(6, size=most) / 5 if scored else None
    return Rows(np.zeros(most), np.column_stack([starts, starts + lengths]) / 10, np.zeros(most), scores)


def cases(rng):
    """Detections, truths and ambiguous segments."""
    for _ in range(100):
        yield random_rows(rng, 60, scored=True), random_rows(rng, 25), random_rows(rng, 3)
    yield long_video(rng, 260, scored=True), long_video(rng, 260), long_video(rng, 3)


def ranked(rows, label, video=None):
    chosen = [i for i in range(len(rows)) if rows.labels[i] == label and video in (None, rows.videos[i])]
    return sorted(chosen, key=lambda i: (-rows.scores[i], rows.videos[i], *rows.segments[i]))


def tiou(a, b):
    overlap = max(0, min(a[1], b[1]) - max(a[0], b[0]))
    return overlap and overlap / ((a[1] - a[0]) + (b[1] - b[0]) - overlap)


def hull_tiou(a, b):
    overlap = max(0, min(max(a), max(b)) - max(min(a), min(b)))
    return overlap and overlap / (max(*a, *b) - min(*a, *b))


def activitynet_reference(found, truths, ambiguous, label, threshold):
    matches = {}
    for row in ranked(found, label):
        free = [t for t in ranked(truths, label, found.videos[row]) if t not in matches.values()]
        overlaps = [tiou(found.segments[row], truths.segments[t]) for t in free]
        matches[row] = free[np.argmax(overlaps)] if free and max(overlaps) >= threshold else UNMATCHED
    hits = np.array([match >= 0 for match in matches.values()])
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return matches, sum(precision[rank:].max() for rank in np.flatnonzero(hits))


def thumos_reference(found, truths, ambiguous, label, threshold):
    truths = Rows(truths.videos, np.sort(truths.segments), truths.labels)
    in_file_order = Rows(found.videos, np.zeros_like(found.segments), found.labels, found.scores)
    matches = dict.fromkeys(ranked(in_file_order, label), UNMATCHED)
    for truth in ranked(truths, label):
        rows = ranked(in_file_order, label, truths.videos[truth])
        free = [row for row in rows if matches[row] == UNMATCHED]
        overlaps = [hull_tiou(found.segments[row], truths.segments[truth]) for row in free]
        if free and max(overlaps) > threshold:
            matches[free[np.argmax(overlaps)]] = truth
    for row in matches:
        unclear = ambiguous.segments[ambiguous.videos == found.videos[row]]
        if matches[row] == UNMATCHED and any(hull_tiou(found.segments[row], other) for other in unclear):
            matches[row] = IGNORED
    hits = np.array([match >= 0 for match in matches.values() if match != IGNORED], dtype=bool)
    return matches, (np.cumsum(hits) / np.arange(1, len(hits) + 1))[hits].sum()


@pytest.mark.parametrize(
    ("protocol", "reference"), [("activitynet", activitynet_reference), ("thumos14", thumos_reference)]
)
def test_matches_and_precision_agree_with_the_reference(protocol, reference):
    for found, truths, ambiguous in cases(np.random.default_rng(0)):
        matching = match_detections(found, truths, THRESHOLDS, CLASSES, protocol, ambiguous)
        for label in range(CLASSES):
            truth_count = np.count_nonzero(truths.labels == label)
            for index, threshold in enumerate(THRESHOLDS):
                matches, area = reference(found, truths, ambiguous, label, threshold)
                assert matching.order[found.labels[matching.order] == label].tolist() == list(matches)
                assert matching.matches[index, list(matches)].tolist() == list(matches.values())
                expected = area / truth_count if truth_count else np.nan
                assert matching.average_precision[index, label] == pytest.approx(expected, nan_ok=True)


def test_first_hit_ranks_agree_with_the_reference():
    for found, truths, _ in cases(np.random.default_rng(1)):
        ranks = first_hit_ranks(found, truths, THRESHOLDS)
        for truth in range(len(truths)):
            rows = ranked(found, truths.labels[truth], truths.videos[truth])
            overlaps = [tiou(found.segments[row], truths.segments[truth]) for row in rows]
            assert ranks[:, truth].tolist() == [
                next((rank for rank, value in enumerate(overlaps) if value >= threshold), NEVER_REACHED)
                for threshold in THRESHOLDS
            ]


def test_strided_and_narrow_columns_are_taken():
    table = np.array([[0, 0, 10, 1], [0, 20, 30, 2]], dtype=np.float32)
    rows = Rows(table[:, 0], table[:, 1:3], table[:, 0], table[:, 3].astype(np.float64)[::-1])
    assert match_detections(rows, rows, [0.5], 1).matches.tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (([0], [0, 1]), r"shape \(N, 2\), got \(2,\)"),
        (([0, 0], [[0, 1]]), r"video ids of the detections must have shape \(1,\)"),
        (([0], [[0, 1]], [0.5]), "whole numbers, got 0.5"),
        (([0, 0], [[0, 1], [0, np.inf]]), "Row 1 of the detections is not finite"),
    ],
)
def test_bad_columns_are_named(columns, message):
    with pytest.raises(InputError, match=message):
        Rows(*columns)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("videos", np.zeros(2, np.int64), "need N videos"),
        ("labels", np.array([1]), "label 1 is not one of the 1 classes"),
        ("labels", np.array([-1]), "label -1"),
        ("segments", np.zeros(2), "need N videos"),
        ("scores", np.array([np.nan]), "row 0 of the detections is not finite"),
    ],
)
def test_the_core_checks_its_own_input(column, value, message):
    good, bad = Rows([0], [[0, 1]]), Rows([0], [[0, 1]])
    setattr(bad, column, value)
    with pytest.raises(ValueError, match=message):
        match_detections(bad, good, [0.5], 1)
