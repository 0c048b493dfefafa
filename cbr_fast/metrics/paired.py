"""Results and annotations on one set of integer ids."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbr_fast.data import align_results
from cbr_fast.data.records import Annotations
from cbr_fast.data.results.record import Results
from cbr_fast.errors import InputError
from cbr_fast.metrics.matching import Rows


@dataclass(frozen=True)
class Paired:
    video_names: tuple[str, ...]  # sorted, since ids break ties and must not follow the order of a file
    classes: tuple[str, ...]  # the annotations', then those that only the results have
    detections: Rows
    truths: Rows
    ambiguous: Rows


def pair(results: Results, annotations: Annotations, labels: bool = True) -> Paired:
    """Lines up the names of both sides. ``labels=False`` merges the classes, and then repeated truths."""
    if not any(len(video.segments) for video in annotations.videos.values()):
        raise InputError("The annotations hold no action, so there is nothing to score the results against.")
    results = align_results(results, annotations, labels=labels)
    names = tuple(sorted({*annotations.videos, *results.video_names}))
    classes = tuple(dict.fromkeys((*annotations.classes, *results.classes)))
    detections = Rows(
        _positions(results.video_names, names)[results.videos],
        results.segments,
        _positions(results.classes, classes)[results.labels],
        results.scores,
    )
    ids, videos = _positions(tuple(annotations.videos), names), annotations.videos.values()
    truths = Rows(
        *_stack(ids, [video.segments for video in videos]),
        np.concatenate([video.labels for video in videos]),
        name="annotations",
    )
    ambiguous = Rows(*_stack(ids, [video.ambiguous for video in videos]), name="ambiguous annotations")
    if labels:
        return Paired(names, classes, detections, truths, ambiguous)
    distinct = np.unique(np.column_stack([truths.videos, truths.segments]), axis=0)
    proposals = Rows(detections.videos, detections.segments, scores=detections.scores)
    return Paired(names, ("action",), proposals, Rows(distinct[:, 0], distinct[:, 1:]), ambiguous)


def _positions(names: Sequence[str], among: Sequence[str]) -> np.ndarray:
    position = {name: index for index, name in enumerate(among)}
    return np.array([position[name] for name in names], dtype=np.int64)


def _stack(ids: np.ndarray, segments: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return np.repeat(ids, [len(rows) for rows in segments]), np.concatenate(segments)
