"""What the page shows, as JSON values and flat arrays.

A ranking is the candidates or the events, stored best first so that any score threshold keeps a prefix.
"""

from typing import Any

import numpy as np

from cbr_fast.data.records import Annotations
from cbr_fast.data.results.record import Results
from cbr_fast.metrics import DETECTION_THRESHOLDS
from cbr_fast.metrics.matching import IGNORED, Matching, Rows
from cbr_fast.metrics.paired import Paired, pair
from cbr_fast.metrics.precision import score_matching
from cbr_fast.report.outcomes import OUTCOMES, outcomes

# A browser slows down with millions, so the page leaves out the lowest scores. Figures count them all.
CANDIDATES_HELD = 500_000


def unscored_content(results: Results) -> dict[str, Any]:
    """The content of a page without annotations. Segments are in milliseconds, which pack small."""

    def ranking(found: Results, most: int | None = None) -> dict[str, Any]:
        rows = Rows(found.videos, found.segments, found.labels, found.scores)
        return _detections(rows.select(_best_first(rows, np.arange(len(rows)), most)))

    return {
        "videos": [{"name": name} for name in results.video_names],
        "classes": results.classes,
        "candidateCount": len(results.scores),
        "candidates": ranking(results, CANDIDATES_HELD),
        "events": None if results.is_event is None else ranking(results.events()),
        "truths": _columns(Rows([], [])),
        "ambiguous": _columns(Rows([], [])),
        "levels": [],
    }


def scored_content(
    results: Results, annotations: Annotations, protocol: str, proposals: bool
) -> dict[str, Any]:
    """The same with the true actions, and with outcomes and figures for each tIoU threshold, or level."""
    paired = pair(results, annotations, labels=not proposals)
    matching = paired.match(DETECTION_THRESHOLDS, protocol)
    score = score_matching(paired, matching, DETECTION_THRESHOLDS, protocol)
    events = None
    if paired.is_event is not None:
        marked = paired.events()
        events = _judged_ranking(marked, marked.match(DETECTION_THRESHOLDS, protocol), protocol)
    durations = {name: video.duration for name, video in annotations.videos.items()}
    return {
        "videos": [{"name": name, "duration": durations.get(name)} for name in paired.video_names],
        "classes": paired.classes,
        "candidateCount": len(paired.detections),
        "candidates": _judged_ranking(paired, matching, protocol, CANDIDATES_HELD),
        "events": events,
        "truths": _columns(paired.truths),
        "ambiguous": _columns(paired.ambiguous),
        "protocol": protocol,
        "averageMap": score.average,
        "outcomeNames": OUTCOMES,
        "levels": [
            {
                "tiou": threshold,
                "map": score.by_threshold[threshold],
                "ap": [score.by_class.get(name, {}).get(threshold) for name in paired.classes],
                "curves": _curves(paired, matches, matching.order),
            }
            for threshold, matches in zip(DETECTION_THRESHOLDS, matching.matches, strict=True)
        ],
    }


def _best_first(rows: Rows, order: np.ndarray, most: int | None) -> np.ndarray:
    """The ``most`` best rows, and those that tie with the last. Ties stay in ``order``."""
    if most is not None and len(rows) > most:
        order = order[rows.scores[order] >= np.partition(rows.scores, -most)[-most]]
    return order[np.argsort(-rows.scores[order], kind="stable")]


def _judged_ranking(
    paired: Paired, matching: Matching, protocol: str, most: int | None = None
) -> dict[str, Any]:
    order = _best_first(paired.detections, matching.order, most)
    held, matches = paired.select(order), matching.matches[:, order]
    return _detections(held.detections) | {
        "outcomes": list(outcomes(held, matches, DETECTION_THRESHOLDS, protocol)),
        "finders": [_finders(level, len(paired.truths)) for level in matches],
    }


def _curves(paired: Paired, matches: np.ndarray, order: np.ndarray) -> list[dict[str, Any]]:
    """For each class, how many detections count and the ranks of its hits, which give the whole curve."""
    judged = order[matches[order] != IGNORED]
    counts = np.bincount(paired.detections.labels[judged], minlength=len(paired.classes))
    by_class = np.split(matches[judged] >= 0, counts.cumsum()[:-1])
    return [{"judged": len(is_hit), "hitRanks": np.flatnonzero(is_hit).tolist()} for is_hit in by_class]


def _columns(rows: Rows) -> dict[str, Any]:
    starts, ends = np.rint(1000 * rows.segments).T
    return {"video": rows.videos, "label": rows.labels, "start": starts, "end": ends}


def _detections(rows: Rows) -> dict[str, Any]:
    return _columns(rows) | {"score": rows.scores}


def _finders(matches: np.ndarray, truth_count: int) -> np.ndarray:
    """For each truth, the detection that matched it, or one past the last, which no threshold keeps."""
    finders = np.full(truth_count, len(matches))
    hits = np.flatnonzero(matches >= 0)
    finders[matches[hits]] = hits
    return finders
