"""Precision, recall and counts of the events: a detector's final answer."""

from dataclasses import dataclass

import numpy as np

from cbr_fast.data.records import Annotations
from cbr_fast.data.results.record import Results
from cbr_fast.metrics.matching import IGNORED, checked_thresholds
from cbr_fast.metrics.paired import Paired, pair

EVENT_THRESHOLD = 0.5


@dataclass(frozen=True)
class EventFigures:
    """How well events match the true actions, as fractions and counts.

    Attributes:
        precision: matched events over events, or 0 if there are no events.
        recall: matched events over true actions, or 0 if there are no true actions.
        f1: the harmonic mean of the two.
        events: the number of events.
        truths: the number of true actions.
        count_error: ``(events - truths) / truths``, or None if there are no true actions.
    """

    precision: float
    recall: float
    f1: float
    events: int
    truths: int
    count_error: float | None


@dataclass(frozen=True)
class EventScore(EventFigures):
    """The `EventFigures` of all classes pooled.

    Attributes:
        by_class: the figures of each class that has an event or a true action.
        tiou: the threshold at which events were matched.
        marked: false if the results mark no events, so that every row counted as one.
    """

    by_class: dict[str, EventFigures]
    tiou: float
    marked: bool


def event_scores(
    results: Results, annotations: Annotations, tiou: float = EVENT_THRESHOLD, protocol: str = "activitynet"
) -> EventScore:
    """The precision, recall and counts of the events, at one tIoU threshold.

    Only the events are matched to the true actions, so that no other candidate takes one from them.
    """
    return score_paired_events(pair(results, annotations), tiou, protocol)


def score_paired_events(
    paired: Paired, tiou: float, protocol: str, matches: np.ndarray | None = None
) -> EventScore:
    """``matches``, those of all the detections at ``tiou``, save matching again if no events are marked."""
    events = paired.events()
    if matches is None or paired.is_event is not None:
        [matches] = events.match(checked_thresholds([tiou]), protocol).matches
    labels = events.detections.labels
    counted = (labels[matches >= 0], labels[matches != IGNORED], labels, paired.truths.labels)
    counts = np.column_stack([np.bincount(rows, minlength=len(paired.classes)) for rows in counted])
    by_class = {
        name: _figures(*row) for name, row in zip(paired.classes, counts.tolist(), strict=True) if any(row)
    }
    overall = _figures(*counts.sum(axis=0).tolist())
    return EventScore(**vars(overall), by_class=by_class, tiou=tiou, marked=paired.is_event is not None)


def _figures(correct: int, judged: int, events: int, truths: int) -> EventFigures:
    return EventFigures(
        precision=correct / max(judged, 1),
        recall=correct / max(truths, 1),
        f1=2 * correct / max(judged + truths, 1),
        events=events,
        truths=truths,
        count_error=(events - truths) / truths if truths else None,
    )
