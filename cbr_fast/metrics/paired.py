"""Results and annotations on one set of integer ids."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from cbr_fast.data import align_results
from cbr_fast.data.messages import counted
from cbr_fast.data.names import pair_videos
from cbr_fast.data.records import Annotations
from cbr_fast.data.results.record import Results
from cbr_fast.data.results.rows import UNLABELLED, positions
from cbr_fast.errors import InputError
from cbr_fast.metrics.matching import Matching, Rows, match_detections

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Paired:
    video_names: tuple[str, ...]  # sorted, since ids break ties and must not follow the order of a file
    classes: tuple[str, ...]  # the annotations', then those that only the results have
    detections: Rows
    truths: Rows
    ambiguous: Rows
    is_event: np.ndarray | None = None  # (detections,) bool, if the results mark events

    def select(self, chosen: np.ndarray) -> "Paired":
        """Keeps the detections that a mask or a list of indices picks."""
        is_event = None if self.is_event is None else self.is_event[chosen]
        return replace(self, detections=self.detections.select(chosen), is_event=is_event)

    def events(self) -> "Paired":
        return self if self.is_event is None else self.select(self.is_event)

    def match(self, thresholds: Sequence[float], protocol: str) -> Matching:
        found, class_count = self.detections, len(self.classes)
        return match_detections(found, self.truths, thresholds, class_count, protocol, self.ambiguous)


def pair(results: Results, annotations: Annotations, labels: bool = True) -> Paired:
    """Lines up the names of both sides. ``labels=False`` merges the classes, and then repeated truths."""
    if not any(len(video.segments) for video in annotations.videos.values()):
        raise InputError("The annotations hold no action, so there is nothing to score the results against.")
    results = align_results(_without_other_subsets(results, annotations), annotations, labels=labels)
    names = tuple(sorted({*annotations.videos, *results.video_names}))
    classes = tuple(dict.fromkeys((*annotations.classes, *results.classes)))
    detections = Rows(
        positions(results.video_names, names)[results.videos],
        results.segments,
        positions(results.classes, classes)[results.labels],
        results.scores,
    )
    ids, videos = positions(annotations.videos, names), annotations.videos.values()
    truths = Rows(
        *_stack(ids, [video.segments for video in videos]),
        np.concatenate([video.labels for video in videos]),
        name="annotations",
    )
    ambiguous = Rows(*_stack(ids, [video.ambiguous for video in videos]), name="ambiguous annotations")
    if labels:
        return Paired(names, classes, detections, truths, ambiguous, results.is_event)
    distinct = np.unique(np.column_stack([truths.videos, truths.segments]), axis=0)
    proposals = Rows(detections.videos, detections.segments, scores=detections.scores)
    truths = Rows(distinct[:, 0], distinct[:, 1:])
    return Paired(names, (UNLABELLED,), proposals, truths, ambiguous, results.is_event)


def _without_other_subsets(results: Results, annotations: Annotations) -> Results:
    pairs = pair_videos(results.video_names, annotations)
    kept = np.array([pairs.get(name) not in annotations.other_videos for name in results.video_names])
    if kept.all() or annotations.videos.keys().isdisjoint(pairs.values()):  # aligning refuses the latter
        return results
    logger.info("Left out the results of %s in other subsets.", counted(int(np.sum(~kept)), "video"))
    rows = results.select(kept[results.videos])
    names = tuple(compress(results.video_names, kept))
    return replace(rows, video_names=names, videos=(kept.cumsum() - 1)[rows.videos])


def _stack(ids: np.ndarray, segments: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.repeat(ids, [len(rows) for rows in segments]), np.concatenate(segments)
